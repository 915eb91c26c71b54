package core

import (
	"iter"
	"maps"
	"slices"
	"time"

	"sluice/internal/processing/place"
	"sluice/internal/workflow"
)

// A worker runs jobs on one node. None of this is saved: a restart rebuilds it from
// the attempts' seats, and from what the worker says.
type worker struct {
	id    workflow.WorkerID
	pool  *pool
	pilot *pilot         // nil for the local worker
	seat  *workflow.Seat // likewise

	attached, leaving bool
	met               bool // it has attached in this life, or failed to
	absentSince       workflow.Instant
	absence           string // why, if that is known
	capacity, used    workflow.Amount
	until             workflow.Instant
	jobs              map[workflow.AttemptKey]tenant
	starts            uint64 // counts the jobs that it was given
}

type tenant struct {
	run   *Run
	start uint64
}

// worker makes one if need be, since a run may be added before its pilots.
func (c *Core) worker(id workflow.WorkerID) *worker {
	if c.workers[id] == nil {
		c.workers[id] = &worker{id: id, until: place.Never, jobs: map[workflow.AttemptKey]tenant{}}
	}
	return c.workers[id]
}

// workerOf returns the worker of an open attempt, or nil if it is direct.
func (c *Core) workerOf(a *workflow.Attempt) *worker {
	switch {
	case a.Handle != nil:
		return nil
	case a.Seat != nil:
		return c.worker(a.Seat.Worker)
	}
	return c.local
}

func (w *worker) free() workflow.Amount { return w.capacity.Plus(-1, w.used) }

func (w *worker) occupy(r *Run, j workflow.JobIndex, needs workflow.Amount, sign int) {
	if w.used = w.used.Plus(sign, needs); sign > 0 {
		w.starts++
		w.jobs[r.lastKey(j)] = tenant{r, w.starts}
		return
	}
	delete(w.jobs, r.lastKey(j))
	if w.pilot != nil {
		w.pilot.usedAt = r.core.now
	}
}

// holdings yields the jobs that the worker had after a number of starts.
func (w *worker) holdings(starts uint64) iter.Seq[place.Holding] {
	return func(yield func(place.Holding) bool) {
		for key, t := range w.jobs {
			a, job := t.run.jobs[key.Job].Last(), t.run.placeJob(key.Job)
			if t.start <= starts && !yield(place.Holding{Amount: job.Needs, Until: job.End(a.QueuedAt)}) {
				return
			}
		}
	}
}

func (w *worker) keys() []workflow.AttemptKey {
	return slices.SortedFunc(maps.Keys(w.jobs), workflow.AttemptKey.Compare)
}

// A Kill is an order to a worker.
type Kill struct {
	Worker workflow.WorkerID
	Key    workflow.AttemptKey
}

// Attached takes a worker's account of every attempt whose end it has not been
// told to forget. Any other never reached it, and is sent again. It reports false
// for the worker of a pilot that is over or unknown, which must be told to leave.
func (c *Core) Attached(id workflow.WorkerID, timeLeft time.Duration, reports []workflow.Report) bool {
	w := c.workers[id]
	if w == nil || w.pool == nil || w.pilot != nil && !w.pilot.job().State.Active() {
		return false
	}
	w.attached, w.leaving, w.absentSince, w.absence = true, false, 0, ""
	if w.pilot != nil {
		w.until = c.now.Add(timeLeft)
		w.pilot.attached(w)
	}
	c.reconcile(w, reports)
	for _, key := range w.keys() { // it may have had an order that was never saved
		if r := w.jobs[key].run; r.marks[key.Job].Restraint != workflow.Frozen {
			r.tellWorkerOfFreeze(key.Job)
		}
	}
	w.meet()
	return true
}

func (w *worker) meet() {
	if !w.met && w.pilot == nil {
		for _, r := range w.pool.site.runs {
			r.touchRecord() // it may settle now
		}
	}
	w.met = true
}

func (c *Core) reconcile(w *worker, reports []workflow.Report) {
	known := map[workflow.AttemptKey]bool{}
	for _, report := range reports {
		known[report.Key] = true
		c.observe(report, w)
	}
	for _, key := range w.keys() {
		switch r := w.jobs[key].run; {
		case known[key]:
		case r.jobs[key.Job].State == workflow.Running:
			r.finish(key.Job, c.now, workflow.Outcome{Cause: workflow.Lost, Detail: "the worker has no record of it"})
		default:
			r.withdraw(key.Job)
		}
	}
}

// Heard takes news from an attached worker.
func (c *Core) Heard(id workflow.WorkerID, news workflow.News) {
	w := c.workers[id]
	if w == nil {
		return
	}
	for _, report := range news.Reports {
		c.observe(report, w)
	}
	for _, key := range news.Returned {
		if t, ok := w.jobs[key]; ok && t.run.jobs[key.Job].State == workflow.Queued {
			t.run.withdraw(key.Job)
			w.pool.recent = notShort
		}
	}
	if news.Leaving {
		w.leaving, w.pool.changed = true, true
	}
}

// Wanted reports whether an attempt that waited for a save should still be sent.
// If not, say that it was returned.
func (c *Core) Wanted(key workflow.AttemptKey) bool {
	r := c.runs[key.Run]
	return r != nil && !r.jobs[key.Job].StopAs.Ended() && !r.paused(key.Job)
}

// Detached says that a worker is out of reach, and why if that is known. No job
// changes state.
func (c *Core) Detached(id workflow.WorkerID, reason string) {
	if w := c.workers[id]; w != nil {
		w.attached, w.absentSince, w.absence = false, c.now, reason
		if reason != "" {
			w.meet()
		}
	}
}

// Left says that a worker has told all and gone. What it still had never started.
func (c *Core) Left(id workflow.WorkerID) {
	if w := c.workers[id]; w != nil {
		c.Detached(id, "")
		c.reconcile(w, nil)
	}
}
