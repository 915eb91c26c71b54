package core

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"sluice/internal/workflow"
)

// localPatience stands in for the poll interval, which the local site does not have.
const localPatience = 5 * time.Second

// blocked says why a queued attempt will not start unless somebody acts, if that is so.
func (w *watch) blocked() string {
	switch {
	case !w.queued() || w.stopping() || w.run.paused(w.key.Job):
	case w.refusal != "" && w.refused.change == workflow.Release && w.backoff >= maxSiteBackoff:
		return "could not be released: " + w.refusal
	case w.stuck && (w.held != yes || !w.run.record.Held):
		return "cannot start: " + w.reason
	}
	return ""
}

// obstacle says why no job of the run can go on, and whether that could pass by
// itself. It is empty while any job runs, or waits in the ordinary way.
func (r *Run) obstacle() (cause string, passing bool) {
	if r.record.State.Ended() || r.record.Paused || r.unpaused(workflow.Running) > 0 || r.idle() {
		return "", false
	}
	if outage := r.outage(); outage != "" {
		return outage, true
	}
	if vigil := r.vigil(); vigil != "" {
		return vigil, true
	}
	example := workflow.JobIndex(len(r.jobs))
	for j := range r.active {
		switch w := r.watchOf(j); {
		case r.paused(j), w != nil && w.attempt().Handle.BatchID == "":
		case w == nil || w.blocked() == "":
			return "", false
		default:
			example = min(example, j)
		}
	}
	if refusal := r.refusal(); refusal != "" {
		return refusal, true
	}
	if int(example) < len(r.jobs) {
		cause = fmt.Sprintf("job %s (batch job %s) %s", r.w.Jobs[example].ID, r.jobs[example].Last().Handle, r.watchOf(example).blocked())
	}
	for _, l := range r.pooled {
		if _, waits := r.ready.best(l); waits && r.room() > 0 {
			if cause = l.pool.blockedPilots(); cause == "" {
				return "", false
			}
		}
	}
	if _, waits := r.ready.best(r.direct); cause == "" || waits && r.room() > 0 && r.site.waitingForRoom() == 0 || r.retrying() {
		return "", false
	}
	return cause, false
}

func (r *Run) retrying() bool {
	return slices.ContainsFunc(r.delayed.items, func(d delay) bool { return r.jobs[d.job].State == workflow.Waiting && !r.paused(d.job) })
}

func (p *pool) blockedPilots() (cause string) {
	for _, pilot := range p.pilots {
		switch {
		case !pilot.live():
		case pilot.job().State == workflow.Queued && pilot.run.watchOf(pilot.index).blocked() != "":
			cause = fmt.Sprintf("its pilot (batch job %s) %s", pilot.job().Last().Handle, pilot.run.watchOf(pilot.index).blocked())
		case pilot.job().State == workflow.Running || pilot.job().State == workflow.Queued && pilot.run.watchOf(pilot.index).listedAt != 0:
			return ""
		}
	}
	return cause
}

// stallDue is when a fault that may pass has lasted long enough to be called a stall.
func (r *Run) stallDue() workflow.Instant {
	if r.blockedSince == 0 {
		return 0
	}
	if r.outage() == "" && r.vigil() != "" {
		return r.blockedSince.Add(r.stallAfter())
	}
	return r.blockedSince.Add(2 * cmp.Or(r.site.config.PollInterval, localPatience))
}

func (r *Run) checkStall() {
	if r.record.Stall != "" && r.site.batch != nil && !r.listed && !r.heard {
		return // to see that every job is stuck is to look at them all
	}
	r.heard = false
	cause, passing := r.obstacle()
	if passing && r.progressed { // short jobs can end without ever being seen to run
		cause = ""
	}
	if r.progressed = false; cause == "" {
		r.blockedSince = 0
	} else if r.blockedSince == 0 {
		r.blockedSince = r.core.now
	}
	// After a restart, only a listing can say that the stall is over.
	unknown := r.site.batch != nil && r.site.batch.polledAt == 0 && r.unpaused(workflow.Running) == 0 && r.unpaused(workflow.Queued) > 0
	switch was := r.record.Stall; {
	case r.record.Pilots, cause == was, cause == "" && unknown, was == "" && passing && r.core.now < r.stallDue():
		return
	case was == "":
		r.note(workflow.Event{Kind: workflow.Stall, Detail: cause})
	case cause == "" && !r.record.Cancelled && r.Phase() == workflow.RunStalled:
		r.note(workflow.Event{Kind: workflow.Recovery})
	}
	r.record.Stall = cause
	r.touchRecord()
}
