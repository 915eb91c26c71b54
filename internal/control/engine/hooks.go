package engine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"sluice/internal/interface/hook"
	"sluice/internal/workflow"
)

const (
	// hooksAtOnce is over all runs. Each run has one at a time.
	hooksAtOnce = 32
	// hookPatience is how long a stopping engine goes on starting hooks, and then
	// how long it waits for those under way.
	hookPatience = 5 * time.Second
)

// hookLines fires hooks outside the loop, in one line for each run.
type hookLines struct {
	slots             chan struct{}
	starting, running context.Context // the first ends before the second
	endStarting       context.CancelFunc
	endRunning        context.CancelCauseFunc
	finish            sync.Once

	mu   sync.Mutex
	last map[workflow.RunID]chan struct{} // closed when the run's latest event is dealt with
}

func newHookLines(ctx context.Context) *hookLines {
	l := &hookLines{slots: make(chan struct{}, hooksAtOnce), last: map[workflow.RunID]chan struct{}{}}
	l.running, l.endRunning = context.WithCancelCause(ctx)
	l.starting, l.endStarting = context.WithCancel(l.running)
	return l
}

// join does work after the run's earlier work, and does not wait.
func (l *hookLines) join(run workflow.RunID, work func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before, done := l.last[run], make(chan struct{})
	l.last[run] = done
	go func() {
		if before != nil {
			<-before
		}
		work()
		l.mu.Lock()
		defer l.mu.Unlock()
		if close(done); l.last[run] == done {
			delete(l.last, run)
		}
	}()
}

// busy returns the ends of the lines.
func (l *hookLines) busy() []chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Values(l.last))
}

// end returns the end of a run's line, or nil if it has none.
func (l *hookLines) end(run workflow.RunID) chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last[run]
}

// drain waits until there are no lines, or for a time.
func (l *hookLines) drain(patience time.Duration) {
	timeUp := time.After(patience)
	for ends := l.busy(); len(ends) > 0; ends = l.busy() {
		select {
		case <-ends[0]:
		case <-timeUp:
			return
		}
	}
}

// FinishHooks gives hooks a little time, and leaves those that have not started to the
// next engine. Call it while the API still answers, as a hook may be using that.
func (e *Engine) FinishHooks() {
	l := e.hooks
	l.finish.Do(func() {
		l.drain(hookPatience)
		l.endStarting()
		l.drain(hookPatience)
		l.endRunning(ErrClosed)
		l.drain(hookPatience)
	})
}

// announce takes a saved event, which stays in the outbox until its hooks have run.
func (e *Engine) announce(event workflow.Event) {
	slog.Info(event.Kind.String(), "run", event.Run, "detail", event.Detail)
	record, spec := e.summary(event.Run).Run, e.look(event.Run).spec
	e.hooks.join(event.Run, func() {
		if e.hooks.starting.Err() != nil {
			return // the store may be closed
		}
		if err := e.deliver(event, record, spec); err != nil {
			slog.Warn("hooks are left to the next engine", "run", event.Run, "event", event.Kind, "error", err)
		}
	})
}

func (e *Engine) deliver(event workflow.Event, record workflow.Run, spec *workflow.Spec) error {
	if record.InDoubt { // they may have run since its backup
		return e.store.Delivered(event.Number)
	} else if spec == nil {
		run, err := e.open(e.hooks.starting, string(event.Run))
		if err != nil {
			return err
		}
		spec = run.spec
	}
	standing, mistakes := e.home.Hooks()
	fired := e.store.Fired(event.Number)
	for i, h := range slices.Concat(spec.Workflow.Hooks, standing) {
		name := fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", h.Source.File, h.Command, h.URL)))
		if !slices.Contains(h.On, event.Kind) || slices.Contains(fired, name) {
			continue
		}
		occasion := hook.Occasion{Event: event, Run: record, Context: e.hookContext(spec, i < len(spec.Workflow.Hooks))}
		if err := e.fire(h, occasion); err != nil {
			return err
		}
		fired = append(fired, name)
		_ = e.store.SetFired(event.Number, fired) // else a restart repeats it
	}
	if mistakes != nil {
		e.hookFailed(event, "the settings have mistakes, so a hook in them may not have run: "+mistakes.Error())
	}
	return e.store.Delivered(event.Number)
}

// hookContext adds, for the workflow's own hooks, its parameters and outermost <env>.
func (e *Engine) hookContext(spec *workflow.Spec, own bool) workflow.Context {
	context := spec.Context
	context.Env = slices.Clone(context.Env)
	if os.Getenv("SLUICE_HOME") != "" { // so that sluice finds this engine, from any directory
		context.Env = append(context.Env, "SLUICE_HOME="+e.home.Dir)
	}
	if own {
		for _, v := range spec.Workflow.Scopes[0].Vars {
			context.Env = append(context.Env, v.Name+"="+v.Value)
		}
	}
	return context
}

// fire has an error only if the hook is still owed. Its own failure goes into the history.
func (e *Engine) fire(h workflow.Hook, occasion hook.Occasion) error {
	l := e.hooks
	select {
	case l.slots <- struct{}{}:
		defer func() { <-l.slots }()
	case <-l.starting.Done():
	}
	if l.starting.Err() != nil {
		return ErrClosed
	}
	switch err := hook.Fire(l.running, h, occasion); {
	case err == nil:
	case h.URL != "" && l.running.Err() != nil: // as with any retry; half a command is not safe to repeat
		return errors.Join(ErrClosed, err)
	default:
		e.hookFailed(occasion.Event, fmt.Sprintf("the %s hook at %s: %v", occasion.Event.Kind, h.Source, err))
	}
	return nil
}

func (e *Engine) hookFailed(cause workflow.Event, detail string) {
	slog.Warn("a hook failed", "run", cause.Run, "error", detail)
	_ = e.store.Note(workflow.Event{At: now(), Run: cause.Run, Kind: workflow.HookFailure, Detail: detail}) // the log has it
}
