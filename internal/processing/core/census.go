package core

import (
	"slices"

	"sluice/internal/workflow"
)

// A Wait is the kind of thing that a job waits for.
type Wait uint8

// The waits.
const (
	ForDependencies Wait = iota // or for the delay before another try
	ForLimit
	ForResources
	ForPilot
	ForSubmission
	ForQueue
	ForResumption
	ForRepair
)

// A Census counts the runs that have not ended, their jobs, and pilots.
type Census struct {
	Runs  [workflow.RunStalled + 1]int
	Jobs  [workflow.Paused + 1]int
	Waits [ForRepair + 1]int

	QueuedPilots, RunningPilots int
	BusyCores, IdleCores        int // in pilots
}

// Census takes a glance at each run and worker, and none at their jobs.
func (c *Core) Census() (census Census) {
	for _, r := range c.runs {
		switch {
		case r.record.Pilots:
			census.QueuedPilots += int(r.record.Counts[workflow.Queued])
			census.RunningPilots += int(r.record.Counts[workflow.Running])
		case !r.record.State.Ended():
			census.add(r)
		}
	}
	for _, w := range c.workers {
		if w.pilot != nil && w.attached {
			idle := max(0, w.free().Cores) // jobs may have been sent ahead
			census.IdleCores += idle
			census.BusyCores += w.capacity.Cores - idle
		}
	}
	return census
}

func (c *Census) add(r *Run) {
	c.Runs[r.Phase()]++
	for state := range workflow.Paused {
		c.Jobs[state] += int(r.unpaused(state))
	}
	paused := int(r.tallies.paused.Total())
	c.Jobs[workflow.Paused] += paused
	c.Waits[ForResumption] += paused
	c.Waits[ForDependencies] += int(r.unpaused(workflow.Waiting))
	c.Waits[ForQueue] += int(r.unpaused(workflow.Queued))
	if ready := r.unpaused(workflow.Ready); ready > 0 {
		c.Waits[r.firstWait()] += int(ready)
	}
}

// firstWait is what the best of the run's ready jobs waits for.
func (r *Run) firstWait() Wait {
	var first candidate
	for _, l := range append([]*lane{r.direct}, r.pooled...) {
		if j, ok := r.ready.best(l); ok && (first.lane == nil || r.outranks(j, first.job)) {
			first = candidate{lane: l, job: j}
		}
	}
	if first.lane == nil { // all are parked with their groups
		return ForLimit
	}
	switch hindrance := r.hindrance(first.job); {
	case hindrance != NoHindrance && hindrance != LocalCores:
		return ForLimit
	case r.outage() != "":
		return ForRepair
	case first.pool == nil:
		return ForSubmission
	case first.pool.local(), slices.ContainsFunc(first.pool.workers, func(w *worker) bool { return w.attached && !w.leaving }):
		return ForResources
	}
	return ForPilot
}
