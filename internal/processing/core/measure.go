package core

import (
	"cmp"

	"sluice/internal/workflow"
)

// Measures are what a Core has counted since it was made. None of it is saved, and
// pilots count as neither runs nor jobs.
type Measures struct {
	RunsEnded [workflow.RunCancelled + 1]uint64
	Attempts  [workflow.Overdue + 1]uint64 // by their final cause

	ReadyWait, Dispatch         Routes
	DirectQueued, PilotsQueued  workflow.Histogram
	PilotsAllocated, PilotsUsed float64 // core-seconds
}

// Routes has a histogram for each way to run a job.
type Routes struct{ Local, Direct, Packed workflow.Histogram }

func (r *Routes) of(a *workflow.Attempt) *workflow.Histogram {
	switch {
	case a.Handle != nil:
		return &r.Direct
	case a.Seat != nil:
		return &r.Packed
	}
	return &r.Local
}

// Measures returns them as they are now.
func (c *Core) Measures() Measures {
	for _, s := range c.sites {
		for _, p := range s.pools {
			for _, pilot := range p.pilots {
				pilot.meter()
			}
		}
	}
	return c.measures
}

// measureReadiness follows a job into and out of being ready.
func (r *Run) measureReadiness(j workflow.JobIndex, old workflow.JobState) {
	switch job := &r.jobs[j]; {
	case job.State == workflow.Ready:
		r.readyAt[j] = r.core.now
	case old == workflow.Ready:
		if job.State == workflow.Queued && !r.record.Pilots {
			r.core.measures.ReadyWait.of(job.Last()).Add(r.core.now.Sub(cmp.Or(r.readyAt[j], r.plannedAt)))
		}
		r.readyAt[j] = 0
	}
}

func (w *watch) measureReceipt(receipt workflow.Receipt) {
	if w != nil && receipt.Answer == workflow.Accepted && !w.run.record.Pilots {
		c := w.run.core
		c.measures.Dispatch.Direct.Add(c.now.Sub(w.attempt().QueuedAt))
	}
}

// measureStart takes a report on an attempt before the attempt does.
func (r *Run) measureStart(a *workflow.Attempt, report workflow.Report) {
	switch m, took := &r.core.measures, report.StartedAt.Sub(a.QueuedAt); {
	case a.StartedAt != 0 || report.StartedAt == 0:
	case r.record.Pilots:
		m.PilotsQueued.Add(took)
	case a.Handle != nil:
		m.DirectQueued.Add(took)
	default:
		m.Dispatch.of(a).Add(took)
	}
}

func (r *Run) measureOutcome(a *workflow.Attempt) {
	// The cause may come from a worker of a later version.
	if counts := &r.core.measures.Attempts; !a.Provisional && !r.record.Pilots && int(a.Outcome.Cause) < len(counts) {
		counts[a.Outcome.Cause]++
	}
}

func (r *Run) measureEnd() {
	if !r.record.Pilots {
		r.core.measures.RunsEnded[r.record.State]++
	}
}

// meter adds what is new of a pilot's core-seconds. A late report of an end can lower
// them, and then they are left to catch up.
func (p *pilot) meter() {
	if !p.seen || p.released {
		return
	}
	m := &p.run.core.measures
	allocated, used := p.spent()
	m.PilotsAllocated += max(0, allocated-p.metered.allocated)
	m.PilotsUsed += max(0, used-p.metered.used)
	p.metered.allocated, p.metered.used = max(allocated, p.metered.allocated), max(used, p.metered.used)
}
