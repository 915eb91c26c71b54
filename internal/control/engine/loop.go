package engine

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"sluice/internal/control/home"
	"sluice/internal/workflow"
)

const (
	// saveDelay gathers changes that nobody is waiting for into one transaction.
	saveDelay = 50 * time.Millisecond
	saveRetry = time.Second
	// eventsPerStep keeps a flood of events from holding up decisions.
	eventsPerStep = 1024
)

// saving is what hangs on the next transaction.
type saving struct {
	due     workflow.Instant // zero if there is nothing to save
	err     error            // of the last try
	pending []func()
}

// post hands an event to the loop. It is dropped if the loop has ended.
func (e *Engine) post(event func()) {
	select {
	case e.events <- event:
	case <-e.ctx.Done():
	}
}

func (e *Engine) loop() {
	timer := time.NewTimer(0)
	var armedFor workflow.Instant
	for e.ctx.Err() == nil {
		event := func() {}
		select {
		case event = <-e.events:
		case <-timer.C:
			armedFor = 0
		}
		e.core.Tick(now())
		event()
		for range min(len(e.events), eventsPerStep) {
			if e.ctx.Err() == nil {
				(<-e.events)()
			}
		}
		if e.ctx.Err() == nil {
			e.step()
		}
		if next := earliest(e.core.Deadline(), e.saving.due); next != 0 && next != armedFor {
			timer.Reset(time.Until(next.Time()))
			armedFor = next
		}
	}
}

func earliest(a, b workflow.Instant) workflow.Instant {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

func (e *Engine) step() {
	e.act()
	s := &e.saving
	switch {
	case !e.core.Unsaved():
		e.saved()
	case s.due != 0 && now() >= s.due, s.err == nil && e.core.Urgent():
		e.save()
	case s.due == 0:
		s.due = now().Add(saveDelay)
	}
	if !e.core.Unsaved() || s.err != nil {
		e.waiters = slices.DeleteFunc(e.waiters, func(try func() bool) bool { return try() })
	}
}

// act carries out the core's decisions.
func (e *Engine) act() {
	actions := e.core.Decide()
	e.orderWorkers(actions)
	e.orderLooks(actions.Look)
	for _, order := range actions.Recruit {
		go e.recruit(order)
	}
	for _, read := range actions.Read {
		go e.readJournal(read)
	}
	for _, poll := range actions.Poll {
		e.poll(poll)
	}
	for _, stop := range actions.Stop {
		e.stopBatchJobs(stop)
	}
	for _, adjust := range actions.Adjust {
		if !adjust.AfterSave {
			e.adjust(adjust)
			continue
		}
		e.afterSave(func() { e.adjust(adjust) })
		e.saveSoon()
	}
	if len(actions.Probe) > 0 {
		go e.probe(actions.Probe)
	}
	for _, submission := range actions.Submit {
		e.afterSave(func() { e.submit(submission) })
		e.saveSoon()
	}
}

func (e *Engine) saveSoon() { e.saving.due = now() }

// flush saves now, unless saving is known to fail.
func (e *Engine) flush() {
	if e.act(); e.core.Unsaved() && e.saving.err == nil {
		e.save()
	}
}

// afterSave calls f once all that has happened so far is on disk.
func (e *Engine) afterSave(f func()) { e.saving.pending = append(e.saving.pending, f) }

func (e *Engine) save() {
	changes := e.core.Changes()
	if err := e.commit(changes); errors.Is(err, home.ErrElsewhere) {
		e.stop(err)
		return
	} else if err != nil {
		if e.saving.err == nil {
			slog.Error("cannot save; nothing new starts until that works", "error", err)
		}
		e.core.SaveFailed(err)
		e.saving.err, e.saving.due = err, now().Add(saveRetry)
		return
	}
	for i := range changes {
		e.spools.Update(&changes[i])
		e.publish(changes[i].Events)
	}
	for _, run := range e.core.Saved() {
		e.retire(run)
	}
	if e.saving.err != nil {
		slog.Info("saving works again")
		go e.post(func() {}) // to start what was held back
	}
	e.saved()
}

func (e *Engine) saved() {
	pending := e.saving.pending
	e.saving = saving{}
	for _, f := range pending {
		f()
	}
	e.confirmToWorkers()
}

// errNotYet makes await try a query again after the next change.
var errNotYet = errors.New("not yet")

type reply[T any] struct {
	value T
	err   error
}

// ask runs a query in the loop, at once, after saving what it might reveal.
func ask[T any](ctx context.Context, e *Engine, query func() (T, error)) (T, error) {
	replies := make(chan reply[T], 1)
	e.post(func() {
		e.flush()
		value, err := query()
		replies <- reply[T]{value, err}
	})
	return receive(ctx, e, replies)
}

// await is like ask, but waits for the saves that come anyway, and for as long as
// the query says errNotYet.
func await[T any](ctx context.Context, e *Engine, query func() (T, error)) (T, error) {
	replies := make(chan reply[T], 1)
	e.post(func() {
		e.waiters = append(e.waiters, func() bool {
			value, err := query()
			if errors.Is(err, errNotYet) {
				return ctx.Err() != nil
			}
			replies <- reply[T]{value, err}
			return true
		})
	})
	return receive(ctx, e, replies)
}

func receive[T any](ctx context.Context, e *Engine, replies chan reply[T]) (none T, err error) {
	select {
	case r := <-replies:
		return r.value, r.err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	case <-e.ctx.Done():
		return none, ErrClosed
	}
}
