package core

import "sluice/internal/workflow"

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
	handled := r.handled()
	for j, job := range r.eachJob {
		switch {
		case handled[j]:
		case job.State == workflow.Failed:
			failed++
		case job.State == workflow.Cancelled:
			cancelled++
		}
	}
	return failed, cancelled
}

// handled marks, by slot, the jobs that a successful job's condition has allowed for,
// by asking whether they succeeded or failed. Where such a job was skipped, so is its cause.
func (r *Run) handled() []bool {
	seen, asked := make([]bool, r.graph.Size()), make([]bool, len(r.w.Conditions))
	var stack []workflow.Node
	var ask func(workflow.ConditionIndex)
	ask = func(i workflow.ConditionIndex) {
		if asked[i] {
			return
		}
		switch asked[i] = true; r.w.Conditions[i].Kind {
		case workflow.JobsSucceeded, workflow.JobsFailed:
			stack = append(stack, r.w.Conditions[i].Jobs)
		case workflow.Some:
			for _, part := range r.w.Conditions[i].Parts {
				ask(part)
			}
		default:
		}
	}
	for j, job := range r.eachJob {
		if job.State == workflow.Succeeded {
			ask(r.w.Jobs[j].When)
		}
	}
	for len(stack) > 0 {
		n := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; seen[r.graph.Slot(n)] {
			continue
		}
		switch seen[r.graph.Slot(n)] = true; {
		case n.IsJoin():
			for _, j := range r.w.Members(n) {
				stack = append(stack, workflow.JobNode(j))
			}
		case skippedForAnother(&r.jobs[n.Job()]):
			stack = append(stack, r.w.Jobs[n.Job()].After...)
			ask(r.w.Jobs[n.Job()].When)
		}
	}
	return seen
}
