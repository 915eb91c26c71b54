package core

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"sluice/internal/workflow"
)

// rememberFailure is how long new runs do not try pilots after they have failed.
const rememberFailure = 10 * time.Minute

// diagnose sends the pool's jobs direct if a pilot that is over shows that none will work.
func (p *pilot) diagnose() {
	c, pool := p.run.core, p.pool
	// A worker that found no engine while there was none proves nothing.
	a := p.job().Last()
	if p.seen || p.job().State != workflow.Failed || max(a.QueuedAt, a.StartedAt) < c.began || siteFault(a.Outcome) || p.orphaned() ||
		slices.ContainsFunc(pool.workers, func(w *worker) bool { return w.attached }) {
		return
	}
	// It may have been that one node.
	if pool.duds++; pool.duds < 2 && slices.ContainsFunc(pool.pilots, (*pilot).live) {
		return
	}
	log := p.run.record.LogPath(p.run.w.Jobs[p.index].ID, p.run.lastKey(p.index))
	switch {
	case a.Outcome == workflow.Exited(workflow.PilotUnreachable):
		pool.fail(c.now, fmt.Sprintf("compute node %s cannot reach the engine (see %s)", a.Host, log), anyRun)
	case a.Outcome.Cause == workflow.CannotStart: // the fault may be the directory's
		pool.fail(0, fmt.Sprint("a pilot ", a.Outcome), p.beside)
	case a.StartedAt == 0:
		pool.fail(c.now, fmt.Sprint("a pilot failed: ", a.Outcome), anyRun)
	default:
		pool.fail(c.now, fmt.Sprintf("compute node %s cannot run Sluice's worker (%s; see %s)", a.Host, a.Outcome, log), anyRun)
	}
}

// fail unpacks the runs that it affects and, unless now is zero, those that come soon after.
func (p *pool) fail(now workflow.Instant, reason string, affects func(*Run) bool) {
	p.failure, p.failedAt, p.changed = reason, now, true
	for _, l := range p.lanes {
		if affects(l.run) && l.run.record.State == workflow.RunRunning && (l.work > 0 || l.jobs.len() > 0) {
			l.run.unpack(reason)
		}
	}
}

// unpack makes the rest of a run go direct.
func (r *Run) unpack(reason string) {
	r.record.Unpacked = cmp.Or(r.record.Unpacked, reason)
	r.touchRecord()
	for _, l := range r.pooled {
		r.ready.best(l)
	}
}
