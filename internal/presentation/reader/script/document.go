package script

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sluice/internal/presentation/reader/language"
	"sluice/internal/presentation/reader/xmldoc"
	"sluice/internal/workflow"
)

// leastGrouped is the length from which a list that many wait for becomes a group.
const leastGrouped = 8

// A writer turns the nodes into elements.
type writer struct {
	*session
	shapes    map[shapeKey]*placedShape
	values    map[*xmldoc.Series]*strings.Builder
	groupings map[int]int // by line
	err       error
}

type shapeKey struct {
	series *xmldoc.Series
	shape  *shape
	when   *condition
}

type placedShape struct {
	index       int32
	lastCommand string
}

func (s *session) document() (*xmldoc.Element, error) {
	if s.tasks == 0 {
		return nil, errors.New(`the script makes no tasks; add one, like task("a", "date")`)
	}
	w := &writer{session: s, shapes: map[shapeKey]*placedShape{}, values: map[*xmldoc.Series]*strings.Builder{}, groupings: map[int]int{}}
	// Writing a list may move tasks into a group, so it comes before they are placed.
	for _, n := range s.nodes {
		if n.empty() {
			continue
		}
		w.after(n)
		w.conditionElement("when", n.when)
		if n.shape != nil {
			w.conditionElement("hung", n.shape.hung)
		}
	}
	for _, n := range s.nodes {
		if n.shape != nil && w.err == nil {
			w.addTask(w.container(n.parent, 0), n)
		}
	}
	return s.root, w.err
}

func (w *writer) fail(at *xmldoc.Element, cause string) {
	w.err = workflow.Problems{{At: workflow.Position{File: w.File, Line: at.Line}, Cause: cause}}
}

func (w *writer) tooDeep(e *xmldoc.Element, depth int) bool {
	if depth >= xmldoc.MaxDepth && w.err == nil {
		w.fail(e, fmt.Sprintf("groups or conditions are nested deeper than the limit of %d", xmldoc.MaxDepth))
	}
	return w.err != nil
}

// container gives a group's element, which stands where its first task does.
func (w *writer) container(n *node, depth int) *xmldoc.Element {
	if n == nil {
		return w.root
	}
	e := n.group.element
	if _, placed := e.Lookup("name"); placed || w.tooDeep(e, depth) {
		return e
	}
	e.Attrs = slices.Insert(e.Attrs, 0, xmldoc.Attr{Name: "name", Value: language.Escape(n.name)})
	if after := w.after(n); after != "" {
		set(e, "after", after)
	}
	e.Children = append(e.Children, w.conditionElement("when", n.when)...)
	outer := w.container(n.parent, depth+1)
	outer.Children = append(outer.Children, e)
	return e
}

func (w *writer) addTask(container *xmldoc.Element, n *node) {
	if last := len(container.Children) - 1; last < 0 || container.Children[last].Series == nil {
		container.Children = append(container.Children, &xmldoc.Element{Name: "job", Line: n.shape.job.Line, Series: new(xmldoc.Series)})
		w.values[container.Children[last+1].Series] = new(strings.Builder)
	}
	series := container.Children[len(container.Children)-1].Series
	key := shapeKey{series, n.shape, n.when}
	placed := w.shapes[key]
	if placed == nil || n.command != placed.lastCommand {
		if err := language.CheckSpelling(n.command, n.shape.variables, w.inherited); err != nil {
			w.fail(n.shape.job, err.Error())
		}
	}
	if placed == nil {
		placed = &placedShape{int32(len(series.Shapes)), n.command}
		w.shapes[key], series.Shapes = placed, append(series.Shapes, w.jobElement(n))
	}
	var command string
	if n.command != placed.lastCommand {
		command, placed.lastCommand = n.command, n.command
	}
	values := w.values[series]
	write := func(text string) {
		if strings.IndexByte(text, 0) >= 0 {
			w.fail(n.shape.job, fmt.Sprintf("%.80q holds a NUL character", text))
		}
		values.Grow(len(text) + 1) // doubles, which appending does not
		values.WriteString(text)
		values.WriteByte(0)
	}
	write(language.Escape(n.name))
	write(w.after(n))
	write(command)
	for _, value := range n.values {
		write(language.Escape(value))
	}
	series.Order, series.Values = append(series.Order, placed.index), xmldoc.Values(values.String())
}

