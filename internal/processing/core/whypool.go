package core

import (
	"cmp"
	"fmt"
	"slices"

	"sluice/internal/workflow"
)

type shortage uint8

const (
	enough shortage = iota
	fewCores
	littleMemory
	fewGPUs
)

// lacks says what a pool's workers are all short of for a job's next attempt.
func (r *Run) lacks(j workflow.JobIndex, p *pool) shortage {
	want, nearest := r.nextResources(j), fewCores
	for _, w := range p.workers {
		switch free := w.free(); {
		case !w.attached || w.leaving || free.Cores < want.Cores:
		case want.Memory > max(0, free.Memory):
			nearest = littleMemory
		case want.GPUs > max(0, free.GPUs):
			nearest = fewGPUs
		default:
			return enough
		}
	}
	return nearest
}

func (r *Run) whyNotPlaced(j workflow.JobIndex, p *pool) string {
	want := r.nextResources(j)
	var used, all workflow.Amount
	for _, w := range p.workers {
		if w.attached && !w.leaving {
			used, all = used.Plus(1, w.used), all.Plus(1, w.capacity)
		}
	}
	where := "in its pilots"
	switch {
	case p.local() && !r.core.local.attached:
		return "waits because " + cmp.Or(r.outage(), "the local worker is starting")
	case r.exceedsOwnSize(want.Amount()):
		return fmt.Sprintf("waits for cores: it needs %d, and the run has %d of its %d in use", want.Cores, r.cores, r.machine().Cores)
	case p.local():
		where = "on site local"
	case !slices.ContainsFunc(p.workers, func(w *worker) bool {
		return w.attached && !w.leaving && w.capacity.Holds(want.Amount()) && r.core.now.Add(r.stay(j)) <= w.until
	}):
		return "waits for a pilot" + p.describeComing()
	}
	switch r.lacks(j, p) {
	case fewCores:
		return fmt.Sprintf("waits for cores %s: it needs %d, and %d of %d are in use", where, want.Cores, min(used.Cores, all.Cores), all.Cores)
	case littleMemory:
		return fmt.Sprintf("waits for memory %s: it needs %s, and %s of %s are taken", where, want.Memory, min(used.Memory, all.Memory), all.Memory)
	case fewGPUs:
		return fmt.Sprintf("waits for GPUs %s: it needs %d, and %d of %d are in use", where, want.GPUs, min(used.GPUs, all.GPUs), all.GPUs)
	case enough:
	}
	if first := p.blocked; first.lane != nil && (first.run != r || first.job != j) {
		return fmt.Sprintf("waits behind job %s of run %s, which comes first and does not fit yet", first.run.w.Jobs[first.job].ID, first.run.record.ID)
	}
	if p.local() {
		return "is about to start"
	}
	return "waits for room in a pilot that will last long enough"
}

// describeComing tells of the pilot that is nearest to taking jobs.
func (p *pool) describeComing() string {
	for _, pilot := range p.pilots {
		switch state := pilot.job().State; {
		case !pilot.live() || slices.ContainsFunc(pilot.workers, func(w *worker) bool { return w.attached }):
		case state == workflow.Running:
			return fmt.Sprintf(": batch job %s has started, and its worker is not in touch", pilot.job().Last().Handle)
		case state == workflow.Queued && pilot.job().Last().Handle.BatchID != "":
			return ": " + pilot.run.why(pilot.index)
		default:
			return ", which " + pilot.run.why(pilot.index)
		}
	}
	if p.snag != "" {
		return ", but " + p.snag
	}
	return ", which is about to be asked for"
}

func (w *worker) why(state workflow.JobState) string {
	switch {
	case w.pilot == nil && state == workflow.Queued:
		return "is being started by the local worker"
	case w.pilot == nil:
		return ""
	case w.absence != "":
		return "was in a pilot that has ended, and " + w.absence
	case !w.attached:
		return fmt.Sprintf("is in pilot %s, whose worker is out of reach; it runs nowhere else until that allocation is over", w.pilot.job().Last().Handle)
	case state == workflow.Queued:
		return "is being started in pilot " + w.seat.BatchID
	}
	return ""
}
