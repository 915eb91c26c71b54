// Package foreign translates the documents of other workflow systems into
// Sluice's XML. Each element carries the line of what it was made from.
package foreign

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"

	"sluice/internal/presentation/reader/language"
	"sluice/internal/presentation/reader/xmldoc"
	"sluice/internal/workflow"
)

// A graph is what the foreign formats have in common.
type graph struct {
	file     string
	name     string
	line     int
	tasks    []task
	edges    []edge
	problems workflow.Problems
}

type task struct {
	id      string
	line    int
	command string
	runtime string // in seconds; may be empty
	cores   string // may be empty
	env     []workflow.Var
}

type edge struct {
	parent, child string
	line          int
}

func (g *graph) fail(line int, cause, fix string) {
	if len(g.problems) < language.MaxProblems {
		g.problems = append(g.problems, workflow.Problem{At: workflow.Position{File: g.file, Line: line}, Cause: cause, Fix: fix})
	}
}

// document returns the graph as Sluice's XML, without the parts that have problems.
func (g *graph) document() (*xmldoc.Element, workflow.Problems) {
	ids := g.jobIDs()
	after := map[string][]string{}
	seen := map[[2]string]bool{}
	for _, e := range g.edges {
		pair := [2]string{e.parent, e.child}
		if seen[pair] {
			continue
		}
		seen[pair] = true
		known := true
		for _, end := range pair {
			if _, ok := ids[end]; !ok {
				known = false
				g.fail(e.line, fmt.Sprintf("a dependency names %q, which is no job", end), "correct or remove it")
			}
		}
		if known {
			after[e.child] = append(after[e.child], ids[e.parent])
		}
	}

	root := &xmldoc.Element{Name: "workflow", Line: g.line}
	set(root, "name", strings.Join(strings.Fields(g.name), " "))
	for _, t := range g.tasks {
		job := &xmldoc.Element{Name: "job", Line: t.line}
		set(job, "id", ids[t.id])
		set(job, "after", strings.Join(after[t.id], " "))
		set(job, "estimate", g.estimate(t))
		if cores, err := strconv.ParseFloat(strings.TrimSpace(t.cores), 64); err == nil && cores > 1 {
			set(job, "cores", strconv.FormatFloat(math.Ceil(cores), 'f', 0, 64))
		}
		for _, v := range t.env {
			attrs := []xmldoc.Attr{{Name: "name", Value: v.Name}, {Name: "value", Value: language.Escape(v.Value)}}
			job.Children = append(job.Children, &xmldoc.Element{Name: "env", Line: t.line, Attrs: attrs})
		}
		command := &xmldoc.Element{Name: "command", Line: t.line, Text: t.command}
		if strings.Contains(t.command, "<<") { // a recorded script is neither mended nor refused
			set(command, "verbatim", "true")
		}
		job.Children = append(job.Children, command)
		root.Children = append(root.Children, job)
	}
	return root, g.problems
}

func set(e *xmldoc.Element, name, value string) {
	if value != "" {
		e.Attrs = append(e.Attrs, xmldoc.Attr{Name: name, Value: language.Escape(value)})
	}
}

// jobIDs maps each task's id to one that `after` can name, changing only those
// that need it and keeping different ids different.
func (g *graph) jobIDs() map[string]string {
	ids := make(map[string]string, len(g.tasks))
	uses := make(map[string]int, len(g.tasks))
	for _, t := range g.tasks {
		uses[t.id] = 1
	}
	for _, t := range g.tasks {
		if _, repeated := ids[t.id]; repeated {
			continue
		}
		id := strings.Map(func(r rune) rune {
			if r == '*' || !unicode.IsPrint(r) || r == ' ' {
				return '_'
			}
			return r
		}, t.id)
		if id != t.id || len(id) > language.MaxIDBytes {
			const roomForNumber = 10
			stem := strings.ToValidUTF8(id[:min(len(id), language.MaxIDBytes-roomForNumber)], "")
			for id = stem; uses[id] > 0; id = fmt.Sprint(stem, "_", uses[stem]) {
				uses[stem]++
			}
			uses[id] = 1
		}
		ids[t.id] = id
	}
	return ids
}

func (g *graph) estimate(t task) string {
	seconds, err := strconv.ParseFloat(cmp.Or(strings.TrimSpace(t.runtime), "0"), 64)
	if err != nil || math.IsNaN(seconds) || math.IsInf(seconds, 0) {
		g.fail(t.line, fmt.Sprintf("the runtime %q is not a number", t.runtime), "give it in seconds, like 12.5")
		seconds = 0
	}
	return strconv.FormatFloat(max(seconds, 0), 'f', -1, 64) + "s"
}

func quoteAll(words []string) []string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = workflow.Quote(word)
	}
	return quoted
}

// failing is the command of a job that Sluice cannot run.
func failing(reason string) string {
	return "echo " + workflow.Quote("sluice: "+reason) + " >&2; exit 1"
}
