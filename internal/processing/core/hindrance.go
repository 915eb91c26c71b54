package core

import "sluice/internal/workflow"

// A Hindrance is something in a job's way that an order could remove.
type Hindrance uint8

// The hindrances. Their numbers are those of the API.
const (
	NoHindrance Hindrance = iota
	GroupLimit
	RunLimit
	SiteLimit
	LocalCores
	// OwnHold was put on a batch job by hand.
	OwnHold
	// TooLarge asks for more than its queue allows.
	TooLarge
	// StuckInQueue is stuck for some other reason.
	StuckInQueue
	// AdministratorsLimit is on the site's jobs, and only an administrator can raise it.
	AdministratorsLimit
)

func (r *Run) hindrance(j workflow.JobIndex) Hindrance {
	if r.stuck(j) {
		switch w := r.watchOf(j); {
		case w.held != no:
			return OwnHold
		case w.hopeless:
			return TooLarge
		}
		return StuckInQueue
	}
	if r.State(j) != workflow.Ready || r.core.terms.Drained != "" {
		return NoHindrance
	}
	switch s, pool := r.site, r.laneOf(j).pool; {
	case r.ready.fullGroup(j) != workflow.NoGroup:
		return GroupLimit
	case r.laneOf(j).room() <= 0:
		return RunLimit
	case pool == nil && s.room() < r.direct.jobs.len(), s.room() <= 0 && (pool == nil || pool.local()):
		if s.atCeiling() {
			return AdministratorsLimit
		}
		return SiteLimit
	case pool != nil && pool.local() && r.core.local.attached && (r.exceedsOwnSize(r.needs(j)) || r.lacks(j, pool) == fewCores):
		return LocalCores
	}
	return NoHindrance
}
