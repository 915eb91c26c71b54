package core

import (
	"fmt"

	"sluice/internal/workflow"
)

func (r *Run) whyPaused(j workflow.JobIndex) string {
	job := &r.jobs[j]
	switch {
	case job.State == workflow.Waiting && r.unmet[j] > 0:
		return "is paused, and also " + r.whyWaiting(j)
	case job.State.Pending() && r.record.InDoubt:
		return "is paused, and may have run since the backup that it was restored from"
	case job.State.Pending() && r.lastTry(j) != nil:
		return "is paused, after " + r.describeEnd(j)
	case job.State.Pending() && r.gated(j):
		return "is paused, and its condition is not tested meanwhile"
	case job.State.Pending():
		return "is paused"
	case r.watchOf(j) != nil:
		return r.watchOf(j).whyPaused()
	}
	switch w := r.core.workerOf(job.Last()); {
	case !w.attached:
		return "is paused, but its worker is out of reach and may not know"
	case job.State == workflow.Queued:
		return "is paused, and its worker is giving it back"
	case w.pilot != nil:
		return "is paused, with its processes frozen; the clock of pilot " + w.seat.BatchID + " runs on"
	}
	return "is paused, with its processes frozen"
}

func (w *watch) whyPaused() string {
	name := "batch job " + w.attempt().Handle.String()
	switch {
	case w.attempt().Handle.BatchID == "" || w.absentSince != 0 || w.attempt().KilledWith != 0:
		return "is paused, and " + w.why()
	case w.refusal != "":
		return "is paused, but " + w.whyRefused()
	case w.queued() && w.held == yes:
		return "is paused, and " + name + " is held"
	case w.queued():
		return "is paused, and " + name + " is about to be held"
	case w.frozen == yes:
		return "is paused, with its processes frozen; the clock of " + name + " runs on"
	}
	return "is paused, and " + name + " is about to be frozen"
}

func (w *watch) whyRefused() string {
	return fmt.Sprintf("the last try to %s batch job %s failed, and is repeated: %s", w.refused.change, w.attempt().Handle, w.refusal)
}

func (w *watch) whyNotStopped() string {
	return fmt.Sprintf("the last try to cancel batch job %s failed, and is repeated: %s", w.attempt().Handle, w.stopErr)
}
