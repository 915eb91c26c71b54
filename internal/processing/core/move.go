package core

import (
	"cmp"

	"sluice/internal/workflow"
)

// Move gives the chosen jobs a revision in which they have another queue.
type Move struct {
	Queue    string
	Revision Revision
}

func (m Move) describe() (workflow.EventKind, string) { return workflow.Move, "--to " + m.Queue }

func (m Move) carryOut(r *Run, _ Choice, effect *Effect) {
	if m.Revision.Spec == nil {
		return
	}
	r.adopt(m.Revision)
	r.replan()
	r.emptyLines()
	effect.Changed = true
	for _, j := range m.Revision.Changed {
		if state := r.jobs[j].State; state.Pending() || state == workflow.Queued {
			effect.add(r, j)
		}
	}
}

// Unfinished returns those of the chosen jobs, or of all, that may yet make an attempt.
func (r *Run) Unfinished(chosen Choice) (jobs Choice) {
	for j := range chosen.orAll(r) {
		if !r.jobs[j].State.Ended() {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

func (r *Run) queueOf(j workflow.JobIndex) string {
	return cmp.Or(r.w.TemplateOf(j).Queue, r.spec.Site.Queue)
}
