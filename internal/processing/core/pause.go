package core

import "sluice/internal/workflow"

// Pause keeps jobs from starting and, with Now, freezes those that have.
type Pause struct{ Now bool }

func (p Pause) describe() (workflow.EventKind, string) {
	return workflow.Pause, map[bool]string{true: "--now"}[p.Now]
}

func (p Pause) carryOut(r *Run, chosen Choice, effect *Effect) {
	if r.record.State.Ended() || r.record.Cancelled {
		effect.Notes = append(effect.Notes, "The run is over, or being cancelled.")
		return
	}
	restraint := workflow.Held
	if p.Now {
		restraint = workflow.Frozen
	}
	effect.Changed = chosen == nil && !r.record.Paused
	r.record.Paused, r.record.Held = r.record.Paused || chosen == nil, true
	running, direct := false, false
	for j := range chosen.orAll(r) {
		r.restrain(j, max(r.marks[j].Restraint, restraint), effect)
		if job := &r.jobs[j]; job.State == workflow.Running {
			running, direct = true, direct || job.Last().Handle != nil
		}
	}
	r.reconsider()
	switch {
	case !running && !p.Now:
	case !p.Now:
		effect.Notes = append(effect.Notes, "Jobs that are running carry on, unless you add --now.")
	case r.site.batch != nil:
		effect.Notes = append(effect.Notes, "The allocation's clock runs on while a job is frozen: it is charged, and it ends at its time limit.")
		if direct {
			effect.Notes = append(effect.Notes, "In a direct job, the signal may miss a process that has a group of its own, as under timeout or setsid.")
		}
	default:
		effect.Notes = append(effect.Notes, "Frozen jobs keep their cores and memory. Their walltime stands still on site local; on a cluster, the allocation's clock runs on.")
	}
}

// Resume undoes Pause, and lifts holds that the user put on batch jobs by hand.
type Resume struct{}

func (Resume) describe() (workflow.EventKind, string) { return workflow.Resume, "" }

func (Resume) carryOut(r *Run, chosen Choice, effect *Effect) {
	byHand := !r.record.Held
	for j := range chosen.orAll(r) {
		if byHand && r.jobs[j].State == workflow.Queued && r.watchOf(j) != nil && r.watchOf(j).held == yes {
			r.record.Held = true
			effect.add(r, j)
		}
		r.restrain(j, workflow.Unpaused, effect)
	}
	if r.record.Paused && (chosen == nil || effect.Changed) {
		r.record.Paused, effect.Changed = false, true
	}
	if effect.Changed {
		r.waitingSince = r.core.now // a pause earns no priority
		r.reconsider()
	}
}

func (r *Run) restrain(j workflow.JobIndex, restraint workflow.Restraint, effect *Effect) {
	job, old, was := &r.jobs[j], r.marks[j].Restraint, r.paused(j)
	if restraint == old {
		return
	}
	r.tally(j, -1)
	r.mark(j).Restraint = restraint
	r.tally(j, +1)
	if effect.Changed = true; r.paused(j) != was {
		effect.add(r, j)
		r.feed.add(j)
	}
	if job.State.Active() && job.Last().Handle == nil && max(old, restraint) == workflow.Frozen {
		r.tellWorkerOfFreeze(j)
	}
}

// A Freeze is an order to a worker.
type Freeze struct {
	Worker workflow.WorkerID
	Key    workflow.AttemptKey
	Frozen bool
}

func (r *Run) tellWorkerOfFreeze(j workflow.JobIndex) {
	freeze := Freeze{r.core.workerOf(r.jobs[j].Last()).id, r.lastKey(j), r.marks[j].Restraint == workflow.Frozen}
	if a := r.jobs[j].Last(); freeze.Frozen && !a.Frozen {
		a.Frozen = true
		r.touch(j)
	}
	r.core.actions.Freeze = append(r.core.actions.Freeze, freeze)
}

// paused reports whether a job is shown as paused. Underneath, it keeps its state.
func (r *Run) paused(j workflow.JobIndex) bool {
	job, restraint := &r.jobs[j], r.marks[j].Restraint
	return restraint != workflow.Unpaused && !job.State.Ended() && !job.Stopping() &&
		(restraint == workflow.Frozen || job.State != workflow.Running)
}

// unpaused counts the jobs that are in a state, and shown so.
func (r *Run) unpaused(state workflow.JobState) int32 {
	return r.record.Counts[state] - r.tallies.paused[state]
}
