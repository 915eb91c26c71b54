package link

import (
	"slices"
	"strings"

	"sluice/internal/workflow"
)

// A SetIndex points into Plan.Sets.
type SetIndex int32

// Sets turns a plan's sets into nodes, adding joins to the workflow as they are needed.
type Sets struct {
	linker *linker
	sets   []set
}

// A Selection is the jobs of a set, each once. Its Node is valid if no name is Unmatched.
type Selection struct {
	Node      workflow.Node
	Unmatched []string
}

type set struct {
	names    []string
	patterns []*pattern
	whole    *Selection
	// waiter is the last span that waited for the set though a pattern matched it, and rest is what it got.
	waiter Span
	rest   Selection
}

func newSets(l *linker) *Sets {
	s := &Sets{l, make([]set, len(l.plan.Sets))}
	for i, names := range l.plan.Sets {
		s.sets[i].names = names
		for _, name := range names {
			if p := l.patterns[name]; p != nil {
				s.sets[i].patterns = append(s.sets[i].patterns, p)
			}
		}
	}
	return s
}

// Matches reports whether a pattern of a set matches any of these jobs.
func (s *Sets) Matches(i SetIndex, jobs Span) bool {
	for _, p := range s.sets[i].patterns {
		if from, to := p.within(jobs); from < to {
			return true
		}
	}
	return false
}

// Select gives a set as some jobs see it, which its patterns never match. They may wait for it, or only watch it.
func (s *Sets) Select(i SetIndex, askers Span, wait bool) (Selection, error) {
	set := &s.sets[i]
	var selection Selection
	switch {
	// Two waiters that match each other are a cycle, which the whole set shows as well.
	case !s.Matches(i, askers), wait && set.waiter.apartFrom(askers):
		if set.whole == nil {
			set.whole = new(s.linker.unite(set.names, Span{}))
		}
		selection = *set.whole
	case set.waiter == askers:
		selection = set.rest
	default:
		if selection = s.linker.unite(set.names, askers); wait {
			set.waiter, set.rest = askers, selection
		}
	}
	if s.linker.room < 0 {
		return Selection{}, ErrTooManyLinks
	}
	return selection, nil
}

func (l *linker) unite(names []string, except Span) (s Selection) {
	if len(names) == 1 && except.size() == 0 {
		if node, ok := l.resolve(Wait{For: names[0]}); ok {
			return Selection{Node: node}
		}
		return Selection{Unmatched: names}
	}
	var members []workflow.JobIndex
	for _, name := range names {
		before := len(members)
		if members = l.appendNamed(members, name, except); len(members) == before {
			s.Unmatched = append(s.Unmatched, name)
		}
		if len(members) > l.room {
			break
		}
	}
	l.room -= len(members)
	if s.Unmatched == nil && l.room >= 0 {
		slices.Sort(members)
		members = slices.Compact(members)
		l.room += len(members) // join counts these itself
		s.Node = l.join(strings.Join(names, " "), members)
	}
	return s
}

func (l *linker) appendNamed(jobs []workflow.JobIndex, name string, except Span) []workflow.JobIndex {
	holder, named := l.names[name]
	switch p := l.patterns[name]; {
	case named && holder.Group == workflow.NoGroup:
		return append(jobs, holder.Job)
	case named:
		return l.plan.Groups[holder.Group].appendTo(jobs)
	case p != nil:
		from, to := p.within(except)
		return append(append(jobs, p.matches[:from]...), p.matches[to:]...)
	}
	return jobs
}
