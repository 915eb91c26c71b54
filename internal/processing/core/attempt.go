package core

import (
	"time"

	"sluice/internal/processing/launch"
	"sluice/internal/workflow"
)

// begin opens a job's next attempt.
func (r *Run) begin(j workflow.JobIndex, handle *workflow.Handle, seat *workflow.Seat) {
	want, job := r.nextResources(j), &r.jobs[j]
	job.Attempts = append(job.Attempts, workflow.Attempt{Resources: want, Queue: r.queueOf(j), Handle: handle, Seat: seat, QueuedAt: r.core.now})
	job.Released = r.w.Jobs[j].When != workflow.NoCondition // also if a crash had made the core forget
	r.setState(j, workflow.Queued)
	if handle != nil {
		r.site.watch(r, r.lastKey(j))
	}
}

// task describes a job's latest attempt.
func (r *Run) task(j workflow.JobIndex) workflow.Task {
	return launch.Task(&r.record, r.spec, r.lastKey(j), r.jobs[j].Last().Resources)
}

// withdraw takes back an attempt that never reached its site. Its number is used
// again, so that if it turns up after all, one claim settles which copy runs.
func (r *Run) withdraw(j workflow.JobIndex) {
	job := &r.jobs[j]
	r.site.unwatch(r.lastKey(j))
	r.setState(j, workflow.Waiting)
	if job.Attempts = job.Attempts[:len(job.Attempts)-1]; job.StopAs.Ended() {
		r.stopped(j)
	} else {
		r.setState(j, r.enqueue(j))
	}
}

// Observe takes a report from a batch job's wrapper. Reports may be repeated.
func (c *Core) Observe(report workflow.Report) {
	if !report.Declined {
		c.observe(report, nil)
	} else if r := c.runs[report.Key.Run]; r != nil {
		if w := r.site.batch.watches[report.Key]; w != nil && w.unclaimed() && w.attempt().Handle.Token == report.Handle.Token {
			w.declined()
		}
	}
}

// observe takes a report from a worker or, if that is nil, from a wrapper.
func (c *Core) observe(report workflow.Report, from *worker) {
	key, r := report.Key, c.runs[report.Key.Run]
	if r == nil || key.Job < 0 || int(key.Job) >= len(r.jobs) || key.Number < 1 {
		c.disown(report, nil, from)
		return
	}
	// A pilot gets nothing that is not saved, so there is nothing to adopt from one.
	j, job, packed := key.Job, &r.jobs[key.Job], from != nil && from.pilot != nil
	if int(key.Number) == len(job.Attempts)+1 && job.State.Pending() && r.unmet[j] == 0 && !packed {
		r.begin(j, report.Handle, nil)
	}
	if key != r.lastKey(j) || !job.State.Active() || c.workerOf(job.Last()) != from {
		if c.disown(report, r, from); int(key.Number) == len(job.Attempts)+1 && !job.State.Active() && !packed {
			r.writeOff(report)
		}
		return
	}
	a := job.Last()
	r.measureStart(a, report)
	a.Host, a.StartedAt, a.Usage = report.Host, report.StartedAt, report.Usage
	if from == nil {
		r.site.claimed(key, report.Handle)
	}
	r.setState(j, workflow.Running)
	switch ended := report.Outcome.Cause != workflow.NotEnded; {
	case ended && from == nil:
		r.recorded(j, report)
	case ended:
		from.pool.timed(report.EndedAt.Sub(report.StartedAt))
		r.finish(j, report.EndedAt, report.Outcome)
	case from != nil && job.StopAs.Ended(): // the order may have been lost, or come too soon
		c.actions.Kill = append(c.actions.Kill, Kill{from.id, key})
	case from != nil && r.marks[j].Restraint == workflow.Frozen: // likewise
		r.tellWorkerOfFreeze(j)
	}
}

// disown stops an attempt that is running although its job has no use for it.
func (c *Core) disown(report workflow.Report, r *Run, from *worker) {
	switch {
	case report.Outcome.Cause != workflow.NotEnded:
	case from != nil:
		c.actions.Kill = append(c.actions.Kill, Kill{from.id, report.Key})
	case r != nil && !r.knowsStart(report.Key):
		c.actions.Stop = append(c.actions.Stop, Stop{Site: r.site.config.Key, Jobs: []workflow.Handle{*report.Handle}})
	}
}

// writeOff records an attempt that began unknown to the core and is of no use, so that
// a rerun does not take its number.
func (r *Run) writeOff(report workflow.Report) {
	j, job := report.Key.Job, &r.jobs[report.Key.Job]
	job.Attempts = append(job.Attempts, workflow.Attempt{
		Resources: r.nextResources(j), Handle: report.Handle, Host: report.Host, QueuedAt: report.StartedAt, StartedAt: report.StartedAt,
		EndedAt: r.core.now, Outcome: workflow.Outcome{Cause: workflow.Cancellation},
	})
	job.Before = int32(len(job.Attempts))
	r.touch(j)
}

func (r *Run) knowsStart(key workflow.AttemptKey) bool {
	attempts := r.jobs[key.Job].Attempts
	return int(key.Number) <= len(attempts) && attempts[key.Number-1].StartedAt != 0
}

// outlastMargin keeps very short jobs from counting as late.
const outlastMargin = time.Second

// finish closes a job's attempt, and ends the job or arranges the next one.
func (r *Run) finish(j workflow.JobIndex, at workflow.Instant, outcome workflow.Outcome) {
	job := &r.jobs[j]
	a := job.Last()
	if a.KilledWith != 0 {
		at = min(at, a.EndedAt)
	} else if a.InDoubt && outcome.Cause == workflow.Lost || r.mayBeLongOver(j) {
		at = max(a.QueuedAt, a.StartedAt) // when it ended is not known
	}
	if a.CutFor != workflow.NotEnded {
		outcome = r.afterCut(j, at, outcome)
	}
	a.Outlasted = a.Seat != nil && a.StartedAt != 0 && !a.Frozen && siteFault(outcome) && at.Sub(a.StartedAt) > r.lengthOf(j).longest+outlastMargin
	a.EndedAt, a.Outcome = at, outcome
	r.learn(j, a)
	r.measureOutcome(a)
	r.record.Used += r.coreSeconds(j, 0, at)
	if w := r.core.workerOf(a); w != nil && w.pilot != nil {
		w.pilot.busy += r.coreSeconds(j, w.pilot.countedFrom, at)
	}
	delete(r.setbacks, j)
	if !a.Provisional {
		r.site.unwatch(r.lastKey(j))
	}
	switch {
	case job.StopAs.Ended():
		r.stopped(j)
	case outcome.Cause == workflow.Success:
		r.progressed = true
		r.end(j, workflow.Succeeded)
	case outcome.Cause == workflow.Cancellation:
		r.end(j, workflow.Cancelled)
	case r.mayRetry(j):
		r.setState(j, r.enqueue(j))
	default:
		r.end(j, workflow.Failed)
	}
}
