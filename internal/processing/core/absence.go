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
	case w.forsaken():
		r.finish(j, r.core.now, workflow.Outcome{Cause: workflow.Cancellation})
	case w.recalled != no && w.queued() && !r.blind:
		w.giveUp()
	case w.removed && w.queued() && w.absentSince < poll.at && !overdue:
		w.probe(false)
	case ask:
		r.site.batch.departed = append(r.site.batch.departed, *handle)
	case !w.open():
		w.review(workflow.Outcome{Cause: workflow.Success})
	case w.attempt().KilledWith != 0:
		w.finishKilled()
	case w.attempt().InDoubt && handle.BatchID != "" && !overdue && !r.blind:
		w.probeEnd()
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

// A Probe asks whether an attempt has been claimed or, ForEnd, whether its exit record is waiting.
type Probe struct {
	Folder string
	Key    workflow.AttemptKey
	ForEnd bool

	watch     *watch
	completed bool // as the batch system has it
}

func (w *watch) probe(completed bool) {
	w.run.core.actions.Probe = append(w.run.core.actions.Probe, Probe{w.run.record.Folder, w.key, false, w, completed})
}

// probeEnd spares a restored attempt the wait for a record that an earlier engine may have taken.
func (w *watch) probeEnd() {
	w.run.core.actions.Probe = append(w.run.core.actions.Probe, Probe{Folder: w.run.record.Folder, Key: w.key, ForEnd: true, watch: w})
}

// Unrecorded says that a probed attempt, whose batch job is over, has no exit record to come.
func (c *Core) Unrecorded(probe Probe) {
	if w := probe.watch; w.run.site.batch.watches[w.key] == w && w.open() && w.attempt().KilledWith == 0 {
		w.run.finish(w.key.Job, c.now, unknownEnd)
	}
}

// Unclaimed says that a probed attempt never started, so it has no exit record to wait for.
func (c *Core) Unclaimed(probe Probe) {
	switch w := probe.watch; {
	case w.run.site.batch.watches[w.key] != w || !w.unclaimed():
	case probe.completed || w.run.marks[w.key.Job].Restraint != workflow.Unpaused:
		w.declined()
	case w.removed:
		w.run.finish(w.key.Job, c.now, workflow.Outcome{Cause: workflow.Cancellation})
	}
}

// unclaimed holds until a wrapper's record says otherwise, even if a listing has it running.
func (w *watch) unclaimed() bool { return w.open() && w.attempt().StartedAt == 0 }

// declined withdraws an attempt whose wrapper has left without the claim.
func (w *watch) declined() {
	if w.run.marks[w.key.Job].Restraint != workflow.Unpaused || w.stopping() {
		w.setBack("")
	} else {
		w.setBack("its script left without starting it, as it does during a pause")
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
