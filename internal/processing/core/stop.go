package core

import (
	"slices"

	"sluice/internal/workflow"
)

// A Stop asks a batch system to cancel jobs.
type Stop struct {
	Site workflow.SiteKey
	// Jobs has one handle, with Array false, for an array that is to go whole.
	Jobs []workflow.Handle

	watches []*watch
}

// stopBatchJobs cancels, in one action, all that are to be stopped and have a sure
// id. The others are looked for by token, and come back here when they are found.
func (c *Core) stopBatchJobs(s *site) {
	b := s.batch
	if len(b.toStop) == 0 || b.stopping {
		return
	}
	stop := Stop{Site: s.config.Key}
	whole := map[workflow.Handle]bool{}
	slices.SortFunc(b.toStop, workflow.AttemptKey.Compare)
	for _, key := range slices.Compact(b.toStop) {
		w := b.watches[key]
		if w == nil || !w.stopping() || w.attempt().Handle.BatchID == "" {
			continue
		}
		if w.stale {
			b.notBefore = min(b.notBefore, c.now)
			continue
		}
		stop.watches = append(stop.watches, w)
		switch handle := *w.attempt().Handle; {
		case !w.run.record.Cancelled:
			stop.Jobs = append(stop.Jobs, handle)
		case !whole[handle.Whole()]:
			whole[handle.Whole()] = true
			stop.Jobs = append(stop.Jobs, handle.Whole())
		}
	}
	if b.toStop = nil; len(stop.watches) > 0 {
		slices.SortFunc(stop.Jobs, workflow.Handle.Compare)
		b.stopping, c.actions.Stop = true, append(c.actions.Stop, stop)
	}
}

// Stopped takes the reply to a Stop. If it worked, jobs that had not started are
// over; the others end when their wrapper or a listing says so. Each listing
// repeats it for the jobs that still live.
func (c *Core) Stopped(stop Stop, err error) {
	b := c.site(stop.Site).batch
	for _, w := range stop.watches {
		if b.stopping, w.stopErr = false, err; err != nil {
			w.run.unstopped = w
		} else if b.watches[w.key] == w && w.queued() {
			w.run.finish(w.key.Job, c.now, workflow.Outcome{Cause: workflow.Cancellation})
		}
	}
}
