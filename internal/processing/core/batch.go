package core

import (
	"cmp"
	"time"

	"sluice/internal/workflow"
)

// batch is the state of a site that a batch system runs. None of it is saved:
// a restart rebuilds it from the attempts' handles.
type batch struct {
	watches  map[workflow.AttemptKey]*watch
	toStop   []workflow.AttemptKey
	stopping bool // one call at a time

	// Submitting, one call at a time.
	sending     []workflow.AttemptKey
	window      int // jobs that the batch system seems to allow; 0: no limit met
	backoff     time.Duration
	retryAt     workflow.Instant
	gatherUntil workflow.Instant
	submitErr   string
	submitter   *Run

	// Adjusting, one call at a time.
	adjusting []*watch
	need      need
	adjustAt  workflow.Instant // zero if all is as it should be

	// Polling, one query at a time.
	polling   bool
	askedAt   workflow.Instant
	polledAt  workflow.Instant
	notBefore workflow.Instant
	departed  []workflow.Handle
	pollErr   string
}

func newBatch() *batch {
	return &batch{watches: map[workflow.AttemptKey]*watch{}}
}

// A watch follows an attempt until the batch system has had its last word on it.
type watch struct {
	run *Run
	key workflow.AttemptKey

	sentAt      workflow.Instant // when the call to submit it returned; zero until then
	absentSince workflow.Instant
	stale       bool   // its id is from before a restart or an absence, and may be another job's by now
	removed     bool   // it vanished from an array that was still listed, or was denied
	hopeless    bool   // as its last listing had it
	accounted   bool   // accounting has answered for it
	vouched     bool   // a listing has had it under way, or its exit record has come
	reason      string // the batch system's
	stuck       bool
	stopErr     error
	claimedAt   workflow.Instant
	listedAt    workflow.Instant

	standing
}

func (w *watch) job() *workflow.JobStatus { return &w.run.jobs[w.key.Job] }

func (w *watch) attempt() *workflow.Attempt { return &w.job().Attempts[w.key.Number-1] }

func (w *watch) open() bool { return w.attempt().Outcome.Cause == workflow.NotEnded }

func (w *watch) stopping() bool { return w.open() && w.job().StopAs.Ended() }

// forsaken holds for an attempt whose outcome is of no more interest. One that was cut short may yet have succeeded first.
func (w *watch) forsaken() bool {
	return w.stopping() && (w.job().StopAs != workflow.Failed || w.queued())
}

// watchOf returns the watch on an active job, or nil if a worker has the job.
func (r *Run) watchOf(j workflow.JobIndex) *watch {
	if r.jobs[j].Last().Handle == nil {
		return nil
	}
	return r.site.batch.watches[r.lastKey(j)]
}

func (s *site) watch(r *Run, key workflow.AttemptKey) *watch {
	if len(s.batch.watches) == 0 {
		s.batch.notBefore = max(s.batch.notBefore, r.core.now.Add(min(firstPoll, s.config.PollInterval)))
	}
	w := &watch{run: r, key: key}
	s.batch.watches[key] = w
	r.watched++
	return w
}

// rewatch follows an attempt from before a restart. The last engine may just have
// polled, so this one waits its turn unless a submission's fate is unknown.
func (s *site) rewatch(r *Run, key workflow.AttemptKey) {
	b, first := s.batch, len(s.batch.watches) == 0
	w := s.watch(r, key)
	w.sentAt, w.stale = min(w.attempt().QueuedAt, r.core.now), true
	if first {
		b.notBefore = r.core.now.Add(s.config.PollInterval)
	}
	if w.attempt().Handle.BatchID == "" {
		b.notBefore = min(b.notBefore, w.sentAt.Add(listingLag))
	}
	if w.stopping() {
		w.stopAgain()
	}
	w.doubt()
	s.readjust()
}

func (s *site) unwatch(key workflow.AttemptKey) {
	if s.batch == nil {
		return
	}
	if w := s.batch.watches[key]; w != nil {
		delete(s.batch.watches, key)
		w.run.watched--
		w.run.touchRecord()
	}
}

// claimed points a watch at the batch job that really runs its attempt.
func (s *site) claimed(key workflow.AttemptKey, handle *workflow.Handle) {
	w := s.batch.watches[key]
	w.sentAt, w.claimedAt, w.reason, w.stuck = cmp.Or(w.sentAt, w.run.core.now), w.run.core.now, "", false
	claimant := *handle
	if known := w.attempt().Handle; known.Token == handle.Token && known.BatchID == handle.BatchID {
		claimant.Cluster = known.Cluster // a wrapper names it even where there is no need
	}
	if w.bind(claimant); w.run.marks[key.Job].Restraint == workflow.Frozen {
		s.readjust()
	}
}

func (w *watch) bind(handle workflow.Handle) {
	a := w.attempt()
	if handle.Token == a.Handle.Token {
		handle.Cluster = cmp.Or(handle.Cluster, a.Handle.Cluster) // a listing of the local cluster does not say
	}
	if *a.Handle != handle {
		a.Handle, w.absentSince = &handle, 0
		w.run.touch(w.key.Job)
		if w.stopping() {
			w.stopAgain()
		}
		w.readjustIfSteered()
	}
}

func (w *watch) stopAgain() { w.run.site.batch.toStop = append(w.run.site.batch.toStop, w.key) }

// readjustIfSteered spares the search where no order can concern the attempt.
func (w *watch) readjustIfSteered() {
	r := w.run
	if r.marks[w.key.Job].Restraint != workflow.Unpaused || w.queued() && (w.misplaced() || r.site.reranked()) {
		r.site.readjust()
	}
}

// recorded takes a wrapper's exit record. A command that ended by itself is over
// at once, subject to the batch system's verdict. One that was killed waits for
// that verdict, as the right retry depends on the cause.
func (r *Run) recorded(j workflow.JobIndex, report workflow.Report) {
	w := r.site.batch.watches[report.Key]
	a, outcome := w.attempt(), report.Outcome
	w.vouched = true
	switch {
	case !outcome.Terminated():
		a.Provisional = outcome.Cause == workflow.Success || outcome.Cause == workflow.ExitCode
	case w.stopping():
		outcome = workflow.Outcome{Cause: workflow.Cancellation}
	case r.record.Pilots && r.w.TemplateOf(j).Resources.Nodes == 1: // its one worker has gone, and the cause changes nothing
		outcome = workflow.Outcome{Cause: workflow.NodeFailure, Detail: "the batch system ended it"}
	default:
		a.KilledWith, a.EndedAt = uint8(outcome.Code), report.EndedAt
		return
	}
	r.finish(j, min(report.EndedAt, r.core.now), outcome)
}
