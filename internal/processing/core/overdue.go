package core

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"sluice/internal/workflow"
)

// deadline is when a job must be over; zero if it need not.
func (r *Run) deadline(j workflow.JobIndex) workflow.Instant {
	if at := r.w.TemplateOf(j).Deadline.From(r.record.SubmittedAt); at != r.jobs[j].Excused {
		return at
	}
	return 0
}

// excuse lifts a deadline that has passed.
func (r *Run) excuse(j workflow.JobIndex) {
	if at := r.deadline(j); at != 0 && at <= r.now() {
		r.jobs[j].Excused = at
		r.touch(j)
	}
}

func (r *Run) setDeadlines() {
	if !slices.ContainsFunc(r.w.Templates, func(t workflow.Template) bool { return t.Deadline != workflow.Moment{} }) {
		return
	}
	due := map[workflow.Instant][]workflow.JobIndex{}
	for j, job := range r.eachJob {
		if at := r.deadline(j); at != 0 && !job.State.Ended() {
			due[at] = append(due[at], j)
		}
	}
	for _, at := range slices.Sorted(maps.Keys(due)) {
		r.alarms.set(at, func() {
			for _, j := range due[at] {
				r.miss(j)
			}
		})
	}
}

// miss fails a job whose deadline has come, unless it is over.
func (r *Run) miss(j workflow.JobIndex) {
	switch job := &r.jobs[j]; {
	case job.Fate().Ended():
	case job.State.Active():
		job.Late = true
		r.cutShort(j, workflow.Overdue)
	default:
		job.Late = true
		r.end(j, workflow.Failed)
	}
}

// cutShort stops an attempt as a failure, unless it turns out to have succeeded first.
func (r *Run) cutShort(j workflow.JobIndex, cause workflow.Cause) {
	job := &r.jobs[j]
	if !job.Stopping() {
		job.Last().CutFor = cause
	}
	r.stop(j, workflow.Failed)
	job.Again = cause == workflow.Hung && r.retriesLeft(j)
	r.conditions.note(j)
}

// afterCut gives the true outcome of an attempt that was cut short. The engine may
// have been away, and the attempt long over, when that was decided.
func (r *Run) afterCut(j workflow.JobIndex, at workflow.Instant, outcome workflow.Outcome) workflow.Outcome {
	job := &r.jobs[j]
	if job.Late && at < r.deadline(j) && outcome.Cause == workflow.ExitCode && !outcome.Terminated() {
		job.Late = false // it had failed by itself
		return outcome
	} else if outcome.Cause != workflow.Success {
		return workflow.Outcome{Cause: job.Last().CutFor}
	}
	if job.StopAs == workflow.Failed {
		r.tally(j, -1)
		job.StopAs, job.Again, job.Late = workflow.Waiting, false, false
		r.tally(j, +1)
	}
	return outcome
}

// usualGrace is for a condition that asks for no age.
const usualGrace = time.Minute

// watchForHang tests a running job once it has had time to freshen any file whose age counts.
func (c *conditions) watchForHang(j workflow.JobIndex) {
	r := c.run
	if _, watched := c.graceEnds[j]; watched || r.core == nil {
		return
	}
	key, grace := gateKey{r.w.Jobs[j].Hung, true}, time.Duration(0)
	for _, leaf := range r.w.Leaves(key.root) {
		grace = max(grace, leaf.MinAge)
	}
	end := r.core.now.Add(cmp.Or(grace, usualGrace))
	c.graceEnds[j] = end
	c.place(j, nil)
	r.alarms.set(end, func() {
		if c.graceEnds[j] == end {
			c.place(j, c.gates[key])
		}
	})
}
