package engine

import (
	"context"
	"sync"
	"time"

	"sluice/internal/processing/core"
	"sluice/internal/workflow"
)

// Metrics are what an engine has now, and what it has done since it was opened.
type Metrics struct {
	core.Census
	core.Measures
	Timings
	Since      time.Time
	CannotSave bool
}

// Timings are of the engine's slow calls.
type Timings struct{ Commit, Submit, List, Account, Stop, Adjust Timing }

// A Timing is of one kind of call.
type Timing struct {
	Took   workflow.Histogram
	Errors uint64
}

// A stopwatch takes Timings from any goroutine.
type stopwatch struct {
	mu sync.Mutex
	Timings
}

func (s *stopwatch) note(timing *Timing, began time.Time, failed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if timing.Took.Add(time.Since(began)); failed {
		timing.Errors++
	}
}

func (s *stopwatch) time(timing *Timing, call func() error) error {
	began := time.Now()
	err := call()
	s.note(timing, began, err != nil)
	return err
}

func (s *stopwatch) read() Timings {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.Timings
}

// Metrics neither causes a save nor waits for one, unlike other queries.
func (e *Engine) Metrics(ctx context.Context) (Metrics, error) {
	replies := make(chan reply[Metrics], 1)
	measure := func() {
		replies <- reply[Metrics]{value: Metrics{e.core.Census(), e.core.Measures(), e.clock.read(), e.opened, e.saving.err != nil}}
	}
	select { // a loop that hangs in a save must not collect scrapes
	case e.events <- measure:
	case <-ctx.Done():
	case <-e.ctx.Done():
	}
	return receive(ctx, e, replies)
}

func (e *Engine) commit(changes []workflow.Changes) error {
	return e.clock.time(&e.clock.Commit, func() error { return e.store.Save(changes) })
}

// A timedSystem times whole calls, as only those can tell a failure from a
// command's harmless complaint about a job that has just ended.
type timedSystem struct {
	batchSystem
	clock *stopwatch
}

// Submit counts neither a rejection nor a submit limit as an error: the batch system works.
func (t timedSystem) Submit(ctx context.Context, submission *workflow.Submission) workflow.Receipt {
	began := time.Now()
	receipt := t.batchSystem.Submit(ctx, submission)
	t.clock.note(&t.clock.Submit, began, receipt.Answer == workflow.Unknown || receipt.Answer == workflow.Deferred)
	return receipt
}

func (t timedSystem) List(ctx context.Context, followed []workflow.Handle) ([]workflow.Entry, error) {
	began := time.Now()
	entries, err := t.batchSystem.List(ctx, followed)
	t.clock.note(&t.clock.List, began, err != nil)
	return entries, err
}

func (t timedSystem) Account(ctx context.Context, jobs []workflow.Handle, since time.Time) ([]workflow.Entry, error) {
	began := time.Now()
	entries, err := t.batchSystem.Account(ctx, jobs, since)
	t.clock.note(&t.clock.Account, began, err != nil)
	return entries, err
}

func (t timedSystem) Stop(ctx context.Context, jobs []workflow.Handle) error {
	return t.clock.time(&t.clock.Stop, func() error { return t.batchSystem.Stop(ctx, jobs) })
}

func (t timedSystem) Adjust(ctx context.Context, adjustment workflow.Adjustment) ([]workflow.Handle, error) {
	began := time.Now()
	recalled, err := t.batchSystem.Adjust(ctx, adjustment)
	t.clock.note(&t.clock.Adjust, began, err != nil)
	return recalled, err
}
