// Package diagram draws a workflow's graph in the languages of Graphviz and Mermaid.
package diagram

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"sluice/internal/processing/graph"
	"sluice/internal/workflow"
)

// DOT writes w for Graphviz.
func DOT(out io.Writer, w *workflow.Workflow) error {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;").Replace
	return draw(out, w, notation{
		header: fmt.Sprintf("digraph \"%s\" {\n  node [shape=box];\n", escape(w.Name)),
		job:    "  %s [label=\"%s\"];\n",
		join:   "  %s [shape=point, tooltip=\"%s\"];\n",
		edge:   "  %s -> %s;\n",
		dashed: "  %s -> %s [style=dashed, label=\"%s\"];\n",
		footer: "}\n",
		escape: escape,
	})
}

// Mermaid writes w as a Mermaid flowchart.
func Mermaid(out io.Writer, w *workflow.Workflow) error {
	return draw(out, w, notation{
		header: "flowchart TD\n",
		job:    "  %s[\"%s\"]\n",
		join:   "  %s((\" \"))\n  %%%% %s\n",
		edge:   "  %s --> %s\n",
		dashed: "  %[1]s -.->|\"%[3]s\"| %[2]s\n",
		escape: mermaidText,
	})
}

// mermaidText spells by number whatever Mermaid could take for syntax, HTML or Markdown.
func mermaidText(text string) string {
	var escaped strings.Builder
	isWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	previous := ' '
	for _, r := range text {
		if isWord(r) || r == ' ' || isWord(previous) && strings.ContainsRune("-_./", r) {
			escaped.WriteRune(r)
		} else {
			fmt.Fprintf(&escaped, "#%d;", r)
		}
		previous = r
	}
	return escaped.String()
}

// A notation is a graph language. Its job and join formats take a node's name
// and its text; its edge format takes two names, and dashed a label too.
type notation struct {
	header, job, join, edge, dashed, footer string
	escape                                  func(string) string
}

func draw(out io.Writer, w *workflow.Workflow, in notation) error {
	buffer := bufio.NewWriter(out)
	fmt.Fprint(buffer, in.header)
	for j, job := range w.Jobs {
		fmt.Fprintf(buffer, in.job, name(workflow.JobNode(workflow.JobIndex(j))), in.escape(job.ID))
	}

	g := graph.New(w).WithConditions()
	drawn := make([]bool, len(w.Joins))
	for j, join := range w.Joins {
		node := workflow.JoinNode(workflow.JoinIndex(j))
		members, dependants := len(join.Members), len(g.Dependants(node))
		if drawn[j] = members*dependants > members+dependants; drawn[j] {
			fmt.Fprintf(buffer, in.join, name(node), in.escape(join.Name))
			for _, member := range join.Members {
				fmt.Fprintf(buffer, in.edge, name(workflow.JobNode(member)), name(node))
			}
		}
	}

	eachDrawn := func(n workflow.Node, visit func(workflow.Node)) {
		if n.IsJoin() && drawn[n.Join()] {
			visit(n)
			return
		}
		for _, member := range w.Members(n) {
			visit(workflow.JobNode(member))
		}
	}
	lastChild := make([]int, g.Size()) // by slot, plus one: joins may overlap
	for j, job := range w.Jobs {
		edgeFrom := func(parent workflow.Node) {
			if lastChild[g.Slot(parent)] != j+1 {
				lastChild[g.Slot(parent)] = j + 1
				fmt.Fprintf(buffer, in.edge, name(parent), name(workflow.JobNode(workflow.JobIndex(j))))
			}
		}
		for _, parent := range job.After {
			eachDrawn(parent, edgeFrom)
		}
		for _, q := range questions(w, job.When, false, nil) {
			eachDrawn(q.about, func(parent workflow.Node) {
				fmt.Fprintf(buffer, in.dashed, name(parent), name(workflow.JobNode(workflow.JobIndex(j))), q.label)
			})
		}
	}
	fmt.Fprint(buffer, in.footer)
	return buffer.Flush()
}

// A question is what a condition asks about some jobs.
type question struct {
	about workflow.Node
	label string
}

// questions appends those of a condition that are not yet among the found.
func questions(w *workflow.Workflow, i workflow.ConditionIndex, negated bool, found []question) []question {
	if i == workflow.NoCondition {
		return found
	}
	c := &w.Conditions[i]
	for _, part := range c.Parts {
		found = questions(w, part, negated != (c.Kind == workflow.Not), found)
	}
	if !c.Kind.OnJobs() {
		return found
	}
	q := question{c.Jobs, c.Element()}
	if jobs := len(w.Members(c.Jobs)); int(c.Need) < jobs || negated && jobs > 1 {
		q.label = fmt.Sprintf("%d of %d %s", c.Need, jobs, q.label)
	}
	if negated {
		q.label = "not " + q.label
	}
	if slices.Contains(found, q) {
		return found
	}
	return append(found, q)
}

// name is made from the index, because an id may be a keyword or hold any character.
func name(n workflow.Node) string {
	if n.IsJoin() {
		return fmt.Sprint("join", n.Join())
	}
	return fmt.Sprint("job", n.Job())
}
