package core

import (
	"cmp"
	"slices"
	"time"

	"sluice/internal/workflow"
)

const rereadAfter = 5 * time.Second

// A pilot is an allocation that runs workers. It is a job of a run of Sluice's own,
// so it is submitted, followed and recovered like any other.
type pilot struct {
	pool    *pool
	run     *Run
	index   workflow.JobIndex
	workers []*worker

	seen     bool // a worker has attached
	released bool
	usedAt   workflow.Instant // when it last had a job, or became able to
	reading  int              // journals
	readAt   workflow.Instant

	// Core-seconds since the start of counting: used by ended attempts, and charged as idle.
	countedFrom   workflow.Instant
	busy, charged float64
	metered       struct{ allocated, used float64 }
}

func (p *pool) addPilots(r *Run) {
	c := r.core
	p.recruiting, p.changed, p.snag, p.site.batch.gatherUntil = false, true, "", 0
	for j := range r.eachJob {
		pilot := &pilot{pool: p, run: r, index: j, usedAt: c.now}
		shape := r.w.TemplateOf(j).Resources
		for node := range int32(shape.Nodes) {
			w := c.worker(workflow.WorkerID{Pilots: r.record.ID, Element: j, Node: node})
			w.pool, w.pilot, w.capacity = p, pilot, shape.Amount()
			w.capacity.Memory = max(0, shape.Memory-workerMemory)
			if r.jobs[j].State == workflow.Running {
				w.absentSince = c.now
			}
			pilot.workers, p.workers = append(pilot.workers, w), append(p.workers, w)
		}
		p.pilots = append(p.pilots, pilot)
		r.watched++
	}
}

func (p *pilot) job() *workflow.JobStatus { return &p.run.jobs[p.index] }

func (p *pilot) live() bool { return !p.released && !p.job().State.Ended() && !p.job().StopAs.Ended() }

func (p *pilot) cores() int { return p.workers[0].capacity.Cores }

func (p *pilot) idle() bool {
	return !slices.ContainsFunc(p.workers, func(w *worker) bool { return len(w.jobs) > 0 })
}

// end is when the pilot runs out of time, or would if it started now.
func (p *pilot) end() workflow.Instant {
	end := p.run.core.now.Add(p.run.w.TemplateOf(p.index).Resources.Walltime)
	for _, w := range p.workers {
		end = min(end, w.until)
	}
	return end
}

func (p *pilot) attached(w *worker) {
	c, job := p.run.core, p.job()
	if job.State == workflow.Queued {
		p.run.setState(p.index, workflow.Running) // its wrapper's record may be slow to show
	}
	if p.pool.duds = 0; !p.seen {
		p.seen, p.usedAt, p.countedFrom = true, c.now, c.now
		if a := job.Last(); a.StartedAt > c.began {
			p.countedFrom = min(a.StartedAt, c.now)
		}
	}
	w.seat = &workflow.Seat{Worker: w.id, BatchID: job.Last().Handle.String()}
	if p.pool.changed = true; !p.live() {
		w.dismiss()
	}
}

// release gives an idle pilot back. Its workers leave by themselves if they can be
// told, which spares the batch system a call.
func (p *pilot) release() {
	p.charge()
	p.released = true
	for _, w := range p.workers {
		if w.dismiss(); !w.attached {
			p.run.stop(p.index, workflow.Cancelled)
		}
	}
}

// orphaned reports whether the runs of the directory that holds the pilot's folder
// are all over, so that their owner may have deleted it.
func (p *pilot) orphaned() bool {
	return !slices.ContainsFunc(p.pool.lanes, func(l *lane) bool { return p.beside(l.run) && l.run.record.State == workflow.RunRunning })
}

func (p *pilot) beside(r *Run) bool { return r.record.Dir == p.run.record.Dir }

func (p *pilot) hopeless() bool {
	return p.job().State == workflow.Queued && p.run.watchOf(p.index).hopeless
}

// freeStranded hastens the end of a pilot whose only jobs are with workers out of reach,
// as only its end frees them. It is cancelled once none of those has a right to go on.
func (p *pilot) freeStranded() {
	now, overdue := p.run.core.now, true
	for _, w := range p.workers {
		for key, t := range w.jobs {
			if w.absentSince == 0 || now.Sub(w.absentSince) <= cutOffAfter {
				return
			}
			job := &t.run.jobs[key.Job]
			a := job.Last()
			overdue = overdue && (job.StopAs.Ended() || a.Resources.Walltime > 0 && now.Sub(a.QueuedAt) > a.Resources.Walltime+pilotMargin)
		}
	}
	for _, w := range p.workers {
		if w.attached {
			w.dismiss()
		}
	}
	if overdue {
		p.run.stop(p.index, workflow.Cancelled)
	}
}

