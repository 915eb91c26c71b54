package core

import (
	"maps"
	"slices"
	"time"

	"sluice/internal/workflow"
)

// deadline is when a job must be over; zero if it need not.
func (r *Run) deadline(j workflow.JobIndex) workflow.Instant {
	if r.jobs[j].Excused {
		return 0
	}
	return r.w.TemplateOf(j).Deadline.From(r.record.SubmittedAt)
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
func (r *Run) afterCut(j workflow.JobIndex, outcome workflow.Outcome) workflow.Outcome {
	job := &r.jobs[j]
	if outcome.Cause != workflow.Success {
		return workflow.Outcome{Cause: job.Last().CutFor}
	}
	if job.StopAs == workflow.Failed {
		r.tally(j, -1)
		job.StopAs, job.Again, job.Late = workflow.Waiting, false, false
		r.tally(j, +1)
	}
	return outcome
}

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
	end := r.core.now.Add(grace)
	c.graceEnds[j] = end
	c.place(j, nil)
	r.alarms.set(end, func() {
		if c.graceEnds[j] == end {
			c.place(j, c.gates[key])
		}
	})
}