func (w *writer) jobElement(n *node) *xmldoc.Element {
	job := *n.shape.job
	job.Children = slices.Concat(job.Children, w.conditionElement("when", n.when), w.conditionElement("hung", n.shape.hung))
	for _, name := range n.shape.variables {
		job.Children = append(job.Children, &xmldoc.Element{Name: "env", Line: job.Line, Attrs: []xmldoc.Attr{{Name: "name", Value: name}, {Name: "value"}}})
	}
	command := &xmldoc.Element{Name: "command", Line: job.Line, Text: n.command}
	if n.shape.verbatim {
		set(command, "verbatim", "true")
	}
	job.Children = append(job.Children, command)
	return &job
}

// conditionElement gives a <when> or a <hung>, or nothing if c is nil.
func (w *writer) conditionElement(name string, c *condition) []*xmldoc.Element {
	if c == nil {
		return nil
	}
	return []*xmldoc.Element{{Name: name, Line: c.element.Line, Children: w.parts(c.conjuncts(), 0)}}
}

func (w *writer) parts(parts []*condition, depth int) (elements []*xmldoc.Element) {
	for _, part := range parts {
		if w.tooDeep(part.element, depth) {
			return nil
		}
		if part.tasks != nil {
			set(part.element, "jobs", w.names(part.tasks))
		}
		if part.element.Children == nil {
			part.element.Children = w.parts(part.parts, depth+1)
		}
		elements = append(elements, part.element)
	}
	return elements
}

func (w *writer) after(n *node) string {
	if len(n.after) == 1 {
		return w.awaited(n, n.after[0])
	}
	var words []string
	for _, l := range n.after {
		words = append(words, w.awaited(n, l))
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

func (w *writer) names(l *list) string {
	if l.text == nil {
		nodes := slices.DeleteFunc(slices.Clone(l.nodes), (*node).empty)
		if l.uses > 2 && len(nodes) >= leastGrouped {
			nodes = w.grouped(nodes, l.line)
		}
		var words []string
		for _, n := range nodes {
			words = append(words, language.Escape(n.name))
		}
		for _, name := range l.names {
			words = append(words, language.Escape(name))
		}
		l.text = new(strings.Join(words, " "))
	}
	return *l.text
}

// grouped replaces siblings by a group, so that m tasks wait for n at the cost of m+n links.
func (w *writer) grouped(nodes []*node, line int) (fewer []*node) {
	var parents []*node
	siblings, seen := map[*node][]*node{}, map[*node]bool{}
	for _, n := range nodes {
		if siblings[n.parent] == nil {
			parents = append(parents, n.parent)
		}
		if !seen[n] {
			seen[n], siblings[n.parent] = true, append(siblings[n.parent], n)
		}
	}
	for _, parent := range parents {
		switch members := siblings[parent]; {
		case parent != nil && len(members) == parent.group.size:
			fewer = append(fewer, parent)
		case len(members) < leastGrouped || parent.depth() > xmldoc.MaxDepth/4:
			fewer = append(fewer, members...)
		default:
			w.groupings[line]++
			g := newGroup(fmt.Sprintf("list-%d@%d", w.groupings[line], line), line)
			for _, n := range members {
				g.adopt(n)
			}
			if g.node.parent = parent; parent != nil {
				parent.group.size -= len(members) - 1
			}
			fewer = append(fewer, g.node)
		}
	}
	return fewer
}

func (n *node) depth() (depth int) {
	for ; n != nil; n = n.parent {
		depth++
	}
	return depth
}
