// Package engine drives the core: it feeds it events and the time, saves what it
// changes, and carries out what it decides.
//
// One goroutine, the loop, owns the core and every field marked so. Anything slow
// runs in another and comes back as an event.
package engine

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"sluice/internal/control/home"
	"sluice/internal/data/store"
	"sluice/internal/interface/login"
	"sluice/internal/interface/probe"
	"sluice/internal/interface/worker"
	"sluice/internal/interface/wrapper"
	"sluice/internal/processing/core"
	"sluice/internal/workflow"
)

// The errors that callers tell apart. Bad input is a workflow.Problems.
var (
	ErrNotFound   = errors.New("not found")
	ErrCannotSave = errors.New("the engine cannot save its state")
	ErrClosed     = errors.New("the engine has stopped")
)

const mostJitter = 0.05

// An Engine runs one user's workflows. Its methods are safe for concurrent use.
type Engine struct {
	home   home.Home
	store  *store.Store
	spools *wrapper.Spools
	prober *probe.Prober
	life   string // tells this engine's tokens and cursors from another's
	opened time.Time

	gate        gate
	clock       stopwatch
	offers      offerCache
	login       login.Cache
	submissions singleflight.Group
	steering    runLocks
	hooks       *hookLines
	tending     sync.Mutex // held while runs are removed or restored

	events       chan func()
	ctx          context.Context // ends when the loop has
	stop         context.CancelCauseFunc
	submitCalls  sync.WaitGroup
	closeWorkers func()

	// Owned by the loop.
	core     *core.Core
	runs     catalogue
	links    map[workflow.WorkerID]*link
	local    localWorker
	saving   saving
	reserved int // runs on their way in
	waiters  []func() (done bool)
}

// Open recovers the state under a lease, and starts the loop.
func Open(h home.Home, lease *home.Lease, config home.Config, terms workflow.Terms) (*Engine, error) {
	db, err := openStore(h, lease)
	if err != nil {
		return nil, err
	}
	life := randomWord()
	e := &Engine{
		home: h, store: db, life: life, opened: time.Now(),
		events: make(chan func(), 1024),
		core:   core.New(core.Options{AgeingPeriod: config.AgeingPeriod.Value, Life: life, Jitter: mostJitter * rand.Float64()}),
		runs:   newCatalogue(),
		links:  map[workflow.WorkerID]*link{},
	}
	e.ctx, e.stop = context.WithCancelCause(context.Background())
	e.core.SetTerms(terms)
	e.hooks = newHookLines(e.ctx)
	e.prober = probe.New(e.ctx, e.fetchSightings)
	e.spools = wrapper.NewSpools(e.deliverRecords)
	if err = e.recover(); err == nil {
		e.closeWorkers, err = worker.Listen(h.Dir, h.WorkerSocket(), workerEvents{e})
	}
	if err != nil {
		e.stop(err)
		return nil, errors.Join(err, db.Close())
	}
	go e.loop()
	go e.finishRemovals()
	return e, nil
}

// openStore brings the database along if the state has moved out of the home.
func openStore(h home.Home, lease *home.Lease) (*store.Store, error) {
	mirror := store.Mirror{Path: h.Mirror(), Guard: lease.Check, LastHost: h.LastHost()}
	if _, err := os.Stat(h.LastingDatabase()); h.State != h.Dir && !errors.Is(err, fs.ErrNotExist) {
		old, err := store.Open(h.LastingDatabase(), mirror)
		if err != nil {
			return nil, err
		}
		if err := errors.Join(old.Close(), os.Remove(h.LastingDatabase())); err != nil {
			return nil, err
		}
	}
	db, err := store.Open(h.Database(), mirror)
	if err == nil && mirror.Path != "" {
		h.NoteHost()
	}
	return db, err
}

// KeepDatabase writes the database back if it has been deleted. So do every save and Close.
func (e *Engine) KeepDatabase() {
	if err := e.store.Keep(); err != nil {
		slog.Error("the state will be lost if the engine stops; `sluice backup FILE` saves it", "error", err)
	}
}

func (e *Engine) recover() error {
	if err := reconcile(e.home, e.store); err != nil {
		return err
	}
	records, err := e.store.Runs()
	if err != nil {
		return err
	}
	e.core.Tick(now())
	for _, record := range records {
		if record.Settled && record.Pilots {
			go e.discardPilots(record)
			continue
		} else if record.Settled {
			e.runs.add(record)
			continue
		}
		run, err := e.load(record.ID)
		if err != nil {
			return err
		}
		if e.add(run); record.Pilots {
			go e.rejoinPilots(record)
		}
	}
	undelivered, err := e.store.Undelivered()
	e.publish(undelivered)
	return err
}

func (e *Engine) load(id workflow.RunID) (*core.Run, error) {
	saved, err := e.store.Load(id)
	if err != nil {
		return nil, err
	}
	return core.NewRun(saved.Run, saved.Spec, saved.Progress), nil
}

func (e *Engine) add(run *core.Run) {
	if !run.Record().Pilots {
		e.runs.add(run.Record())
	}
	e.follow(run)
}

func (e *Engine) follow(run *core.Run) {
	e.core.Add(run)
	if run.Spec().Site.Kind != workflow.Local {
		e.spools.Watch(e.ctx, run.Record(), run.Marks())
	}
}

// Context ends when the engine can go on no longer, with the reason as its cause.
func (e *Engine) Context() context.Context { return e.ctx }

// Close saves and stops. Jobs keep running.
func (e *Engine) Close() error {
	e.FinishHooks()
	// A submission that is cut short has to be looked for later, so let it finish.
	const patience = 5 * time.Second
	_, _ = ask(e.ctx, e, func() (bool, error) { e.core.Close(); return true, nil })
	calls := make(chan struct{})
	go func() { e.submitCalls.Wait(); close(calls) }()
	select {
	case <-calls:
	case <-time.After(patience):
	}
	e.post(func() { e.flush(); e.stop(ErrClosed) })
	<-e.ctx.Done()
	e.closeWorkers()
	e.gate.close()
	e.spools.Close()
	return e.store.Close()
}

func now() workflow.Instant { return workflow.At(time.Now()) }
