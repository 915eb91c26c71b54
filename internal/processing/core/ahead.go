package core

import (
	"time"

	"sluice/internal/workflow"
)

// A round trip to the worker, with its sync, can cost more than a short job. So
// while jobs are short, the worker gets a few before there is room for them. It
// starts them in order as room appears, and returns those that wait long.
const (
	workAhead = 25 * time.Millisecond
	mostAhead = 256
	notShort  = 4 * workAhead
)

func (s *site) timed(ran time.Duration) { s.recent = (3*s.recent + min(max(ran, 0), notShort)) / 4 }

// Returned takes back tasks that the local worker did not start.
func (c *Core) Returned(keys []workflow.AttemptKey) {
	for _, key := range keys {
		if r := c.runs[key.Run]; r != nil && key == r.lastKey(key.Job) && r.jobs[key.Job].State == workflow.Queued {
			r.withdraw(key.Job)
			c.local.recent = notShort
		}
	}
}

// mayGoAhead reports whether a job that does not fit may be sent all the same.
// It must be the job that would go next whichever jobs succeed in the meantime.
func (s *site) mayGoAhead(next candidate) bool {
	cores := next.run.Machine().Cores
	ahead := min(mostAhead, cores*int(workAhead/max(s.recent, time.Microsecond)))
	// After a reboot nobody knows whether such a job had started.
	if s.used.cores >= cores+ahead || s.recent > workAhead || next.run.w.TemplateOf(next.job).Retry.NotRestartable {
		return false
	}
	for _, r := range s.runs {
		for j := range r.active {
			if r.mayRelease(j, next) {
				return false
			}
		}
	}
	return true
}

// mayRelease reports whether a job's end might free one that comes before next.
func (r *Run) mayRelease(j workflow.JobIndex, next candidate) bool {
	const rounding = 1e-6
	mine, theirs := r.ranks[j], next.run.ranks[next.job]
	switch {
	case r.ready.holdsBack(j), r != next.run && r.room() <= 0:
		return true
	case len(r.graph.Dependants(workflow.JobNode(j))) == 0:
		return false
	case mine.Priority != theirs.Priority || r != next.run:
		return mine.Priority > theirs.Priority
	}
	return mine.Path-r.predictedSeconds(j)+rounding >= theirs.Path
}
