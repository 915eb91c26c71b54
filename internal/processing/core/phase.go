package core

import (
	"cmp"
	"fmt"
	"strings"

	"sluice/internal/workflow"
)

// Phase is the run's state as users see it.
func (r *Run) Phase() workflow.RunState {
	switch {
	case r.record.State.Ended() || r.record.Cancelled:
		return r.record.State
	case r.record.Paused, r.tallies.paused.Total() > 0 && r.idle():
		return workflow.RunPaused
	case r.record.Stall != "":
		return workflow.RunStalled
	}
	return workflow.RunRunning
}

// idle reports whether every job that is left is paused, or waits for one that is, or for its place.
func (r *Run) idle() bool {
	crowdedOut := r.tallies.paused[workflow.Running] > 0 && (r.room() <= 0 || r.site.batch == nil && !r.core.ordered)
	return r.unpaused(workflow.Queued)+r.unpaused(workflow.Running) == 0 && (r.unpaused(workflow.Ready) == 0 || crowdedOut) && !r.retrying() && !r.conditions.awaitsOutside()
}

// Trouble says what holds up the run as a whole, if anything does.
func (r *Run) Trouble() string {
	if r.record.State.Ended() {
		return ""
	}
	if r.Phase() == workflow.RunStalled {
		return strings.TrimSuffix(r.record.Stall+". Also, "+r.disobedience(), ". Also, ")
	}
	return cmp.Or(r.outage(), r.disobedience(), r.refusal())
}

// disobedience is the failure of an order that has yet to reach the batch system.
func (r *Run) disobedience() string {
	switch w := r.unstopped; {
	case w != nil && w.stopErr != nil && r.site.batch.watches[w.key] == w && w.stopping():
		return w.whyNotStopped()
	case r.disobeyed != nil && r.disobeyed.refusal != "" && r.site.batch.watches[r.disobeyed.key] == r.disobeyed:
		return r.disobeyed.whyRefused()
	}
	return ""
}

// outage is what keeps the engine from following the run, or from starting its jobs.
func (r *Run) outage() string {
	s := r.site
	switch {
	case r.record.State.Ended():
	case r.core.saveErr != "":
		return "the engine cannot save its state and starts nothing new: " + r.core.saveErr
	case r.core.terms.Drained != "":
		return r.core.terms.Drained
	case s.batch == nil && r.core.local.absence != "":
		return "the local worker is not running: " + r.core.local.absence
	case s.batch == nil:
	case s.batch.pollErr != "":
		return fmt.Sprintf("site %s does not answer: %s", s.config.Key.Name, s.batch.pollErr)
	case s.batch.polling && r.core.now >= s.silentAt():
		return fmt.Sprintf("site %s has not answered a status query yet", s.config.Key.Name)
	case r.blind && len(r.active) > 0:
		return "its jobs' exit records cannot be read from " + r.record.Folder
	}
	return ""
}

func (r *Run) refusal() string {
	if b := r.site.batch; b != nil && b.backoff > 0 && (r.unpaused(workflow.Ready) > 0 || len(r.setbacks) > 0 || b.submitter == r) {
		return fmt.Sprintf("site %s is not taking jobs: %s", r.site.config.Key.Name, b.submitErr)
	}
	return ""
}
