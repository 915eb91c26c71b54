package language

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sluice/internal/presentation/reader/xmldoc"
	"sluice/internal/workflow"
)

// A command is a compiled <command>. It loses the document's indentation only
// where that would break it, which depends on the program that reads it.
type command struct {
	text     string // untrimmed
	line     int
	verbatim bool
	// forShell and forOther are its places in the workflow, once it has them.
	forShell, forOther *workflow.CommandIndex
}

func (c *compiler) command(e *xmldoc.Element) command {
	c.check(e)
	text := strings.TrimSpace(e.Text)
	if text == "" && len(e.Children) == 0 {
		c.add(c.at(e), fmt.Sprintf("the <%s> is empty", e.Name), "write true for a command that does nothing")
	}
	if err := checkText(text); err != nil {
		c.refuse(&attribute{name: e.Name, at: c.at(e)}, err)
		return command{}
	}
	for _, l := range c.loops {
		if l.usage != nil {
			l.usage.noteCommand(text)
			l.commands = append(l.commands, text)
		}
	}
	return command{text: e.Text, line: e.Line, verbatim: evaluate(c.reading, c.attribute(e, "verbatim"), parseBool)}
}

var bourneShells = []string{"bash", "sh", "dash", "ksh", "zsh"}

// index gives the place of the command's text for a job with this template.
func (c *command) index(x *expander, t *workflow.Template) workflow.CommandIndex {
	isShell := len(t.Shell) == 0 || slices.Contains(bourneShells, filepath.Base(t.Shell[0]))
	place := &c.forOther
	if isShell {
		place = &c.forShell
	}
	if *place != nil {
		return **place
	}
	text := c.script(x, isShell, t.Source.File)
	index, known := x.commands[text]
	if !known {
		index = workflow.CommandIndex(len(x.w.Commands))
		x.commands[text] = index
		x.w.Commands = append(x.w.Commands, strings.Clone(text))
	}
	*place = &index
	return index
}

// script gives the command's text as a shell, or another program, is to get it.
func (c *command) script(x *expander, isShell bool, file string) string {
	switch {
	case c.verbatim:
	case !isShell:
		return dedent(c.text)
	case strings.Contains(c.text, "<<"):
		return c.closeHeredocs(x, file)
	}
	return strings.TrimSpace(c.text)
}

// closeHeredocs gives the form of a script in which every here-document ends.
func (c *command) closeHeredocs(x *expander, file string) string {
	written := strings.TrimSpace(c.text)
	if x.sound[written] {
		return written
	}
	if open, understood := openHeredoc(written); understood && open == nil {
		x.sound[written] = true
		return written
	}
	// A first line that stands beside the tag does not show the indentation.
	dedented := dedent(c.text)
	if first, rest, ok := strings.Cut(c.text, "\n"); ok && strings.TrimSpace(first) != "" {
		dedented = strings.TrimSpace(first + "\n" + unindent(rest))
	}
	open, understood := openHeredoc(dedented)
	if open != nil {
		above, _, _ := strings.Cut(c.text, written)
		x.add(workflow.Position{File: file, Line: c.line + strings.Count(above, "\n") + open.line - 1},
			fmt.Sprintf("the here-document <<%s never ends, so it would swallow the rest of the command", open.word),
			fmt.Sprintf("write %s alone on a line, indented no deeper than any other line", open.word))
	}
	if understood || seemsToClose(dedented) > seemsToClose(written) {
		return dedented
	}
	return written
}

func dedent(text string) string { return strings.TrimSpace(unindent(text)) }

// unindent removes the indentation that all lines with text have in common.
func unindent(text string) string {
	var common string
	first := true
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) == "" {
			continue
		}
		if first {
			common, first = line[:len(line)-len(strings.TrimLeft(line, " \t"))], false
		}
		for !strings.HasPrefix(line, common) {
			common = common[:len(common)-1]
		}
	}
	return strings.ReplaceAll("\n"+text, "\n"+common, "\n")[1:]
}
