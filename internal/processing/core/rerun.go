package core

import (
	"cmp"
	"fmt"
	"slices"

	"sluice/internal/workflow"
)

// A Revision is a run's next spec, already saved. Each job has its old index in it.
type Revision struct {
	Spec    *workflow.Spec // nil if nothing is to change
	Number  int32
	Changed []workflow.JobIndex // that now run differently, ascending
	Source  *workflow.Source    // if it comes from a document
}

func (r *Run) adopt(revision Revision) {
	r.take(revision.Spec)
	r.record.Source = *cmp.Or(revision.Source, &r.record.Source)
	r.record.Revision, r.remarked = revision.Number, true
}

// Unsuccessful is what a rerun without patterns is for: the jobs that failed, were
// cancelled, or are stuck in a batch system's queue.
func (r *Run) Unsuccessful() Choice {
	chosen := Choice{}
	for j, job := range r.eachJob {
		if blocks(job) || job.State == workflow.Queued && r.watchOf(j) != nil && r.watchOf(j).blocked() != "" {
			chosen = append(chosen, j)
		}
	}
	return chosen
}

// Rerun runs the chosen jobs again with all that follows them, and any that its
// revision adds. One that is still under way starts again only if it has changed.
type Rerun struct {
	Revision Revision
	Options  string // for the history
}

func (o Rerun) describe() (workflow.EventKind, string) { return workflow.Rerun, o.Options }

func (o Rerun) carryOut(r *Run, chosen Choice, effect *Effect) {
	if chosen == nil {
		chosen = r.Unsuccessful()
	}
	var seeds []workflow.JobIndex
	known := len(r.jobs)
	if o.Revision.Spec != nil {
		effect.Changed, seeds = true, r.revise(o.Revision, chosen)
	}
	for _, j := range chosen {
		if job := &r.jobs[j]; !r.w.Jobs[j].Dropped && (job.State.Ended() || job.StopAs.Ended() && !job.Again) {
			seeds = append(seeds, j)
		}
	}
	if len(seeds) == 0 && !effect.Changed {
		return
	}
	again := make([]bool, r.graph.Size())
	for _, j := range seeds {
		again[j] = true
	}
	for _, j := range seeds {
		r.jobs[j].Waived = false // those downstream stay skipped, as their owner wished
		r.descend(j, again, func(workflow.JobIndex) {})
	}
	var reopened []workflow.JobIndex
	for j, job := range r.eachJob {
		if again[j] && !job.Waived && !job.Again && (!job.State.Pending() || int(j) >= known) {
			reopened = append(reopened, j)
			r.reopen(j)
		}
	}
	r.goOn(reopened, effect)
	o.noteKept(r, effect)
}

// revise takes a new workflow. It returns the jobs that must start, or start again,
// so that nothing but what has begun or was not asked for is of the old one.
func (r *Run) revise(revision Revision, chosen Choice) (seeds []workflow.JobIndex) {
	old := r.w
	r.adopt(revision)
	for _, j := range revision.Changed {
		_, asked := slices.BinarySearch(chosen, j)
		if job := &r.jobs[j]; !job.StopAs.Ended() && (job.State == workflow.Queued || asked && job.State == workflow.Running) {
			seeds = append(seeds, j)
		}
	}
	for j := range r.eachJob {
		switch {
		case r.w.Jobs[j].Dropped:
			r.waive(j)
		case int(j) >= len(old.Jobs) || old.Jobs[j].Dropped && r.jobs[j].Waived:
			seeds = append(seeds, j)
		}
	}
	return seeds
}

func (o Rerun) noteKept(r *Run, effect *Effect) {
	kept := slices.DeleteFunc(slices.Clone(o.Revision.Changed), func(j workflow.JobIndex) bool {
		return r.jobs[j].State != workflow.Succeeded && (r.jobs[j].State != workflow.Running || r.jobs[j].Again)
	})
	if len(kept) > 0 {
		effect.Notes = append(effect.Notes, fmt.Sprintf("The edit also changes %s, which had started or succeeded; name a job to run it again.", r.someOf(kept)))
	}
}

