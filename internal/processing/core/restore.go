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
// unasked. No job comes to have succeeded. The changes have no events, since hooks may have been told already.
func (r *Run) Restore(evidence Evidence) workflow.Changes {
	c := New(Options{})
	c.Tick(evidence.Now)
	c.Add(r)
	c.local.met = true
	r.record.RestoredAt = evidence.Now
	x := restoration{r, evidence, map[workflow.JobIndex]workflow.Report{}}
	later := x.laterStarts()
	if r.record.Settled && later == nil {
		return workflow.Changes{Run: r.record}
	}
	if x.followReruns(later); !r.record.State.Ended() {
		Pause{}.carryOut(r, nil, new(Effect))
		r.record.InDoubt = true
	}
	for j := range r.active {
		r.jobs[j].Last().InDoubt = true
		r.touch(j)
	}
	x.findStarts()
	started := slices.Sorted(maps.Keys(x.latest))
	x.eachAncestor(started, x.presumeDone)
	for _, j := range started {
		if r.jobs[j].State.Ended() {
			continue
		}
		a := x.catchUp(j)
		if a.Handle == nil && (r.site.batch != nil || !evidence.WorkerUnheard) {
			x.close(j)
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

// mayBeLongOver reports whether an active job has a batch job from a backup, with no sign of life since.
func (r *Run) mayBeLongOver(j workflow.JobIndex) bool {
	if a := r.jobs[j].Last(); !a.InDoubt || a.KilledWith != 0 {
		return false
	}
	w := r.watchOf(j)
	return w != nil && !w.vouched
}

type restoration struct {
	*Run
	Evidence
	latest map[workflow.JobIndex]workflow.Report // of the unfinished jobs that may have started
}

func (x *restoration) plausible(key workflow.AttemptKey) bool {
	const mostAttempts = 10_000 // more is some other file's name
	return key.Job >= 0 && int(key.Job) < len(x.jobs) && key.Number <= mostAttempts
}

// laterStarts are the jobs with an attempt that the backup does not have.
func (x *restoration) laterStarts() (jobs []workflow.JobIndex) {
	for _, start := range x.Starts {
		if key := start.Key; x.plausible(key) && int(key.Number) > len(x.jobs[key.Job].Attempts) {
			jobs = append(jobs, key.Job)
		}
	}
	return jobs
}

// followReruns undoes the ends that later starts show to have been overruled, by a rerun or a skip.
func (x *restoration) followReruns(later []workflow.JobIndex) {
	overruled, downstream := map[workflow.JobIndex]bool{}, make([]bool, x.graph.Size())
	for _, j := range later {
		if job := &x.jobs[j]; job.Fate().Ended() {
			if overruled[j] = true; !skippedForAnother(job) {
				descend(x.links, j, downstream, func(d workflow.JobIndex) {
					overruled[d] = overruled[d] || x.jobs[d].State.Ended() && !x.jobs[d].Waived
				})
			}
		}
	}
	x.eachAncestor(later, func(j workflow.JobIndex) {
		overruled[j] = overruled[j] || blocks(&x.jobs[j]) || skippedForAnother(&x.jobs[j])
	})
	maps.DeleteFunc(overruled, func(_ workflow.JobIndex, is bool) bool { return !is })
	for j := range overruled {
		job := &x.jobs[j]
		if job.Waived = false; job.State.Ended() {
			x.reopen(j)
		} else {
			job.StopAs, x.mark(j).Cancelled = workflow.Waiting, false
		}
	}
	if len(overruled) > 0 {
		x.goOn(nil, new(Effect))
	}
}

func (x *restoration) findStarts() {
	for j := range x.active {
		if x.jobs[j].Last().Handle == nil { // a worker need not leave a trace
			x.latest[j] = workflow.Report{Key: x.lastKey(j)}
		}
	}
	for _, start := range x.Starts {
		j, number := start.Key.Job, int(start.Key.Number)
		if !x.plausible(start.Key) || x.jobs[j].State.Ended() {
			continue
		}
		news := number > len(x.jobs[j].Attempts) || number == len(x.jobs[j].Attempts) && x.jobs[j].State.Active()
		if known := x.latest[j]; news && (start.Key.Number > known.Key.Number || start.Key == known.Key && known.Handle == nil) {
			x.latest[j] = start
		}
	}
}

// eachAncestor visits all that some jobs depend on, parents first.
func (x *restoration) eachAncestor(jobs []workflow.JobIndex, visit func(workflow.JobIndex)) {
	seen := make([]bool, x.graph.Size())
	var climb func(...workflow.Node)
	climb = func(nodes ...workflow.Node) {
		for _, n := range nodes {
			if seen[x.graph.Slot(n)] {
				continue
			}
			if seen[x.graph.Slot(n)] = true; n.IsJoin() {
				for _, member := range x.w.Joins[n.Join()].Members {
					climb(workflow.JobNode(member))
				}
				continue
			}
			climb(x.w.Prerequisites(n.Job())...)
			visit(n.Job())
		}
	}
	for _, j := range jobs {
		climb(x.w.Prerequisites(j)...)
	}
}

// presumeDone waives an ancestor of a job that has started. It may have failed and been skipped.
func (x *restoration) presumeDone(j workflow.JobIndex) {
	job := &x.jobs[j]
	if job.State.Ended() {
		return
	}
	if _, started := x.latest[j]; started {
		x.catchUp(j)
	}
	x.tally(j, -1)
	job.StopAs, job.Again, job.Waived, job.Presumed = workflow.Skipped, false, true, true
	if x.tally(j, +1); job.State.Active() {
		x.close(j)
	} else {
		x.stopped(j)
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

// close ends an attempt in a way and at a time that are not known, and so adds nothing to the time used.
func (x *restoration) close(j workflow.JobIndex) {
	x.finish(j, x.Now, unknownEnd)
}
