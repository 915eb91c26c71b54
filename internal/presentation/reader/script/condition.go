package script

import (
	"cmp"
	"fmt"
	"slices"

	"go.starlark.net/starlark"

	"sluice/internal/presentation/reader/xmldoc"
)

// A condition is an element of <when> or <hung>, but for what is known only at the script's end.
type condition struct {
	opaque
	session *session
	element *xmldoc.Element
	tasks   *list
	parts   []*condition
}

func (c *condition) Type() string   { return "condition" }
func (c *condition) String() string { return "<" + c.element.Name + ">" }

// Truth ends the script, since and, or, not and if would quietly drop a condition.
func (c *condition) Truth() starlark.Bool {
	c.session.abort("a condition is neither true nor false until the workflow runs; use all_of, any_of or not_")
	return true
}

// condition takes one, or a list of those that must all hold.
func (s *session) condition(v starlark.Value) (*condition, error) {
	if c, ok := v.(*condition); ok {
		return c, nil
	}
	parts, err := conditions(v)
	return &condition{session: s, element: s.element("and"), parts: parts}, err
}

// conditions takes conditions and lists of them.
func conditions(values ...starlark.Value) (parts []*condition, err error) {
	for _, v := range values {
		members := []starlark.Value{v}
		if _, isGroup := v.(*group); !isGroup {
			if list, ok := v.(starlark.Iterable); ok {
				members = slices.Collect(starlark.Elements(list))
			}
		}
		for _, member := range members {
			part, ok := member.(*condition)
			if !ok {
				return nil, fmt.Errorf("got %s, want a condition, such as succeeded(…) or file(…)", member.Type())
			}
			parts = append(parts, part)
		}
	}
	if parts == nil {
		return nil, fmt.Errorf("there is no condition")
	}
	return parts, nil
}

// ofTasks is succeeded, failed, ended and started.
func (s *session) ofTasks(c call) (starlark.Value, error) {
	var tasks starlark.Value
	options, err := c.split([]string{"at_least"}, "tasks", &tasks)
	if err != nil {
		return nil, err
	}
	made := &condition{session: s, element: s.element(c.name, "jobs", "")}
	if made.tasks, err = s.list(tasks); err != nil {
		return nil, c.fault("tasks", err)
	}
	if made.tasks.names == nil && !slices.ContainsFunc(made.tasks.nodes, func(n *node) bool { return !n.empty() }) {
		return nil, fmt.Errorf("%s: there are no tasks to ask about", c.name)
	}
	made.tasks.uses += leastGrouped // any number of tasks may share the condition
	for _, option := range options {
		err = setOption(c, made.element, option)
	}
	return made, err
}

// probe is file, time and test.
func (s *session) probe(subject string, keywords ...string) primitive {
	return func(c call) (starlark.Value, error) {
		var text string
		options, err := c.split(keywords, subject, &text)
		e := s.element(c.name, subject, text)
		if subject == "command" {
			e.Attrs, e.Text = nil, text
		}
		for _, option := range options {
			err = cmp.Or(err, setOption(c, e, option))
		}
		return &condition{session: s, element: e}, err
	}
}

// combine is all_of, any_of, not_ and at_least.
func (s *session) combine(element string) primitive {
	return func(c call) (starlark.Value, error) {
		made := &condition{session: s, element: s.element(element)}
		if len(c.keywords) > 0 {
			return nil, fmt.Errorf("%s takes no keywords", c.name)
		}
		if element == "some" && len(c.args) > 0 {
			if err := setOption(c, made.element, starlark.Tuple{starlark.String("at_least"), c.args[0]}); err != nil {
				return nil, err
			}
			c.args = c.args[1:]
		}
		var err error
		if made.parts, err = conditions(c.args...); err == nil && element == "not" && len(made.parts) > 1 {
			err = fmt.Errorf("got %d, want one; join them with all_of or any_of", len(made.parts))
		}
		return made, c.fault("conditions", err)
	}
}

// when makes its second argument wait for a condition too, and returns it.
func (s *session) when(c call) (starlark.Value, error) {
	var first, then starlark.Value
	if err := c.unpackPair("condition", &first, &then); err != nil {
		return nil, err
	}
	added, err := s.condition(first)
	if err != nil {
		return nil, c.fault("condition", err)
	}
	nodes, err := members(c, then)
	for _, n := range nodes {
		if n.when == nil {
			n.when = added
		} else {
			n.when = &condition{session: s, element: s.element("and"), parts: slices.Concat(n.when.conjuncts(), added.conjuncts())}
		}
	}
	return then, err
}

// conjuncts are the parts that must all hold.
func (c *condition) conjuncts() []*condition {
	if c.element.Name == "and" {
		return c.parts
	}
	return []*condition{c}
}
