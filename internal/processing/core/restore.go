package core

import (
	"cmp"
	"maps"
	"slices"

	"sluice/internal/workflow"
)

// Evidence is what is known of a run's life after a backup was made of it.
type Evidence struct {
	BackupAt, Now workflow.Instant
	// Starts are attempts that have left a trace. Those with a handle can still be followed.
	Starts []workflow.Report
	// WorkerUnheard says that the local worker has yet to give its account, so that it may
	// still know of the run's jobs.
	WorkerUnheard bool
}

// Restore brings a run from a backup up to the evidence, in place of being added to a Core.
// An unfinished one is paused, and a job that is known to have started never starts again
// unasked. The changes have no events, since hooks may have been told already.
func (r *Run) Restore(evidence Evidence) workflow.Changes {
	c := New(Options{})
	c.Tick(evidence.Now)
	c.Add(r)
	c.local.met = true
	if r.record.RestoredAt = c.now; !r.record.State.Ended() {
		Pause{}.carryOut(r, nil, new(Effect))
		r.record.InDoubt = true
	}
	for j := range r.active {
		r.jobs[j].Last().InDoubt = true
		r.touch(j)
	}
	x := restoration{r, evidence, map[workflow.JobIndex]workflow.Report{}, map[workflow.Node]bool{}}
	x.findStarts()
	started := slices.Sorted(maps.Keys(x.latest))
	for _, j := range started {
		x.assumeDone(r.w.Jobs[j].After)
	}
	for _, j := range started {
		if r.jobs[j].State.Ended() {
			continue
		}
		a := x.catchUp(j)
		if a.Handle == nil && (r.site.batch != nil || !evidence.WorkerUnheard) {
			x.close(j, unknownEnd)
		}
	}
	r.conclude()
	changes := r.changes()
	changes.Events = nil
	return changes
}

var unknownEnd = workflow.Outcome{Cause: workflow.Lost, Detail: "there is no record of its end"}

// lostSinceBackup reports whether a job's attempt may only seem lost, as the record of its end
// went to the state that the backup has replaced.
func (r *Run) lostSinceBackup(j workflow.JobIndex) bool {
	a := r.jobs[j].Last()
	return a.Outcome.Cause == workflow.Lost && a.InDoubt
}

type restoration struct {
	*Run
	Evidence
	latest  map[workflow.JobIndex]workflow.Report // of the unfinished jobs that may have started
	visited map[workflow.Node]bool
}

func (x *restoration) findStarts() {
	for j := range x.active {
		if x.jobs[j].Last().Handle == nil { // a worker need not leave a trace
			x.latest[j] = workflow.Report{Key: x.lastKey(j)}
		}
	}
	const mostAttempts = 10_000 // more is some other file's name
	for _, start := range x.Starts {
		j, number := start.Key.Job, int(start.Key.Number)
		if j < 0 || int(j) >= len(x.jobs) || number > mostAttempts || x.jobs[j].State.Ended() {
			continue
		}
		news := number > len(x.jobs[j].Attempts) || number == len(x.jobs[j].Attempts) && x.jobs[j].State.Active()
		if known := x.latest[j]; news && (start.Key.Number > known.Key.Number || start.Key == known.Key && known.Handle == nil) {
			x.latest[j] = start
		}
	}
}

// assumeDone takes the parents of a job that has started.
func (x *restoration) assumeDone(nodes []workflow.Node) {
	for _, n := range nodes {
		if x.visited[n] {
			continue
		}
		if x.visited[n] = true; n.IsJoin() {
			for _, member := range x.w.Joins[n.Join()].Members {
				x.assumeDone([]workflow.Node{workflow.JobNode(member)})
			}
			continue
		}
		if x.assumeDone(x.w.Jobs[n.Job()].After); !x.jobs[n.Job()].State.Ended() {
			x.catchUp(n.Job())
			x.close(n.Job(), workflow.Outcome{Cause: workflow.Success, Detail: "a job that depends on it started after the backup was made"})
		}
	}
}

// catchUp leaves a job running the latest attempt that it is known to have made.
func (x *restoration) catchUp(j workflow.JobIndex) *workflow.Attempt {
	job, start := &x.jobs[j], x.latest[j]
	for len(job.Attempts) < int(start.Key.Number) || !job.State.Active() {
		if job.State.Active() {
			x.site.unwatch(x.lastKey(j))
			x.setState(j, workflow.Waiting)
			job.Last().Outcome, job.Last().EndedAt = unknownEnd, max(x.BackupAt, job.Last().StartedAt)
			job.StopAs, job.Again = workflow.Waiting, false
		}
		x.begin(j, start.Handle, nil)
		job.Last().QueuedAt, job.Last().InDoubt = x.BackupAt, true
	}
	a := job.Last()
	if start.Handle != nil {
		x.site.claimed(x.lastKey(j), start.Handle)
	}
	a.StartedAt = cmp.Or(a.StartedAt, start.StartedAt)
	x.setState(j, workflow.Running)
	return a
}

// close ends an attempt at a time that is not known, and so adds nothing to the time used.
func (x *restoration) close(j workflow.JobIndex, outcome workflow.Outcome) {
	x.finish(j, max(x.BackupAt, x.jobs[j].Last().StartedAt), outcome)
}
