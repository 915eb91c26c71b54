package core

import (
	"fmt"

	"sluice/internal/workflow"
)

func (r *Run) reopen(j workflow.JobIndex) {
	onlyMarked := r.onlyMarked(j)
	r.mark(j).Cancelled = false
	job := &r.jobs[j]
	job.Released, job.Untaken, job.Late, job.FailedAt = false, false, false, 0
	r.excuse(j)
	switch {
	case job.State.Active():
		r.recast(j, workflow.Cancelled)
		job.Again = true
	case onlyMarked:
		job.State, job.StopAs = workflow.Waiting, workflow.Waiting
		r.feed.add(j)
	default:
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
	return job.Fate() == workflow.Failed || job.Fate() == workflow.Cancelled
}

func waived(job *workflow.JobStatus) bool { return job.Waived && job.State == workflow.Skipped }

func skippedForAnother(job *workflow.JobStatus) bool {
	return !job.Waived && job.Fate() == workflow.Skipped
}

// goOn brings a run back to life, with just those jobs skipped that still follow a failure.
func (r *Run) goOn(reopened []workflow.JobIndex, effect *Effect) {
	doomed := make([]bool, r.graph.Size())
	for blame, culprit := range r.eachJob {
		if blocks(culprit) {
			descend(r.graph, blame, doomed, func(j workflow.JobIndex) {
				job := &r.jobs[j]
				if !job.Fate().Ended() || skippedForAnother(job) && job.Blame != blame {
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
	r.replan()
	r.emptyLines()
	if paused := r.tallies.paused.Total(); paused > 0 {
		effect.Notes = append(effect.Notes, fmt.Sprintf("The pause still holds, for %d of the jobs.", paused))
	}
	if r.record.Counts.Ended() < r.record.Counts.Total() {
		r.record.State, r.record.EndedAt, r.record.Settled, r.record.Failing = workflow.RunRunning, 0, false, false
	}
	r.record.Cancelled, r.waitingSince = false, r.core.now
}
