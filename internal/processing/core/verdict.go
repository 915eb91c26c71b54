package core

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"sluice/internal/workflow"
)

// verdict is the state of a run whose jobs have all ended.
func (r *Run) verdict() workflow.RunState {
	counts := r.record.Counts
	failed, cancelled := counts[workflow.Failed], counts.Total()-counts[workflow.Succeeded]-r.tallies.waived
	if r.conditions != nil {
		failed, cancelled = r.unhandled()
	}
	switch {
	case r.record.Cancelled:
		return workflow.RunCancelled
	case failed > 0:
		return workflow.RunFailed
	case cancelled > 0:
		return workflow.RunCancelled
	}
	return workflow.RunSucceeded
}

// unhandled counts the jobs that failed or were cancelled, and that the run did not go on without.
func (r *Run) unhandled() (failed, cancelled int32) {
	if r.record.Counts[workflow.Failed]+r.record.Counts[workflow.Cancelled] == 0 {
		return 0, 0
	}
	a := r.allowances()
	costly := a.costly()
	for j, job := range r.eachJob {
		switch {
		case a.allowed[j], a.leadsTo[j] && !costly[j]:
		case job.State == workflow.Failed:
			failed++
		case job.State == workflow.Cancelled:
			cancelled++
		}
	}
	return failed, cancelled
}

// allowances are what the conditions of a run's successful jobs have allowed for. Its lists are by slot.
type allowances struct {
	*Run
	allowed []bool // need not succeed
	leadsTo []bool // has kept one of those from running
	// until is, by node, the latest time of a failure that has been allowed for.
	until map[workflow.Node]workflow.Instant
}

const anyTime = workflow.Instant(math.MaxInt64)

func (r *Run) allowances() allowances {
	a := allowances{r, make([]bool, r.graph.Size()), make([]bool, r.graph.Size()), map[workflow.Node]workflow.Instant{}}
	began := map[workflow.ConditionIndex]workflow.Instant{}
	for j, job := range r.eachJob {
		if when := r.w.Jobs[j].When; job.State == workflow.Succeeded && when != workflow.NoCondition {
			began[when] = max(began[when], job.Last().QueuedAt)
		}
	}
	// The latest first, so that each set is gone through at most twice.
	for _, when := range slices.SortedFunc(maps.Keys(began), func(x, y workflow.ConditionIndex) int { return cmp.Compare(began[y], began[x]) }) {
		a.ask(when, false, began[when])
	}
	return a
}

// ask follows a condition of a job that began at a time. To go on without some jobs
// allows for any of their failures, but to recover from them only for those until then.
func (a allowances) ask(i workflow.ConditionIndex, negated bool, began workflow.Instant) {
	switch c := &a.w.Conditions[i]; {
	case c.Kind == workflow.JobsSucceeded && !negated:
		a.allow(c.Jobs, anyTime)
	case c.Kind == workflow.JobsSucceeded, c.Kind == workflow.JobsFailed && !negated:
		a.allow(c.Jobs, began)
	default:
		for _, part := range c.Parts {
			a.ask(part, negated != (c.Kind == workflow.Not), began)
		}
	}
}

func (a allowances) allow(n workflow.Node, until workflow.Instant) {
	if known, ok := a.until[n]; ok && known >= until {
		return
	}
	a.until[n] = until
	for _, j := range a.w.Members(n) {
		if !a.allowed[j] && a.jobs[j].FailedAt <= until {
			a.allowed[j] = true
			a.traceSkip(j, until)
		}
	}
}

// traceSkip finds why a job did not run, if that is so.
func (a allowances) traceSkip(from workflow.JobIndex, until workflow.Instant) {
	for stack := []workflow.JobIndex{from}; len(stack) > 0; {
		j := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; !skippedForAnother(&a.jobs[j]) {
			continue
		}
		for _, n := range a.w.Prerequisites(j) {
			if slot := a.graph.Slot(n); !a.leadsTo[slot] {
				a.leadsTo[slot] = true
				for _, parent := range a.w.Members(n) {
					a.leadsTo[parent], stack = true, append(stack, parent)
				}
			}
		}
		for _, leaf := range a.w.Leaves(a.w.Jobs[j].When) {
			if a.jobs[j].Untaken && leaf.Kind == workflow.JobsSucceeded && int(leaf.Need) < len(a.w.Members(leaf.Jobs)) {
				a.allow(leaf.Jobs, until) // it could have done without each
			}
		}
	}
}

// costly marks the nodes that have kept from running some job which nothing allows for.
func (a allowances) costly() []bool {
	follows, costly := make([]bool, a.graph.Size()), make([]bool, a.graph.Size())
	for j, job := range a.eachJob {
		if a.allowed[j] && job.State != workflow.Succeeded {
			descend(a.graph, j, follows, func(workflow.JobIndex) {})
		}
	}
	for _, n := range slices.Backward(a.links.Order()) {
		slot := a.graph.Slot(n)
		switch {
		case n.IsJoin() && costly[slot]:
			for _, j := range a.w.Members(n) {
				costly[j] = true
			}
		case !n.IsJoin() && skippedForAnother(&a.jobs[slot]) && !a.allowed[slot] && !follows[slot] && (costly[slot] || !a.leadsTo[slot]):
			for _, parent := range a.w.Prerequisites(n.Job()) {
				costly[a.graph.Slot(parent)] = true
			}
		}
	}
	return costly
}
