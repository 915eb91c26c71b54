package language

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"sluice/internal/processing/link"
	"sluice/internal/workflow"
)

// jobDrafts are a job's own conditions, either of which may be nil.
type jobDrafts struct {
	job        workflow.JobIndex
	when, hung *draft
}

// A settler gives drafts their jobs, and their places in the workflow.
type settler struct {
	*expander
	selector *link.Sets
	err      error
}

// An asker is the jobs that have a condition. They wait for it, unless it is a <hung>.
type asker struct {
	jobs  link.Span
	waits bool
}

// settleConditions fills in each job's When and Hung.
func (x *expander) settleConditions(sets *link.Sets) error {
	if len(x.jobDrafts)+len(x.groupDrafts) == 0 {
		return nil
	}
	s := &settler{expander: x, selector: sets}
	// By group, the parts of its own <when> and of those round it, and all of them as one.
	inherited, whole := make([][]workflow.ConditionIndex, len(x.w.Groups)), make([]workflow.ConditionIndex, len(x.w.Groups))
	for g, group := range x.w.Groups {
		if inherited[g] = inherited[group.Parent]; x.groupDrafts[workflow.GroupIndex(g)] != nil {
			inherited[g] = slices.Concat(inherited[g], s.parts(x.groupDrafts[workflow.GroupIndex(g)], asker{x.plan.Groups[g], true}))
		}
	}
	rest := x.jobDrafts
	for j := range workflow.JobIndex(len(x.w.Jobs)) {
		job, self := &x.w.Jobs[j], link.Span{First: j, End: j + 1}
		var own jobDrafts
		if len(rest) > 0 && rest[0].job == j {
			own, rest = rest[0], rest[1:]
		}
		switch outer := inherited[job.Group]; {
		case outer == nil:
			job.When = s.settle(own.when, asker{self, true})
		case own.when != nil:
			job.When = s.all(own.when.source.at, slices.Concat(outer, s.parts(own.when, asker{self, true})))
		case whole[job.Group] == workflow.NoCondition:
			whole[job.Group] = s.all(x.groupSources[job.Group].at, outer)
			fallthrough
		default:
			job.When = whole[job.Group]
		}
		job.Hung = s.settle(own.hung, asker{self, false})
	}
	return s.err
}

// settle gives NoCondition after a problem, or if d is nil.
func (s *settler) settle(d *draft, by asker) workflow.ConditionIndex {
	if d == nil || s.err != nil || s.stopped {
		return workflow.NoCondition
	}
	general := !slices.ContainsFunc(d.patterned, func(set link.SetIndex) bool { return s.selector.Matches(set, by.jobs) })
	if general && d.index != workflow.NoCondition {
		return d.index
	}
	var index workflow.ConditionIndex
	if kind := conditionKinds[d.source.element]; kind.OnJobs() {
		index = s.onJobs(d, kind, by)
	} else {
		index = s.combine(d.source.at, kind, s.parts(d, by), s.need(d, len(d.source.parts), "part"))
	}
	if general {
		d.index = index
	}
	return index
}

func (s *settler) parts(d *draft, by asker) (parts []workflow.ConditionIndex) {
	for _, part := range d.parts {
		if index := s.settle(part, by); index != workflow.NoCondition {
			parts = append(parts, index)
		}
	}
	return parts
}

func (s *settler) all(at workflow.Position, parts []workflow.ConditionIndex) workflow.ConditionIndex {
	return s.combine(at, workflow.Some, parts, int32(len(parts)))
}

func (s *settler) combine(at workflow.Position, kind workflow.ConditionKind, parts []workflow.ConditionIndex, need int32) workflow.ConditionIndex {
	switch {
	case len(parts) == 0:
		return workflow.NoCondition
	case len(parts) == 1 && kind == workflow.Some:
		return parts[0]
	}
	return s.store(at, workflow.Condition{Kind: kind, Parts: parts, Need: need})
}

func (s *settler) onJobs(d *draft, kind workflow.ConditionKind, by asker) workflow.ConditionIndex {
	var selection link.Selection
	selection, s.err = s.selector.Select(d.set, by.jobs, by.waits)
	for _, name := range selection.Unmatched {
		s.refuseUnmatched(link.Wait{Jobs: by.jobs, For: name}, d.source.attributes["jobs"])
	}
	if s.err != nil || selection.Unmatched != nil {
		return workflow.NoCondition
	}
	need := s.need(d, len(s.w.Members(selection.Node)), "job")
	return s.store(d.source.at, workflow.Condition{Kind: kind, Jobs: selection.Node, Need: need})
}

func (s *settler) need(d *draft, total int, noun string) int32 {
	need := d.quota.of(total)
	// After an earlier problem, some may be missing.
	if a := d.source.attributes["at-least"]; a != nil && need > total && total > 0 && !s.incomplete {
		if total > 1 {
			noun += "s"
		}
		s.fail(a, fmt.Sprintf("at-least: %d is more than the %d %s that it counts", need, total, noun), "lower it, or write a percentage")
	}
	return int32(need)
}

// A conditionKey is a workflow.Condition in a form that can be compared.
type conditionKey struct {
	kind                   workflow.ConditionKind
	need                   int32
	jobs                   workflow.Node
	text, lists            string
	minSize                workflow.Size
	minAge, every, timeout time.Duration
	at                     workflow.Moment
}

// store gives a condition its place in the workflow, which is that of any equal one.
func (x *expander) store(at workflow.Position, c workflow.Condition) workflow.ConditionIndex {
	const entriesPerCondition = 8
	var lists []byte
	for _, part := range c.Parts {
		lists = binary.AppendUvarint(lists, uint64(part))
	}
	for _, v := range c.Vars {
		lists = appendVar(lists, v)
	}
	key := conditionKey{c.Kind, c.Need, c.Jobs, c.Path + c.Command, string(lists), c.MinSize, c.MinAge, c.Every, c.Timeout, c.At}
	x.spend(at, len(key.text)+len(lists))
	index, known := x.conditions[key]
	if !known {
		if x.w.Conditions == nil {
			x.w.Conditions = []workflow.Condition{workflow.NoCondition: {}}
		}
		x.spend(at, entriesPerCondition*bytesPerEntry)
		index = workflow.ConditionIndex(len(x.w.Conditions))
		x.conditions[key], x.w.Conditions = index, append(x.w.Conditions, c)
	}
	return index
}

func appendVar(key []byte, v workflow.Var) []byte {
	return append(append(append(append(key, v.Name...), '='), v.Value...), 0)
}
