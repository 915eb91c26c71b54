package script

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"go.starlark.net/starlark"

	"sluice/internal/presentation/reader/language"
	"sluice/internal/presentation/reader/xmldoc"
)

// A node is a task or a group.
type node struct {
	name   string
	index  int // among the session's nodes
	parent *node
	after  []*list
	when   *condition
	alone  *list // that holds only this node, once there is need of one

	shape   *shape // nil for a group
	command string
	values  []string // of the shape's variables

	group *group // nil for a task
}

// A shape is what the tasks from one line mostly have in common.
type shape struct {
	job       *xmldoc.Element // with the settings only
	variables []string
	hung      *condition
	verbatim  bool
}

// A task is a node as the script sees it.
type task struct{ *node }

func (t task) Type() string          { return "task" }
func (t task) String() string        { return t.name }
func (t task) Freeze()               {}
func (t task) Truth() starlark.Bool  { return true }
func (t task) Hash() (uint32, error) { return starlark.String(t.name).Hash() }
func (t task) AttrNames() []string   { return []string{"env", "id"} }

func (t task) Attr(name string) (starlark.Value, error) {
	switch name {
	case "id":
		return starlark.String(t.name), nil
	case "env":
		env := starlark.NewDict(len(t.values))
		for i, value := range t.values {
			_ = env.SetKey(starlark.String(t.shape.variables[i]), starlark.String(value)) // a string is hashable
		}
		env.Freeze()
		return env, nil
	}
	return nil, nil
}

var taskKeywords = withSettings("after", "env", "when", "hung", "verbatim")

func (s *session) task(c call) (starlark.Value, error) {
	n := new(node)
	options, err := c.split(taskKeywords, "id", &n.name, "command", &n.command)
	if err == nil {
		err = s.addTask(c, n, options)
	}
	if err != nil {
		return nil, err
	}
	return task{n}, s.findShape(c, n, options)
}

func (s *session) addTask(c call, n *node, options []starlark.Tuple) error {
	switch {
	case strings.TrimSpace(n.command) == "":
		return c.fault("command", errors.New(`it is empty; write "true" for a task that does nothing`))
	case s.tasks == language.MaxJobs:
		return fmt.Errorf("the script makes more than the limit of %d tasks; look for a loop that never ends, or give each task more of the work", language.MaxJobs)
	}
	s.tasks++
	s.progress.addItems(1)
	return s.add(c, n, options)
}

// add enters a node, with its after= and when=.
func (s *session) add(c call, n *node, options []starlark.Tuple) error {
	if strings.ContainsFunc(n.name, unicode.IsSpace) {
		return fmt.Errorf(`%s: %+q holds white space, which a name cannot; use - or _, as in .replace(" ", "_")`, c.name, n.name)
	}
	n.index = len(s.nodes)
	for _, option := range options {
		var err error
		switch nameOf(option) {
		case "after":
			var first *list
			if first, err = s.list(option[1]); err == nil {
				n.waitFor(first)
			}
		case "when":
			n.when, err = s.condition(option[1])
		}
		if err != nil {
			return c.fault(nameOf(option), err)
		}
	}
	s.nodes = append(s.nodes, n)
	return nil
}

// findShape gives a task the shape of an earlier one like it, or a new one.
func (s *session) findShape(c call, n *node, options []starlark.Tuple) (err error) {
	names := make([]string, 0, 8)
	var hung *condition
	s.key = binary.AppendUvarint(s.key[:0], uint64(s.line()))
	for _, option := range options {
		switch name := nameOf(option); name {
		case "after", "when":
		case "env":
			err = variables(c, option[1], func(name, value string) {
				s.addToKey("env", name)
				names, n.values = append(names, name), append(n.values, value)
			})
		case "hung":
			hung, err = s.condition(option[1])
			err = c.fault(name, err)
			s.addToKey(name, fmt.Sprintf("%p", hung))
		default:
			if text, ok := option[1].(starlark.String); ok {
				s.addToKey(name, "="+string(text))
			} else {
				s.addToKey(name, option[1].String())
			}
		}
		if err != nil {
			return err
		}
	}
	if n.shape = s.shapes[string(s.key)]; n.shape != nil {
		return nil
	}
	n.shape = &shape{job: s.element("job", "id", "id", "after", ""), variables: slices.Clone(names), hung: hung}
	n.shape.verbatim = slices.ContainsFunc(options, func(o starlark.Tuple) bool { return nameOf(o) == "verbatim" && bool(o[1].Truth()) })
	s.shapes[string(s.key)] = n.shape
	return s.applySettings(c, n.shape.job, options)
}

func (s *session) addToKey(name, text string) {
	s.key = append(binary.BigEndian.AppendUint32(append(s.key, name...), uint32(len(text))), text...)
}

func (s *session) command(text string) *xmldoc.Element {
	return &xmldoc.Element{Name: "command", Line: s.line(), Text: text}
}
