package script

import (
	"errors"
	"fmt"
	"slices"

	"go.starlark.net/starlark"

	"sluice/internal/presentation/reader/language"
	"sluice/internal/presentation/reader/xmldoc"
)

// A group is a node that holds others. To a script it is also a sequence: of its
// members, or of what the function of a map returned.
type group struct {
	opaque
	node    *node
	element *xmldoc.Element
	results starlark.Tuple
	size    int     // its direct members, of those that hold a task
	empties []*node // the others
}

func (g *group) Type() string               { return "group" }
func (g *group) String() string             { return g.node.name }
func (g *group) Truth() starlark.Bool       { return g.size > 0 }
func (g *group) Len() int                   { return len(g.results) }
func (g *group) Index(i int) starlark.Value { return g.results[i] }
func (g *group) Iterate() starlark.Iterator { return g.results.Iterate() }

func (g *group) Slice(start, end, step int) starlark.Value { return g.results.Slice(start, end, step) }

func (n *node) value() starlark.Value {
	if n.group != nil {
		return n.group
	}
	return task{n}
}

func (n *node) empty() bool { return n.group != nil && n.group.size == 0 }

func newGroup(name string, line int) *group {
	g := &group{node: &node{name: name}, element: &xmldoc.Element{Name: "group", Line: line}}
	g.node.group = g
	return g
}

func (g *group) adopt(n *node) {
	if n.parent = g.node; n.empty() {
		g.empties = append(g.empties, n)
	} else {
		g.size++
	}
}

var (
	groupKeywords = withSettings("after", "env", "when", "max_jobs")
	mapKeywords   = append([]string{"serial"}, groupKeywords...)
)

func (s *session) enclose(c call, name string, nodes []*node, options []starlark.Tuple) (*group, error) {
	g := newGroup(name, s.line())
	for _, n := range nodes {
		if n.parent != nil {
			return nil, fmt.Errorf("%s: %q is already in the group %q; groups nest but do not overlap, so use a plain list", c.name, n.name, n.parent.name)
		}
		g.adopt(n)
	}
	if err := s.add(c, g.node, options); err != nil {
		return nil, err
	}
	return g, s.describe(c, g.element, options)
}

func (s *session) group(c call) (starlark.Value, error) {
	var name string
	var tasks starlark.Value
	options, err := c.split(groupKeywords, "name", &name, "tasks", &tasks)
	if err != nil {
		return nil, err
	}
	nodes, err := members(c, tasks)
	if err != nil {
		return nil, err
	}
	return s.groupOf(c, name, nodes, options)
}

func (s *session) groupOf(c call, name string, nodes []*node, options []starlark.Tuple) (starlark.Value, error) {
	g, err := s.enclose(c, name, nodes, options)
	if err != nil {
		return nil, err
	}
	g.results = make(starlark.Tuple, len(nodes))
	for i, n := range nodes {
		g.results[i] = n.value()
	}
	return g, nil
}

// outermostSince gives the nodes that were made after so many, and are in no group.
func (s *session) outermostSince(made int) []*node {
	return slices.DeleteFunc(slices.Clone(s.nodes[made:]), func(n *node) bool { return n.parent != nil })
}

// mapItems calls a function with each item, and groups all that it makes.
func (s *session) mapItems(c call) (starlark.Value, error) {
	var name string
	var function starlark.Callable
	var items starlark.Iterable
	options, err := c.split(mapKeywords, "name", &name, "function", &function, "items", &items)
	if err != nil {
		return nil, err
	}
	serial := slices.ContainsFunc(options, func(o starlark.Tuple) bool { return nameOf(o) == "serial" && bool(o[1].Truth()) })
	var results starlark.Tuple
	before, first := new(list), len(s.nodes)
	for item := range starlark.Elements(items) {
		made, tasks := len(s.nodes), s.tasks
		result, err := starlark.Call(s.thread, function, starlark.Tuple{item}, nil)
		if err != nil {
			return nil, err
		}
		var returned list
		_ = returned.gather(result, 0) // it may return anything
		if i := slices.IndexFunc(returned.nodes, func(n *node) bool { return n.index < first }); i >= 0 {
			return nil, fmt.Errorf("map: %s returned %q, which was made outside the map and so is not in it; use group() for tasks that exist", function.Name(), returned.nodes[i].name)
		}
		if results = append(results, result); serial && s.tasks > tasks {
			step := &list{nodes: s.outermostSince(made), line: s.line()}
			for _, n := range step.nodes {
				n.waitFor(before)
			}
			before = step
		}
	}
	g, err := s.enclose(c, name, s.outermostSince(first), options)
	if err != nil {
		return nil, err
	}
	g.results = results
	return g, nil
}

// reduce calls a function with an id and at most fan_in parts, and again with what those
// calls return, until one is left. The tasks that a call makes wait for its parts.
func (s *session) reduce(c call) (starlark.Value, error) {
	var name string
	var function starlark.Callable
	var items starlark.Iterable
	fanIn := language.MaxJobs
	if err := c.unpack("name", &name, "function", &function, "tasks", &items, "fan_in??", &fanIn); err != nil {
		return nil, err
	}
	parts := slices.DeleteFunc(slices.Collect(starlark.Elements(items)), func(v starlark.Value) bool { return v == starlark.None })
	switch {
	case fanIn < 2:
		return nil, errors.New("reduce: fan_in must be at least 2")
	case len(parts) == 0:
		return nil, errors.New("reduce: there is nothing to reduce; the function of a map must return its task")
	}
	for level := 1; len(parts) > fanIn; level++ {
		var results []starlark.Value
		for batch := range slices.Chunk(parts, fanIn) {
			result, err := s.reduceOnce(c, function, fmt.Sprintf("%s-%d-%d", name, level, len(results)+1), batch)
			if err != nil {
				return nil, err
			}
			results = append(results, result)
		}
		parts = results
	}
	return s.reduceOnce(c, function, name, parts)
}

func (s *session) reduceOnce(c call, function starlark.Callable, id string, parts []starlark.Value) (starlark.Value, error) {
	first, err := s.list(starlark.Tuple(parts))
	if err != nil {
		return nil, c.fault("tasks", err)
	}
	made := len(s.nodes)
	result, err := starlark.Call(s.thread, function, starlark.Tuple{starlark.String(id), starlark.NewList(parts)}, nil)
	if result == starlark.None {
		err = fmt.Errorf("reduce: %s returned nothing; have it return its task", function.Name())
	}
	for _, n := range s.outermostSince(made) {
		n.waitFor(first)
	}
	return result, err
}
