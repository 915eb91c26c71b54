package script

import (
	"fmt"
	"strings"
)

// A bridge is what waiting for a list comes to. Its empty groups are left out of
// the workflow, so what they would have waited for takes their place.
type bridge struct {
	text  string
	gates []gate
}

// A gate is a group whose condition would have held up an empty one.
type gate struct{ group, empty *node }

// awaited spells a list that n waits for.
func (w *writer) awaited(n *node, l *list) string {
	if l.bridge == nil {
		l.bridge = w.bridge(l)
	}
	for _, g := range l.bridge.gates {
		if !n.inside(g.group) {
			w.fail(g.group.group.element, fmt.Sprintf("%q waits for the empty group %q, which has no task to wait for the when of %q; "+
				"give %[1]q the condition itself, or wait for the group only if it has tasks", n.name, g.empty.name, g.group.name))
		}
	}
	return l.bridge.text
}

func (w *writer) bridge(first *list) *bridge {
	b := new(bridge)
	var words []string
	seen := map[*node]bool{}
	var cross func(*list)
	var pass func(g, empty *node)
	cross = func(l *list) {
		words = append(words, w.names(l))
		for _, n := range l.nodes {
			if !n.empty() {
				continue
			}
			for empties := []*node{n}; len(empties) > 0; empties = empties[1:] {
				pass(empties[0], n)
				empties = append(empties, empties[0].group.empties...)
			}
		}
	}
	pass = func(g, empty *node) {
		for ; g != nil && !seen[g]; g = g.parent {
			if seen[g] = true; g.when != nil {
				b.gates = append(b.gates, gate{g, empty})
			}
			for _, l := range g.after {
				cross(l)
			}
		}
	}
	cross(first)
	b.text = strings.TrimSpace(strings.Join(words, " "))
	return b
}

func (n *node) inside(group *node) bool {
	for n != nil && n != group {
		n = n.parent
	}
	return n != nil
}
