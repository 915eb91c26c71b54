package core

import (
	"slices"

	"sluice/internal/workflow"
)

// An Order steers a run. Giving one twice changes nothing the second time.
type Order interface {
	// describe gives its line in the history.
	describe() (kind workflow.EventKind, detail string)
	carryOut(r *Run, chosen Choice, effect *Effect)
}

// KindOf is how an order shows in the history.
func KindOf(order Order) workflow.EventKind {
	kind, _ := order.describe()
	return kind
}

// A Choice is the jobs that an order's patterns match, in order; nil if it has none.
type Choice []workflow.JobIndex

// orAll yields the chosen jobs, or all of the run's.
func (c Choice) orAll(r *Run) func(yield func(workflow.JobIndex) bool) {
	return func(yield func(workflow.JobIndex) bool) {
		for j := 0; c == nil && j < len(r.jobs) && yield(workflow.JobIndex(j)); {
			j++
		}
		for i := 0; i < len(c) && yield(c[i]); {
			i++
		}
	}
}

// An Effect is what an order did.
type Effect struct {
	Changed bool
	Jobs    int
	First   []string // the ids of some of the jobs
	Notes   []string
}

func (e *Effect) add(r *Run, j workflow.JobIndex) {
	const most = 100
	if e.Changed, e.Jobs = true, e.Jobs+1; e.Jobs <= most {
		e.First = append(e.First, r.w.Jobs[j].ID)
	}
}

// Steer carries out an order, and completes the event that says who gave it. Nothing
// starts until the next save, so that no crash can undo what a job was started on.
func (r *Run) Steer(order Order, chosen Choice, event workflow.Event) (effect Effect) {
	order.carryOut(r, chosen, &effect)
	r.record.InDoubt = r.record.InDoubt && r.record.Paused
	event.Kind, event.Detail = order.describe()
	event.Jobs, event.Changed = effect.Jobs, effect.Changed
	r.note(event)
	r.core.ordered = true
	return effect
}

// note adds to the run's history.
func (r *Run) note(event workflow.Event) {
	if !r.record.Pilots {
		event.At, event.Run = r.core.now, r.record.ID
		r.events = append(r.events, event)
		r.touchRecord()
	}
}

// mark returns a job's mark, to be changed.
func (r *Run) mark(j workflow.JobIndex) *workflow.Mark {
	r.remarked = true
	return &r.marks[j]
}

// reconsider lets a change of marks or limits reach the jobs that are ready, or
// that a site has and has not started.
func (r *Run) reconsider() {
	r.ready.refill()
	r.conditions.noteAll()
	r.site.readjust()
	r.emptyLines()
}

// emptyLines has the run's workers give back the jobs that they have not started.
func (r *Run) emptyLines() {
	for _, l := range r.pooled {
		l.pool.changed = true
		for _, w := range l.pool.workers {
			if len(w.jobs) > 0 && !slices.Contains(r.core.actions.GiveBack, w.id) {
				r.core.actions.GiveBack = append(r.core.actions.GiveBack, w.id)
			}
		}
	}
}
