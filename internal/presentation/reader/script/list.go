package script

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"go.starlark.net/starlark"
)

// A list is what something waits for. Many tasks that wait for the same share one.
type list struct {
	nodes  []*node
	names  []string // ids, groups and patterns given as strings
	line   int
	uses   int
	text   *string // as an attribute, once it has been written
	bridge *bridge // likewise, if it is waited for
}

// A listKey finds the earlier list that a new one may repeat.
type listKey struct {
	first, last *node
	length      int
}

// list takes tasks, groups, names, and lists of any of these.
func (s *session) list(v starlark.Value) (*list, error) {
	if t, ok := v.(task); ok {
		if t.alone == nil {
			t.alone = &list{nodes: []*node{t.node}}
		}
		return t.alone, nil
	}
	if earlier := s.repeated(v); earlier != nil {
		return earlier, nil
	}
	l := &list{line: s.line()}
	if err := l.gather(v, 0); err != nil || len(l.nodes) < leastGrouped {
		return l, err
	}
	key := listKey{l.nodes[0], l.nodes[len(l.nodes)-1], len(l.nodes)}
	if earlier := s.lists[key]; earlier != nil && slices.Equal(earlier.nodes, l.nodes) && slices.Equal(earlier.names, l.names) {
		return earlier, nil
	}
	s.lists[key] = l
	return l, nil
}

// repeated knows a plain list of tasks again, without copying it.
func (s *session) repeated(v starlark.Value) *list {
	members, ok := v.(*starlark.List)
	if !ok || members.Len() < leastGrouped {
		return nil
	}
	at := func(i int) *node { t, _ := members.Index(i).(task); return t.node }
	earlier := s.lists[listKey{at(0), at(members.Len() - 1), members.Len()}]
	if earlier == nil || earlier.names != nil {
		return nil
	}
	for i, n := range earlier.nodes {
		if at(i) != n {
			return nil
		}
	}
	return earlier
}

func (l *list) gather(v starlark.Value, depth int) error {
	switch v := v.(type) {
	case starlark.NoneType:
	case task:
		l.nodes = append(l.nodes, v.node)
	case *group:
		l.nodes = append(l.nodes, v.node)
	case starlark.String:
		if strings.ContainsFunc(string(v), unicode.IsSpace) {
			return fmt.Errorf("%s holds white space; give several names as a list", v)
		}
		l.names = append(l.names, string(v))
	case *condition:
		return fmt.Errorf("got a condition, want tasks; a condition goes in when")
	case *starlark.Dict:
		return fmt.Errorf("got a dict, want tasks; give its values()")
	case starlark.Iterable:
		if depth == maxCalls {
			return fmt.Errorf("the list holds itself")
		}
		for member := range starlark.Elements(v) {
			if err := l.gather(member, depth+1); err != nil {
				return err
			}
		}
	default:
		return fmt.Errorf("got %s, want a task, a group, a name or a list of them", v.Type())
	}
	return nil
}

func (n *node) waitFor(l *list) {
	l.uses++
	n.after = append(n.after, l)
}

// members takes tasks and groups themselves, not their names.
func members(c call, v starlark.Value) ([]*node, error) {
	var l list
	err := l.gather(v, 0)
	if l.names != nil {
		err = fmt.Errorf("got the name %q, want what task(), group() or map() returned", l.names[0])
	}
	return l.nodes, c.fault("tasks", err)
}

// unpackPair takes the arguments of after and when, where a None would quietly order nothing.
func (c call) unpackPair(name string, first, tasks *starlark.Value) error {
	if err := c.unpack(name, first, "tasks", tasks); err != nil {
		return err
	}
	forgotten := errors.New("got None; look for a function that lacks its return")
	switch starlark.Value(starlark.None) {
	case *first:
		return c.fault(name, forgotten)
	case *tasks:
		return c.fault("tasks", forgotten)
	}
	return nil
}

// after makes its second argument wait for its first, and returns the second.
func (s *session) after(c call) (starlark.Value, error) {
	var first, then starlark.Value
	if err := c.unpackPair("first", &first, &then); err != nil {
		return nil, err
	}
	l, err := s.list(first)
	if err != nil {
		return nil, c.fault("first", err)
	}
	nodes, err := members(c, then)
	for _, n := range nodes {
		n.waitFor(l)
	}
	return then, err
}
