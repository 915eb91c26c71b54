package core

import "sluice/internal/workflow"

// end gives a job its final state, with the consequences for its descendants.
func (r *Run) end(j workflow.JobIndex, state workflow.JobState) {
	r.setState(j, state)
	if state == workflow.Failed && r.conditions != nil {
		r.jobs[j].FailedAt = r.core.now
	}
	if state == workflow.Failed && !r.record.Failing {
		r.record.Failing = true
		r.note(workflow.Event{Kind: workflow.Failure, Patterns: []string{r.w.Jobs[j].ID}, Detail: r.whyFailed(j)})
	}
	switch waived := r.jobs[j].Waived; {
	case waived && r.unmet[j] > 0:
		return
	case !waived && state != workflow.Succeeded:
		r.skipDescendants(j)
		return
	}
	r.satisfy(workflow.JobNode(j), func(child workflow.JobIndex) {
		if r.jobs[child].State == workflow.Waiting {
			r.setState(child, r.enqueue(child))
		}
	})
}

// setState is the one place where a job changes state, and keeps every tally.
func (r *Run) setState(j workflow.JobIndex, state workflow.JobState) {
	job := &r.jobs[j]
	old := job.State
	if state == workflow.Ready && r.record.Counts[workflow.Ready] == 0 {
		r.waitingSince = r.core.now
	}
	r.tally(j, -1)
	job.State = state
	r.tally(j, +1)
	r.measureReadiness(j, old)
	r.conditions.note(j)
	r.countQueued(job, old, -1)
	r.countQueued(job, state, +1)
	for _, l := range r.pooled {
		l.pool.changed = true
	}
	switch {
	case state.Active() && !old.Active():
		r.occupy(j, +1)
	case old.Active() && !state.Active():
		r.occupy(j, -1)
	}
	if state.Ended() && !old.Ended() {
		r.pace.ended(job, r.predictedSeconds(j))
		delete(r.setbacks, j)
	}
	if !old.Pending() || !state.Pending() {
		r.touch(j)
	} else {
		r.feed.add(j) // NewRun works these two states out again
	}
}

// tallies are the counts that a run's record does not have.
type tallies struct {
	paused workflow.Counts // by the state underneath
	waived int32
}

// tally counts a job in (+1) or out (-1). It goes round any change of its state, stop or mark.
func (r *Run) tally(j workflow.JobIndex, sign int32) {
	job := &r.jobs[j]
	if r.record.Counts[job.State] += sign; r.paused(j) {
		r.tallies.paused[job.State] += sign
	} else if waived(job) {
		r.tallies.waived += sign
	}
}

// occupy counts a job in (+1) or out of (-1) the limits of its groups and site.
func (r *Run) occupy(j workflow.JobIndex, sign int) {
	if sign > 0 {
		r.active[j] = struct{}{}
	} else {
		delete(r.active, j)
	}
	r.ready.occupy(j, sign)
	a := r.jobs[j].Last()
	needs := a.Resources.Amount()
	r.cores += sign * needs.Cores
	if a.Seat == nil {
		r.site.jobs += sign
	}
	if w := r.core.workerOf(a); w != nil {
		w.occupy(r, j, needs, sign)
	}
}

func (r *Run) countQueued(job *workflow.JobStatus, state workflow.JobState, sign int) {
	if state == workflow.Queued && job.Last().Seat == nil {
		r.site.queued += sign
	}
}
