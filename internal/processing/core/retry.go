package core

import (
	"cmp"
	"time"

	"sluice/internal/processing/admit"
	"sluice/internal/workflow"
)

// freeRestarts is how often a job runs again when the fault was not its own.
const freeRestarts = 3

func siteFault(o workflow.Outcome) bool {
	return o.Cause == workflow.NodeFailure || o.Cause == workflow.Lost
}

// mayRetry decides on a job whose latest attempt has failed.
func (r *Run) mayRetry(j workflow.JobIndex) bool {
	job, policy := &r.jobs[j], r.w.TemplateOf(j).Retry
	siteFaults := 0
	for i := range job.Attempts {
		if siteFault(job.Attempts[i].Outcome) {
			siteFaults++
		}
	}
	switch outcome := job.Last().Outcome; {
	case outcome.Cause == workflow.Rejection:
		return false
	case siteFault(outcome):
		return !policy.NotRestartable && siteFaults <= freeRestarts
	}
	return len(job.Attempts)-siteFaults <= policy.Times
}

// retryAt is when a job's delay after a failure is over; zero if it has none.
func (r *Run) retryAt(j workflow.JobIndex) workflow.Instant {
	if setback, ok := r.setbacks[j]; ok {
		return setback.until
	}
	last, delay := r.jobs[j].Last(), r.w.TemplateOf(j).Retry.Delay
	if last == nil || delay == 0 || siteFault(last.Outcome) {
		return 0
	}
	return last.EndedAt.Add(delay)
}

// resourcesOf returns what an attempt asked for.
func (r *Run) resourcesOf(j workflow.JobIndex, a *workflow.Attempt) workflow.Resources {
	resources := r.w.TemplateOf(j).Resources
	resources.Memory, resources.Walltime = a.Memory, a.Walltime
	return resources
}

// nextResources is what a job's next attempt asks for: twice as much of whatever
// the last one ran out of.
func (r *Run) nextResources(j workflow.JobIndex) workflow.Resources {
	t, last := r.w.TemplateOf(j), r.jobs[j].Last()
	if last == nil {
		return t.Resources
	}
	next := r.resourcesOf(j, last)
	memory, walltime := admit.Ceiling(t, &r.spec.Site)
	switch last.Outcome.Cause {
	case workflow.OutOfMemory:
		next.Memory = doubled(next.Memory, cmp.Or(memory, workflow.MaxSize))
	case workflow.Timeout:
		if last.Handle != nil { // it had whole minutes
			next.Walltime = (next.Walltime + time.Minute - 1).Truncate(time.Minute)
		}
		next.Walltime = doubled(next.Walltime, cmp.Or(walltime, workflow.MaxDuration))
	default:
	}
	return next
}

func doubled[T ~int64](amount, ceiling T) T { return max(amount, min(2*amount, ceiling)) }
