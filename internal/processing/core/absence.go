package core

import (
	"cmp"
	"time"

	"sluice/internal/workflow"
)

// absent deals with an attempt that a successful listing does not show.
func (w *watch) absent(poll Poll) {
	r, j, handle := w.run, w.key.Job, w.attempt().Handle
	w.absentSince, w.stale = cmp.Or(w.absentSince, r.core.now), true
	overdue := poll.at.Sub(w.absentSince) >= lostAfter
	ask := r.site.config.Offer.Accounting && handle.BatchID != "" && !w.accounted && !overdue
	switch {
	case handle.BatchID == "" && w.job().State == workflow.Queued && !w.job().Again: // a late copy must not pass for the rerun
		if !r.blind || w.stopping() {
			w.giveUp()
		}
	case w.stopping():
		r.finish(j, r.core.now, workflow.Outcome{Cause: workflow.Cancellation})
	case w.recalled != no && w.queued() && !r.blind:
		w.giveUp()
	case w.removed && w.queued() && w.absentSince < poll.at && !overdue:
		r.core.actions.Probe = append(r.core.actions.Probe, Probe{r.record.Folder, w.key})
	case ask:
		r.site.batch.departed = append(r.site.batch.departed, *handle)
	case !w.open():
		w.review(workflow.Outcome{Cause: workflow.Success})
	case w.attempt().KilledWith != 0:
		w.finishKilled()
	case !overdue || r.blind:
	case (w.removed || r.site.config.Offer.Forgetful) && w.queued():
		// Slurm keeps no record of an element that is cancelled while it waits.
		r.finish(j, r.core.now, workflow.Outcome{Cause: workflow.Cancellation})
	default:
		r.finish(j, r.core.now, workflow.Outcome{Cause: workflow.Lost, Detail: "it left the batch system without an exit record"})
	}
}

// giveUp withdraws an attempt that the batch system does not seem to have.
func (w *watch) giveUp() {
	w.job().MayBeQueued = true
	if w.recalled != no {
		w.reason = ""
	}
	w.setBack(w.reason)
}

// A Probe asks whether an attempt has been claimed.
type Probe struct {
	Folder string
	Key    workflow.AttemptKey
}

// Unclaimed says that a probed attempt never started, so it has no exit record to wait for.
func (c *Core) Unclaimed(key workflow.AttemptKey) {
	if r := c.runs[key.Run]; r != nil {
		if w := r.site.batch.watches[key]; w != nil && w.removed && w.queued() && r.paused(key.Job) {
			w.setBack("") // it may have declined
		} else if w != nil && w.removed && w.queued() {
			r.finish(key.Job, c.now, workflow.Outcome{Cause: workflow.Cancellation})
		}
	}
}

// finishKilled ends a killed attempt for which the batch system gives no cause.
func (w *watch) finishKilled() {
	const startUp = 10 * time.Second // the batch system's clock starts before the wrapper's
	a := w.attempt()
	outcome := workflow.Exited(int(a.KilledWith))
	if a.Resources.Walltime > 0 && a.EndedAt.Sub(a.StartedAt) >= max(a.Resources.Walltime, time.Minute)-startUp {
		outcome = workflow.Outcome{Cause: workflow.Timeout}
	}
	w.run.finish(w.key.Job, w.run.core.now, outcome)
}