func (r *Run) someOf(jobs []workflow.JobIndex) string {
	if len(jobs) == 1 {
		return r.w.Jobs[jobs[0]].ID
	}
	return fmt.Sprintf("%s and %d more", r.w.Jobs[jobs[0]].ID, len(jobs)-1)
}

// Skip counts the chosen jobs, or else those that failed, as done. What follows one
// still waits for what that one would have waited for.
type Skip struct{}

func (Skip) describe() (workflow.EventKind, string) { return workflow.Skip, "" }

func (Skip) carryOut(r *Run, chosen Choice, effect *Effect) {
	for j := range chosen.orAll(r) {
		if (chosen != nil || r.jobs[j].State == workflow.Failed) && r.waive(j) {
			effect.add(r, j)
		}
	}
	if effect.Changed {
		r.goOn(nil, effect)
	}
}

func (r *Run) waive(j workflow.JobIndex) bool {
	job := &r.jobs[j]
	if job.State == workflow.Succeeded || job.Waived {
		return false
	}
	r.recast(j, workflow.Skipped)
	job.Waived = true
	return true
}

func (r *Run) reopen(j workflow.JobIndex) {
	r.mark(j).Cancelled = false
	if job := &r.jobs[j]; job.State.Active() {
		r.recast(j, workflow.Cancelled)
		job.Again = true
	} else {
		r.recast(j, workflow.Waiting)
		job.StopAs, job.Before = workflow.Waiting, int32(len(job.Attempts))
	}
}

// recast is like stop, whatever the job's state. It leaves the tallies to the next plan.
func (r *Run) recast(j workflow.JobIndex, as workflow.JobState) {
	if job := &r.jobs[j]; job.State.Active() {
		r.kill(j)
		job.StopAs, job.Again = as, false
	} else {
		job.State = as
		delete(r.setbacks, j)
	}
	r.touch(j)
}

// blocks reports whether a job has ended, or will, in a way that skips what follows it.
func blocks(job *workflow.JobStatus) bool {
	return job.State == workflow.Failed || job.State == workflow.Cancelled || job.State.Active() && job.StopAs == workflow.Cancelled && !job.Again
}

func waived(job *workflow.JobStatus) bool { return job.Waived && job.State == workflow.Skipped }

func skippedForAnother(job *workflow.JobStatus) bool {
	return !job.Waived && (job.State == workflow.Skipped || job.State.Active() && job.StopAs == workflow.Skipped)
}

// goOn brings a run back to life, with just those jobs skipped that still follow a failure.
func (r *Run) goOn(reopened []workflow.JobIndex, effect *Effect) {
	doomed := make([]bool, r.graph.Size())
	for blame, culprit := range r.eachJob {
		if blocks(culprit) {
			r.descend(blame, doomed, func(j workflow.JobIndex) {
				job := &r.jobs[j]
				if live := !job.State.Ended() && (job.Again || !job.StopAs.Ended()); live || skippedForAnother(job) && job.Blame != blame {
					r.recast(j, workflow.Skipped)
					job.Blame = blame
				}
			})
		}
	}
	for j, job := range r.eachJob {
		if skippedForAnother(job) && !doomed[j] {
			r.reopen(j)
		}
	}
	var stay []workflow.JobIndex
	for _, j := range reopened {
		if !doomed[j] {
			effect.add(r, j)
		} else {
			stay = append(stay, j)
		}
	}
	if len(stay) > 0 {
		effect.Notes = append(effect.Notes, fmt.Sprintf("Not run: %s. It %s; rerun or skip that too.", r.someOf(stay), r.whySkipped(stay[0])))
	}
	if over := r.record.State.Ended() || r.record.Cancelled; over && r.record.Restrained != workflow.Unpaused {
		for j := range r.eachJob {
			r.mark(j).Restraint = workflow.Unpaused
		}
		r.record.Paused = false
	}
	r.replan()
	r.recallWorkers()
	if r.record.Counts.Ended() < r.record.Counts.Total() {
		r.record.State, r.record.EndedAt, r.record.Settled, r.record.Failing = workflow.RunRunning, 0, false, false
	}
	r.record.Cancelled, r.waitingSince = false, r.core.now
}
