package core

import (
	"cmp"
	"slices"
	"time"

	"sluice/internal/processing/admit"
	"sluice/internal/workflow"
)

// freeRestarts is how often a job runs again when the fault was not its own.
const freeRestarts = 3

func siteFault(o workflow.Outcome) bool {
	return o.Cause == workflow.NodeFailure || o.Cause == workflow.Lost
}

// tries are a job's attempts since it was last rerun.
func (r *Run) tries(j workflow.JobIndex) []workflow.Attempt {
	return r.jobs[j].Attempts[r.jobs[j].Before:]
}

func (r *Run) lastTry(j workflow.JobIndex) *workflow.Attempt {
	if len(r.tries(j)) == 0 {
		return nil
	}
	return r.jobs[j].Last()
}

// mayRetry decides on a job whose latest attempt has failed.
func (r *Run) mayRetry(j workflow.JobIndex) bool {
	switch outcome := r.jobs[j].Last().Outcome; {
	case outcome.Cause == workflow.Rejection, r.lostSinceBackup(j):
		return false
	case siteFault(outcome):
		return !r.w.TemplateOf(j).Retry.NotRestartable && r.siteFaults(j) <= freeRestarts
	}
	return r.retriesLeft(j)
}

func (r *Run) retriesLeft(j workflow.JobIndex) bool {
	return len(r.tries(j))-r.siteFaults(j) <= r.w.TemplateOf(j).Retry.Times
}

func (r *Run) siteFaults(j workflow.JobIndex) (faults int) {
	for _, a := range r.tries(j) {
		faults += count(siteFault(a.Outcome))
	}
	return faults
}

// retryAt is when a job's delay after a failure is over; zero if it has none.
func (r *Run) retryAt(j workflow.JobIndex) workflow.Instant {
	if setback, ok := r.setbacks[j]; ok {
		return setback.until
	}
	last, delay := r.lastTry(j), r.w.TemplateOf(j).Retry.Delay
	if last == nil || delay == 0 || siteFault(last.Outcome) {
		return 0
	}
	return last.EndedAt.Add(delay)
}

// needs is what a job has of its node, or will ask for.
func (r *Run) needs(j workflow.JobIndex) workflow.Amount {
	if job := &r.jobs[j]; job.State.Active() {
		return job.Last().Resources.Amount()
	}
	return r.nextResources(j).Amount()
}

// nextResources is what a job's next attempt asks for: twice as much of whatever
// the last one ran out of.
func (r *Run) nextResources(j workflow.JobIndex) workflow.Resources {
	t, last := r.w.TemplateOf(j), r.lastTry(j)
	if last == nil {
		return t.Resources
	}
	next := t.Resources
	if slices.ContainsFunc(r.tries(j), ranOut) {
		next.Memory, next.Walltime = max(next.Memory, last.Resources.Memory), max(next.Walltime, last.Resources.Walltime)
	}
	memory, walltime := admit.Ceiling(t, &r.spec.Site)
	switch last.Outcome.Cause {
	case workflow.OutOfMemory:
		next.Memory = doubled(next.Memory, cmp.Or(memory, workflow.MaxSize))
	case workflow.Timeout:
		if last.Handle != nil { // it had whole minutes
			next.Walltime = time.Duration(workflow.BatchMinutes(next.Walltime)) * time.Minute
		}
		next.Walltime = doubled(next.Walltime, cmp.Or(walltime, workflow.MaxDuration))
	default:
	}
	return next
}

func ranOut(a workflow.Attempt) bool {
	return a.Outcome.Cause == workflow.OutOfMemory || a.Outcome.Cause == workflow.Timeout
}

func doubled[T ~int64](amount, ceiling T) T { return max(amount, min(2*amount, ceiling)) }