func (w *worker) dismiss() {
	if c := w.pilot.run.core; w.attached && !w.leaving {
		c.actions.Dismiss = append(c.actions.Dismiss, w.id)
	}
	w.leaving = true
}

// charge puts the time for which the pilot's cores have stood idle on a run's account.
func (p *pilot) charge() {
	p.meter()
	payer := p.pool.payer
	if !p.seen || p.released || payer == nil || payer.record.Settled {
		return
	}
	allocated, used := p.spent()
	if idle := allocated - used - p.charged; idle > 0 {
		p.charged += idle
		payer.record.Idle += idle
		payer.touchRecord()
	}
}

// spent returns the pilot's core-seconds since the start of counting.
func (p *pilot) spent() (allocated, used float64) {
	now := p.run.core.now
	if p.job().State.Ended() {
		now = min(now, p.job().Last().EndedAt)
	}
	for _, w := range p.workers {
		allocated += float64(w.capacity.Cores) * now.Sub(p.countedFrom).Seconds()
		for key, t := range w.jobs {
			used += t.run.coreSeconds(key.Job, p.countedFrom, now)
		}
	}
	return allocated, used + p.busy
}

// coreSeconds is what a job's latest attempt used between two times.
func (r *Run) coreSeconds(j workflow.JobIndex, from, to workflow.Instant) float64 {
	a := r.jobs[j].Last()
	if a.StartedAt == 0 {
		return 0
	}
	return float64(a.Resources.Nodes*a.Resources.Cores) * max(0, to.Sub(max(from, a.StartedAt)).Seconds())
}

// A Read asks for the journal that a pilot's worker left.
type Read struct {
	Worker workflow.WorkerID
	Run    workflow.Run // of pilots
}

// closePilots lets go of those whose allocation is known to be over, once their
// journals have said what became of their jobs. Until then no such job runs elsewhere.
func (c *Core) closePilots(p *pool) {
	for _, pilot := range slices.Clone(p.pilots) {
		// A failed script may leave workers on other nodes, until the batch system ends them.
		a := pilot.job().Last()
		if !pilot.job().State.Ended() || a != nil && a.Provisional && a.Outcome.Cause != workflow.Success && !pilot.idle() {
			continue
		}
		mayRead := pilot.reading == 0 && c.now >= pilot.readAt
		for _, w := range pilot.workers {
			if w.dismiss(); len(w.jobs) > 0 && mayRead {
				pilot.reading++
				c.actions.Read = append(c.actions.Read, Read{w.id, pilot.run.record})
			}
		}
		if pilot.idle() {
			pilot.close()
		}
	}
}

func (p *pilot) close() {
	c, pool := p.run.core, p.pool
	p.charge()
	for _, w := range p.workers {
		delete(c.workers, w.id)
	}
	pool.workers = slices.DeleteFunc(pool.workers, func(w *worker) bool { return w.pilot == p })
	pool.pilots = slices.DeleteFunc(pool.pilots, func(other *pilot) bool { return other == p })
	pool.changed = true
	p.run.watched--
	p.run.touchRecord()
	p.diagnose()
}

// A Journal is the reply to a Read.
type Journal struct {
	Reports []workflow.Report
	Missing bool // so anything may have started
	Err     error
}

// JournalRead settles the jobs of a worker whose allocation is over.
func (c *Core) JournalRead(id workflow.WorkerID, journal Journal) {
	w := c.workers[id]
	if w == nil {
		return
	}
	w.pilot.reading--
	if journal.Err != nil {
		w.pilot.readAt, w.absence = c.now.Add(rereadAfter), "its journal cannot be read: "+journal.Err.Error()
		for _, key := range w.keys() {
			if r := w.jobs[key].run; r.jobs[key.Job].StopAs.Ended() {
				r.finish(key.Job, c.now, workflow.Outcome{Cause: workflow.Cancellation})
			}
		}
		return
	}
	if !journal.Missing {
		c.reconcile(w, slices.DeleteFunc(journal.Reports, func(r workflow.Report) bool { _, held := w.jobs[r.Key]; return !held }))
	}
	detail := "its pilot ended"
	if a := w.pilot.job().Last(); a != nil && a.Outcome.Cause != workflow.Success && a.Outcome.Cause != workflow.NodeFailure {
		detail += " (" + a.Outcome.String() + ")"
	}
	for _, key := range w.keys() {
		r := w.jobs[key].run
		lastSeen := max(cmp.Or(w.absentSince, c.now), r.jobs[key.Job].Last().StartedAt)
		r.finish(key.Job, lastSeen, workflow.Outcome{Cause: workflow.NodeFailure, Detail: detail})
	}
}
