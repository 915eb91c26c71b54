package core

import (
	"fmt"

	"sluice/internal/processing/graph"
	"sluice/internal/workflow"
)

// Cancel stops the chosen jobs and skips what depends on them, or else stops the run.
type Cancel struct{}

func (Cancel) describe() (workflow.EventKind, string) { return workflow.Cancel, "" }

func (Cancel) carryOut(r *Run, chosen Choice, effect *Effect) {
	if r.record.Counts.Ended() == r.record.Counts.Total() {
		return
	}
	if chosen == nil && !r.record.Cancelled {
		r.record.Cancelled, r.record.Paused, effect.Changed = true, false, true
	}
	var stopped []workflow.JobIndex
	dirty := len(r.dirty)
	for j := range chosen.orAll(r) {
		if r.mark(j).Cancelled = true; r.stop(j, workflow.Cancelled) {
			effect.add(r, j)
			stopped = append(stopped, j)
		}
		if chosen == nil {
			r.mark(j).Restraint = workflow.Unpaused // for a rerun; no job is left to be paused
		}
	}
	r.dirty = r.dirty[:dirty] // the marks say as much
	skipped := r.record.Counts[workflow.Skipped]
	for i := 0; chosen != nil && i < len(stopped); i++ {
		r.skipDescendants(stopped[i])
	}
	if more := r.record.Counts[workflow.Skipped] - skipped; more > 0 {
		effect.Notes = append(effect.Notes, fmt.Sprintf("What depends on that is skipped: %d more.", more))
	}
}

// stop ends a job in the given state, as soon as its site has let go of it. It
// reports false if the job is already over, or being stopped for good.
func (r *Run) stop(j workflow.JobIndex, as workflow.JobState) bool {
	job := &r.jobs[j]
	switch {
	case job.Fate().Ended():
		return false
	case !job.State.Active():
		r.setState(j, as)
		return true
	}
	r.tally(j, -1)
	r.recast(j, as)
	r.tally(j, +1)
	return true
}

// kill has a job's site stop its attempt, unless that has been asked.
func (r *Run) kill(j workflow.JobIndex) {
	switch job := &r.jobs[j]; {
	case job.StopAs.Ended():
	case job.Last().Handle != nil:
		r.site.batch.toStop = append(r.site.batch.toStop, r.lastKey(j))
	default:
		r.core.actions.Kill = append(r.core.actions.Kill, Kill{r.core.workerOf(job.Last()).id, r.lastKey(j)})
	}
}

// stopped does what a job's attempt was stopped for.
func (r *Run) stopped(j workflow.JobIndex) {
	job := &r.jobs[j]
	if !job.Again {
		r.end(j, job.StopAs)
		return
	}
	r.tally(j, -1)
	if job.StopAs != workflow.Failed { // that is a retry
		job.Before = int32(len(job.Attempts))
	}
	job.StopAs, job.Again = workflow.Waiting, false
	r.tally(j, +1)
	r.setState(j, r.enqueue(j))
}

// skipDescendants stops all that follows a job which did not succeed. After a
// late verdict, some of that may be running or even over.
func (r *Run) skipDescendants(blame workflow.JobIndex) {
	descend(r.graph, blame, r.doomed, func(j workflow.JobIndex) {
		if r.stop(j, workflow.Skipped) {
			r.jobs[j].Blame = blame
		}
		r.conditions.note(j)
	})
}

// descend visits the jobs that follow one, but for those that seen has, by slot.
func descend(g *graph.Graph, from workflow.JobIndex, seen []bool, visit func(workflow.JobIndex)) {
	for stack := []workflow.Node{workflow.JobNode(from)}; len(stack) > 0; {
		n := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		for _, d := range g.Dependants(n) {
			if slot := g.Slot(d); !seen[slot] {
				seen[slot], stack = true, append(stack, d)
				if !d.IsJoin() {
					visit(d.Job())
				}
			}
		}
	}
}
