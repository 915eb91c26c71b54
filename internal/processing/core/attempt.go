package core

import (
	"cmp"

	"sluice/internal/processing/launch"
	"sluice/internal/workflow"
)

// begin opens a job's next attempt.
func (r *Run) begin(j workflow.JobIndex, handle *workflow.Handle) {
	want, job := r.nextResources(j), &r.jobs[j]
	job.Attempts = append(job.Attempts, workflow.Attempt{Memory: want.Memory, Walltime: want.Walltime, Handle: handle, QueuedAt: r.core.now})
	r.setState(j, workflow.Queued)
	if handle != nil {
		r.site.watch(r, r.lastKey(j))
	}
}

// task describes a job's latest attempt.
func (r *Run) task(j workflow.JobIndex) workflow.Task {
	return launch.Task(&r.record, r.spec, r.lastKey(j), r.resourcesOf(j, r.jobs[j].Last()))
}

// withdraw takes back an attempt that never reached its site. Its number is used
// again, so that if it turns up after all, one claim settles which copy runs.
func (r *Run) withdraw(j workflow.JobIndex) {
	job := &r.jobs[j]
	r.site.unwatch(r.lastKey(j))
	r.setState(j, cmp.Or(job.StopAs, workflow.Waiting))
	job.Attempts = job.Attempts[:len(job.Attempts)-1]
	if job.State == workflow.Waiting {
		r.setState(j, r.enqueue(j))
	}
}

// Observe takes a report from an attempt's claimant. Reports may be repeated.
func (c *Core) Observe(report workflow.Report) {
	key, r := report.Key, c.runs[report.Key.Run]
	if r == nil || key.Job < 0 || int(key.Job) >= len(r.jobs) || key.Number < 1 {
		c.disown(report, nil)
		return
	}
	j, job := key.Job, &r.jobs[key.Job]
	if int(key.Number) == len(job.Attempts)+1 && job.State.Pending() && r.unmet[j] == 0 {
		r.begin(j, report.Handle)
	}
	if key != r.lastKey(j) || !job.State.Active() {
		c.disown(report, r)
		return
	}
	a := job.Last()
	a.Host, a.StartedAt = report.Host, report.StartedAt
	if report.Handle != nil {
		r.site.claimed(key, report.Handle)
	}
	r.setState(j, workflow.Running)
	switch {
	case report.Outcome.Cause == workflow.NotEnded:
	case report.Handle != nil:
		r.recorded(j, report)
	default:
		r.site.timed(report.EndedAt.Sub(report.StartedAt))
		r.finish(j, report.EndedAt, report.Outcome)
	}
}

// disown stops an attempt that is running although its job has no use for it.
func (c *Core) disown(report workflow.Report, r *Run) {
	switch {
	case report.Outcome.Cause != workflow.NotEnded:
	case report.Handle == nil:
		c.actions.Kill = append(c.actions.Kill, report.Key)
	case r != nil && !r.knowsStart(report.Key):
		c.actions.Stop = append(c.actions.Stop, Stop{Site: r.site.config.Key, Jobs: []workflow.Handle{*report.Handle}})
	}
}

func (r *Run) knowsStart(key workflow.AttemptKey) bool {
	attempts := r.jobs[key.Job].Attempts
	return int(key.Number) <= len(attempts) && attempts[key.Number-1].StartedAt != 0
}

// finish closes a job's attempt, and ends the job or arranges the next one.
func (r *Run) finish(j workflow.JobIndex, at workflow.Instant, outcome workflow.Outcome) {
	job := &r.jobs[j]
	a := job.Last()
	a.EndedAt, a.Outcome = at, outcome
	delete(r.setbacks, j)
	if !a.Provisional {
		r.site.unwatch(r.lastKey(j))
	}
	switch {
	case job.StopAs.Ended():
		r.end(j, job.StopAs)
	case outcome.Cause == workflow.Success:
		r.end(j, workflow.Succeeded)
	case outcome.Cause == workflow.Cancellation:
		r.end(j, workflow.Cancelled)
	case r.mayRetry(j):
		r.setState(j, r.enqueue(j))
	default:
		r.end(j, workflow.Failed)
	}
}
