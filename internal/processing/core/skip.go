package core

import (
	"slices"

	"sluice/internal/workflow"
)

// Skip counts the chosen jobs, or else those that failed, as done. What follows one
// still waits for what that one would have waited for.
type Skip struct{}

func (Skip) describe() (workflow.EventKind, string) { return workflow.Skip, "" }

func (Skip) carryOut(r *Run, chosen Choice, effect *Effect) {
	for j := range chosen.orAll(r) {
		if (chosen != nil || r.jobs[j].State == workflow.Failed) && r.waive(j) {
			effect.add(r, j)
		}
	}
	if i := slices.IndexFunc(chosen, func(j workflow.JobIndex) bool { return r.jobs[j].Waived && r.gated(j) }); i >= 0 && effect.Changed {
		effect.Notes = append(effect.Notes, "The condition of "+r.w.Jobs[chosen[i]].ID+" no longer holds back what follows it.")
	}
	if effect.Changed {
		r.goOn(nil, effect)
	} else if chosen == nil {
		effect.Notes = append(effect.Notes, "No job has failed. Name the jobs to skip.")
	}
}

func (r *Run) waive(j workflow.JobIndex) bool {
	job := &r.jobs[j]
	if job.State == workflow.Succeeded || job.Waived {
		return false
	}
	r.recast(j, workflow.Skipped)
	job.Waived, job.Presumed = true, false
	return true
}
