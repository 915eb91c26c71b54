package core

import (
	"fmt"

	"sluice/internal/workflow"
)

// Prioritise sets the own priority of the chosen jobs, or else the run's.
type Prioritise struct{ To int32 }

func (p Prioritise) describe() (workflow.EventKind, string) {
	return workflow.Prioritise, fmt.Sprint("--to ", p.To)
}

func (p Prioritise) carryOut(r *Run, chosen Choice, effect *Effect) {
	if chosen == nil {
		effect.Changed, r.record.Overrides.Priority = r.record.Priority != p.To, &p.To
	}
	for _, j := range chosen {
		effect.Changed = effect.Changed || r.ownPriority(j) != p.To
		r.mark(j).Priority, r.mark(j).Reranked = p.To, true
	}
	if !effect.Changed {
		return
	}
	before := r.ranks
	r.rank()
	for j, job := range r.eachJob {
		if !job.State.Ended() && r.ranks[j].Priority != before[j].Priority {
			effect.add(r, j)
		}
	}
	r.record.Reranked = true
	r.reconsider()
}
