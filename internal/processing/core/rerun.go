package core

import (
	"cmp"
	"fmt"
	"maps"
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
	r.record.Revision, r.remarked = revision.Number, true
}

// Unsuccessful is what a rerun without patterns is for: the jobs that failed, were
// cancelled, or are stuck in a batch system's queue.
func (r *Run) Unsuccessful() Choice {
	chosen := Choice{}
	for j, job := range r.eachJob {
		if blocks(job) || r.stuck(j) {
			chosen = append(chosen, j)
		}
	}
	return chosen
}

func (r *Run) stuck(j workflow.JobIndex) bool {
	return r.jobs[j].State == workflow.Queued && r.watchOf(j) != nil && r.watchOf(j).blocked() != ""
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
	r.record.Source = *cmp.Or(o.Revision.Source, &r.record.Source)
	var seeds []workflow.JobIndex
	known := len(r.jobs)
	if o.Revision.Spec != nil {
		effect.Changed, seeds = true, r.revise(o.Revision, chosen, effect)
	}
	for _, j := range chosen {
		if !r.w.Jobs[j].Dropped && (r.jobs[j].Fate().Ended() || r.stuck(j) || r.jobs[j].State.Pending() && r.lastTry(j) != nil) {
			seeds = append(seeds, j)
		}
	}
	if len(seeds) == 0 && !effect.Changed {
		effect.Notes = append(effect.Notes, r.whyNoRerun(chosen))
		return
	}
	again := make([]bool, r.graph.Size())
	for _, j := range seeds {
		again[j] = true
	}
	for _, j := range seeds {
		r.jobs[j].Waived = false // those downstream stay skipped, as their owner wished
		descend(r.links, j, again, func(workflow.JobIndex) {})
	}
	var reopened []workflow.JobIndex
	for j, job := range r.eachJob {
		if again[j] && !job.Waived && !job.Again && (!job.State.Pending() || r.lastTry(j) != nil || int(j) >= known) {
			reopened, effect.Changed = append(reopened, j), effect.Changed || !skippedForAnother(job)
			r.reopen(j)
		} else if again[j] && job.Released && job.State.Pending() {
			job.Released = false
			r.touch(j)
		}
	}
	r.goOn(reopened, effect)
	for _, j := range slices.Sorted(maps.Keys(r.active)) {
		// The edit may have given it a parent.
		if job := &r.jobs[j]; job.State == workflow.Queued && r.unmet[j] > 0 && !job.Stopping() && r.stop(j, workflow.Cancelled) {
			job.Again = true
			effect.add(r, j)
		}
	}
	o.noteKept(r, effect)
}

func (r *Run) whyNoRerun(chosen Choice) string {
	switch {
	case len(chosen) == 0:
		return "No job has failed or been cancelled. Name the jobs to run again."
	case r.w.Jobs[chosen[0]].Dropped:
		return r.w.Jobs[chosen[0]].ID + " is no longer in the workflow."
	}
	return fmt.Sprintf("Not over yet: %s. To start a job again while it runs, cancel it first.", r.someOf(chosen))
}

// revise takes a new workflow. It returns the jobs that must start, or start again,
// so that nothing but what has begun or was not asked for is of the old one.
func (r *Run) revise(revision Revision, chosen Choice, effect *Effect) (seeds []workflow.JobIndex) {
	old := r.w
	r.adopt(revision)
	for _, j := range revision.Changed {
		_, asked := slices.BinarySearch(chosen, j)
		if job := &r.jobs[j]; !job.StopAs.Ended() && (job.State == workflow.Queued || asked && job.State == workflow.Running) {
			seeds = append(seeds, j)
		}
	}
	var dropped []workflow.JobIndex
	for j := range r.eachJob {
		switch {
		case r.w.Jobs[j].Dropped:
			if r.waive(j); !old.Jobs[j].Dropped {
				dropped = append(dropped, j)
			}
		case int(j) >= len(old.Jobs) || old.Jobs[j].Dropped && r.jobs[j].Waived:
			seeds = append(seeds, j)
		}
	}
	if dropped != nil {
		effect.Notes = append(effect.Notes, "No longer in the workflow: "+r.someOf(dropped)+".")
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
