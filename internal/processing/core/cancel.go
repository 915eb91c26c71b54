package core

import (
	"maps"
	"slices"

	"sluice/internal/workflow"
)

// Cancel stops the given jobs and skips what depends on them; with none given it
// stops the whole run. It returns how many jobs it cancelled or began to stop.
func (c *Core) Cancel(id workflow.RunID, jobs []workflow.JobIndex) int {
	r := c.runs[id]
	if r == nil || r.record.Counts.Ended() == r.record.Counts.Total() {
		return 0
	}
	if len(jobs) == 0 {
		r.record.Cancelled = true
		r.touchRecord()
		for j := range r.eachJob {
			jobs = append(jobs, j)
		}
	}
	var stopped []workflow.JobIndex
	for _, j := range jobs {
		if r.stop(j, workflow.Cancelled) {
			stopped = append(stopped, j)
		}
	}
	for _, j := range stopped {
		r.skipDescendants(j)
	}
	return len(stopped)
}

// stop ends a job in the given state, as soon as its site has let go of it. It
// reports false if the job is already over or being stopped.
func (r *Run) stop(j workflow.JobIndex, as workflow.JobState) bool {
	job := &r.jobs[j]
	switch {
	case job.State.Ended() || job.StopAs.Ended():
		return false
	case !job.State.Active():
		r.setState(j, as)
		return true
	case job.Last().Handle != nil:
		r.site.batch.toStop[r.lastKey(j)] = true
	default:
		r.core.actions.Kill = append(r.core.actions.Kill, Kill{r.core.workerOf(job.Last()).id, r.lastKey(j)})
	}
	job.StopAs = as
	r.touch(j)
	return true
}

// skipDescendants stops all that follows a job which did not succeed. After a
// late verdict, some of that may be running or even over.
func (r *Run) skipDescendants(blame workflow.JobIndex) {
	for stack := []workflow.Node{workflow.JobNode(blame)}; len(stack) > 0; {
		n := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		for _, d := range r.graph.Dependants(n) {
			if slot := r.graph.Slot(d); !r.doomed[slot] {
				r.doomed[slot] = true
				stack = append(stack, d)
				if !d.IsJoin() && r.stop(d.Job(), workflow.Skipped) {
					r.jobs[d.Job()].Blame = blame
				}
			}
		}
	}
}

// A Stop asks a batch system to cancel jobs.
type Stop struct {
	Site workflow.SiteKey
	// Jobs has one handle, with Array false, for an array that is to go whole.
	Jobs []workflow.Handle

	keys []workflow.AttemptKey
}

// stopBatchJobs cancels, in one action, all that are to be stopped and have a sure
// id. The others are looked for by token, and come back here when they are found.
func (c *Core) stopBatchJobs(s *site) {
	b := s.batch
	if len(b.toStop) == 0 {
		return
	}
	stop := Stop{Site: s.config.Key}
	whole := map[string]bool{}
	for _, key := range slices.SortedFunc(maps.Keys(b.toStop), workflow.AttemptKey.Compare) {
		w := b.watches[key]
		if w == nil || !w.open() || w.attempt().Handle.BatchID == "" {
			continue
		}
		if w.stale {
			b.notBefore = min(b.notBefore, c.now)
			continue
		}
		stop.keys = append(stop.keys, key)
		switch handle := *w.attempt().Handle; {
		case !w.run.record.Cancelled:
			stop.Jobs = append(stop.Jobs, handle)
		case !whole[handle.BatchID]:
			whole[handle.BatchID] = true
			stop.Jobs = append(stop.Jobs, handle.Whole())
		}
	}
	clear(b.toStop)
	if len(stop.keys) > 0 {
		c.actions.Stop = append(c.actions.Stop, stop)
	}
}

// Stopped says that the batch system took a Stop. Jobs that had not started are
// over; the others end when their wrapper or a listing says so. A Stop that
// failed needs no event: each listing repeats it for the jobs that still live.
func (c *Core) Stopped(stop Stop) {
	for _, key := range stop.keys {
		if w := c.site(stop.Site).batch.watches[key]; w != nil && w.open() && w.job().State == workflow.Queued {
			w.run.finish(key.Job, c.now, workflow.Outcome{Cause: workflow.Cancellation})
		}
	}
}
