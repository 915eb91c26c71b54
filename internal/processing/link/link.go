// Package link resolves what jobs wait for, given as ids, group names and
// patterns, into a workflow's After lists and Joins. It also finds the jobs that conditions ask about.
package link

import (
	"errors"
	"slices"
	"strings"

	"sluice/internal/workflow"
)

// MaxLinks limits the entries of all After lists and joins together.
const MaxLinks = 50_000_000

// Reasons to give up.
var (
	ErrTooManyLinks = errors.New("too many links")
	ErrTooIntricate = errors.New("patterns too intricate")
)

// A Span is the jobs from First up to, but without, End. The jobs of a group or
// of a loop's iteration follow one another, so they form a span.
type Span struct{ First, End workflow.JobIndex }

func (s Span) size() int { return int(s.End - s.First) }

// apartFrom reports whether s has jobs, and none of other's.
func (s Span) apartFrom(other Span) bool {
	return s.size() > 0 && (s.End <= other.First || other.End <= s.First)
}

func (s Span) appendTo(jobs []workflow.JobIndex) []workflow.JobIndex {
	jobs = slices.Grow(jobs, s.size())
	for j := s.First; j < s.End; j++ {
		jobs = append(jobs, j)
	}
	return jobs
}

// A Wait makes some jobs wait for a job's id, a group's name or a pattern.
// A pattern never matches the jobs that wait.
type Wait struct {
	Jobs Span
	For  string
}

// A Step makes some jobs wait for those of another span.
type Step struct {
	Jobs, Before Span
	Name         string // of the join, if it takes one
}

// A Plan is all that a document says about order. Any two spans of waiting
// jobs are apart, or one holds the other.
type Plan struct {
	Groups []Span // by GroupIndex
	Waits  []Wait
	Steps  []Step
	Sets   [][]string // the names that conditions ask about together
}

// A Holder is what bears a name: Group, or Job if that is NoGroup.
type Holder struct {
	Job   workflow.JobIndex
	Group workflow.GroupIndex
}

// A Clash is a name that is used twice.
type Clash struct {
	Name          string
	First, Second Holder
}

// Faults is what is wrong with a plan, apart from cycles.
type Faults struct {
	Clashes   []Clash
	Unmatched []int // indexes into Plan.Waits
}

// Resolve fills in w.Joins and each job's After, and returns the plan's sets.
func Resolve(w *workflow.Workflow, plan Plan) (*Sets, Faults, error) {
	l := &linker{w: w, plan: plan, groupJoins: map[workflow.GroupIndex]workflow.Node{}, room: MaxLinks}
	l.indexNames()
	if err := l.matchPatterns(); err != nil {
		return nil, l.faults, err
	}
	l.links = make([]link, 0, len(plan.Waits)+len(plan.Steps))
	for i, wait := range plan.Waits {
		if node, ok := l.resolve(wait); ok {
			l.add(wait.Jobs, node)
		} else {
			l.faults.Unmatched = append(l.faults.Unmatched, i)
		}
		if l.room < 0 {
			return nil, l.faults, ErrTooManyLinks
		}
	}
	for _, step := range plan.Steps {
		if step.Before.size() == 1 {
			l.add(step.Jobs, workflow.JobNode(step.Before.First))
		} else {
			l.add(step.Jobs, l.joinSpan(step.Name, step.Before))
		}
		if l.room < 0 {
			return nil, l.faults, ErrTooManyLinks
		}
	}
	l.fillAfter()
	return newSets(l), l.faults, nil
}

type link struct {
	jobs   Span
	parent workflow.Node
}

type linker struct {
	w          *workflow.Workflow
	plan       Plan
	names      map[string]Holder
	patterns   map[string]*pattern
	groupJoins map[workflow.GroupIndex]workflow.Node
	links      []link
	room       int // links left
	faults     Faults
}

// A pattern is what one pattern matches, and the joins made of that.
type pattern struct {
	matches []workflow.JobIndex
	all     workflow.Node // the join of all matches, once made
	// insider is the last waiter that the pattern matched, with what it waits for instead.
	insider      link
	insiderMatch workflow.JobIndex
}

// within gives the range of the matches that lie in a span.
func (p *pattern) within(jobs Span) (from, to int) {
	from, _ = slices.BinarySearch(p.matches, jobs.First)
	to, _ = slices.BinarySearch(p.matches, jobs.End)
	return from, to
}

