package core

import (
	"time"

	"sluice/internal/processing/place"
	"sluice/internal/workflow"
)

// A round trip to a worker, with its syncs, can cost more than a short job. So
// while jobs are short, a worker gets a few before there is room for them. It
// starts them in order as room appears, and returns those that wait long.
const (
	workAhead = 60 * time.Millisecond
	mostAhead = 256
	notShort  = 4 * workAhead
)

func (p *pool) timed(ran time.Duration) { p.recent = (3*p.recent + min(max(ran, 0), notShort)) / 4 }

// A lookout finds, during one pass, the jobs that may be sent ahead. Such a job
// must be the one that would go next whichever jobs succeed in the meantime.
type lookout struct {
	pool *pool
	last candidate // that was sent ahead
}

// worker returns the one with the shortest line for a job that does not fit.
func (o *lookout) worker(workers []*worker, next candidate, job place.Job) (best int, ok bool) {
	r := next.run
	// After a reboot nobody knows whether such a job had started.
	if o.pool.recent > workAhead || r.w.TemplateOf(next.job).Retry.NotRestartable {
		return 0, false
	}
	perCore := int(workAhead / max(o.pool.recent, time.Microsecond))
	for i, w := range workers {
		able := w.capacity.Holds(job.Needs) && r.core.now.Add(job.Stay) <= w.until
		if line := -w.free().Cores; able && line < min(mostAhead, perCore*w.capacity.Cores) && (!ok || line < -workers[best].free().Cores) {
			best, ok = i, true
		}
	}
	if ok = ok && o.certain(next); ok {
		o.last = next
	}
	return best, ok
}

func (o *lookout) certain(next candidate) bool {
	if last := o.last; last.lane == next.lane && next.run.ranks[last.job] == next.run.ranks[next.job] && next.run.w.Jobs[next.job].Group == workflow.NoGroup {
		return !next.run.mayRelease(last.job, next) // the rest were checked for last
	}
	for _, w := range o.pool.workers {
		for key, t := range w.jobs {
			if t.run.mayRelease(key.Job, next) {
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
	case len(r.links.Dependants(workflow.JobNode(j))) == 0:
		return false
	case mine.Priority != theirs.Priority || r != next.run:
		return mine.Priority > theirs.Priority
	}
	return mine.Path-r.predictedSeconds(j)+rounding >= theirs.Path
}
