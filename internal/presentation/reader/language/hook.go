package language

import (
	"fmt"

	"sluice/internal/presentation/reader/xmldoc"
	"sluice/internal/workflow"
)

const maxHooks = 100

// A hook is a compiled <hook>.
type hook struct {
	at               workflow.Position
	on, url, timeout *attribute
	commands         []command
}

func (c *compiler) hook(e *xmldoc.Element) {
	problems := len(c.problems)
	children := c.check(e)
	h := hook{at: c.at(e), on: c.attribute(e, "on"), url: c.attribute(e, "url"), timeout: c.attribute(e, "timeout")}
	for _, child := range children {
		h.commands = append(h.commands, c.command(child))
	}
	switch {
	case len(c.program.hooks) == maxHooks:
		c.stop(h.at, fmt.Sprintf("there are more hooks than the limit of %d", maxHooks), "let one command do the work of several")
	case len(h.commands) > 1 || h.url != nil && h.commands != nil:
		c.add(h.at, "the hook has more than one <command> or url", "give each a <hook> of its own")
	case h.url == nil && h.commands == nil && len(c.problems) == problems:
		c.add(h.at, "the hook has nothing to do", `add a <command>, or url="…"`)
	}
	c.program.hooks = append(c.program.hooks, h)
}

func (h hook) expand(x *expander) {
	made := workflow.Hook{Source: h.at, Timeout: evaluate(x.reading, h.timeout, positive(workflow.ParseDuration))}
	if on, ok := x.text(h.on); ok {
		var err error
		made.On, err = workflow.ParseHookEvents([]string{on})
		x.refuse(h.on, err)
	}
	if url, ok := x.text(h.url); ok && url == "" && h.url.variables(nil) != nil {
		return // an empty parameter turns it off
	} else if ok && !x.refuse(h.url, workflow.CheckHookURL(url)) {
		made.URL = url
	}
	for _, c := range h.commands {
		made.Command = c.script(x, true, h.at.File)
	}
	x.w.Hooks = append(x.w.Hooks, made)
}