func (l *linker) indexNames() {
	l.names = make(map[string]Holder, len(l.w.Jobs)+len(l.w.Groups))
	claim := func(name string, holder Holder) {
		if first, taken := l.names[name]; taken {
			l.faults.Clashes = append(l.faults.Clashes, Clash{name, first, holder})
		} else {
			l.names[name] = holder
		}
	}
	for j := range l.w.Jobs {
		claim(l.w.Jobs[j].ID, Holder{Job: workflow.JobIndex(j)})
	}
	for g := workflow.NoGroup + 1; int(g) < len(l.w.Groups); g++ {
		claim(l.w.Groups[g].Name, Holder{Group: g})
	}
}

func (l *linker) matchPatterns() error {
	l.patterns = map[string]*pattern{}
	index := newTrie()
	add := func(name string) {
		if strings.Contains(name, "*") && l.patterns[name] == nil && len(index.nodes) <= maxTrieNodes {
			l.patterns[name] = index.add(name)
		}
	}
	for _, wait := range l.plan.Waits {
		add(wait.For)
	}
	for _, name := range slices.Concat(l.plan.Sets...) {
		add(name)
	}
	if len(index.nodes) > maxTrieNodes {
		return ErrTooIntricate
	}
	if len(l.patterns) == 0 {
		return nil
	}
	for j := range l.w.Jobs {
		index.offer(workflow.JobIndex(j), l.w.Jobs[j].ID)
		switch {
		case index.matches > MaxLinks:
			return ErrTooManyLinks
		case index.steps > maxTrieSteps:
			return ErrTooIntricate
		}
	}
	return nil
}

func (l *linker) resolve(wait Wait) (workflow.Node, bool) {
	if holder, ok := l.names[wait.For]; ok {
		if holder.Group == workflow.NoGroup {
			return workflow.JobNode(holder.Job), true
		}
		return l.joinGroup(holder.Group)
	}
	if p := l.patterns[wait.For]; p != nil && len(p.matches) > 0 {
		return l.joinPattern(p, wait)
	}
	return 0, false
}

func (l *linker) joinGroup(g workflow.GroupIndex) (workflow.Node, bool) {
	node, ok := l.groupJoins[g]
	if !ok && l.plan.Groups[g].size() > 0 {
		node, ok = l.joinSpan(l.w.Groups[g].Name, l.plan.Groups[g]), true
		l.groupJoins[g] = node
	}
	return node, ok
}

func (l *linker) joinPattern(p *pattern, wait Wait) (workflow.Node, bool) {
	from, to := p.within(wait.Jobs)
	insider := p.insider.jobs
	switch {
	case from == to:
		if !p.all.IsJoin() {
			p.all = l.join(wait.For, p.matches)
		}
		return p.all, true
	case to-from == len(p.matches):
		return 0, false
	case insider == wait.Jobs:
	case insider.apartFrom(wait.Jobs):
		// Two waiters that match each other are a cycle. One link shows it, where
		// a join for each waiter would cost their number squared.
		return workflow.JobNode(p.insiderMatch), true
	default:
		p.insider = link{wait.Jobs, l.join(wait.For, slices.Concat(p.matches[:from], p.matches[to:]))}
		p.insiderMatch = p.matches[from]
	}
	return p.insider.parent, true
}

func (l *linker) joinSpan(name string, jobs Span) workflow.Node {
	return l.join(name, jobs.appendTo(nil))
}

func (l *linker) join(name string, members []workflow.JobIndex) workflow.Node {
	l.room -= len(members)
	l.w.Joins = append(l.w.Joins, workflow.Join{Name: strings.Clone(name), Members: slices.Clip(members)})
	return workflow.JoinNode(workflow.JoinIndex(len(l.w.Joins) - 1))
}

func (l *linker) add(jobs Span, parent workflow.Node) {
	l.room -= jobs.size()
	l.links = append(l.links, link{jobs, parent})
}

// fillAfter cuts every job's list from one allocation.
func (l *linker) fillAfter() {
	jobs := l.w.Jobs
	counts, total := make([]int32, len(jobs)), 0
	for _, link := range l.links {
		total += link.jobs.size()
		for j := link.jobs.First; j < link.jobs.End; j++ {
			counts[j]++
		}
	}
	free := make([]workflow.Node, total)
	for j, count := range counts {
		if count > 0 {
			jobs[j].After, free = free[:0:count], free[count:]
		}
	}
	for _, link := range l.links {
		for j := link.jobs.First; j < link.jobs.End; j++ {
			jobs[j].After = append(jobs[j].After, link.parent)
		}
	}
	for j := range jobs {
		slices.Sort(jobs[j].After)
		jobs[j].After = slices.Compact(jobs[j].After)
	}
}
