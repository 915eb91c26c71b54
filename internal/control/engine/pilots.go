package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"sluice/internal/control/home"
	"sluice/internal/interface/certs"
	"sluice/internal/interface/tcp"
	"sluice/internal/interface/worker"
	"sluice/internal/interface/wrapper"
	"sluice/internal/processing/core"
	"sluice/internal/workflow"
)

// leaveSeconds lets a worker stop its jobs and say so before its time is up.
const leaveSeconds = 15

// A gate is the engine's TCP listener, which opens with its first pilot.
type gate struct {
	mu        sync.Mutex
	authority *certs.Authority
	reach     []string
	stop      func()
	closed    bool
}

func (e *Engine) openGate() (*certs.Authority, []string, error) {
	g := &e.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil, nil, ErrClosed
	} else if g.stop != nil {
		return g.authority, g.reach, nil
	}
	authority, err := certs.Load(filepath.Join(e.home.Dir, "engine.pem"))
	if err != nil {
		return nil, nil, err
	}
	listener, err := e.home.OpenPort(home.PilotsPort, tcp.Endpoint{})
	if err != nil {
		return nil, nil, err
	}
	g.authority, g.reach, g.stop = authority, tcp.Reach(listener), worker.ServePilots(listener, authority.Server(), workerEvents{e})
	slog.Info("listening for pilots", "addresses", g.reach)
	return authority, g.reach, nil
}

func (g *gate) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed = true; g.stop != nil {
		g.stop()
	}
}

// recruit makes a run of pilots.
func (e *Engine) recruit(order core.Recruit) {
	err := e.stage(order)
	passing := err == nil || errors.Is(err, ErrClosed) || diskFull(err)
	run := core.NewRun(order.Run, order.Spec, workflow.Progress{})
	if err == nil {
		err = e.store.Create(run.Record(), order.Spec)
	}
	if err != nil {
		slog.Warn("no pilots", "site", order.Run.Site, "error", err)
		worker.Unstage(order.Run.Folder)
		wrapper.Clean(order.Run.Folder)
		e.post(func() { e.core.NotRecruited(order, "pilots cannot be set up: "+err.Error(), passing) })
		return
	}
	e.post(func() { e.add(run) })
}

func (e *Engine) stage(order core.Recruit) error {
	authority, reach, err := e.openGate()
	if err != nil {
		return err
	}
	certificate, err := authority.Issue(string(order.Run.ID))
	if _, missing := os.Stat(order.Run.Dir); cmp.Or(err, missing) != nil {
		return cmp.Or(err, missing)
	}
	system, shape := batchSystems[order.Spec.Site.Kind](order.Spec.Context.Env), order.Spec.Workflow.Templates[0].Resources
	script, err := worker.Stage(order.Run.Folder, certificate, system.Shims())
	until := fmt.Sprintf("$(($(command -p date +%%s) + SLUICE_WALLTIME_SECONDS - %d))", leaveSeconds)
	order.Spec.Workflow.Commands[0] = system.OnEachNode(shape, script, until)
	return cmp.Or(err, wrapper.Prepare(order.Run.Folder), worker.Announce(order.Run.Folder, reach...))
}

// rejoinPilots lets those from before a restart find this engine.
func (e *Engine) rejoinPilots(record workflow.Run) {
	_, reach, err := e.openGate()
	if err == nil {
		err = worker.Announce(record.Folder, reach...)
	}
	if err != nil {
		slog.Warn("pilots cannot rejoin; they will finish their jobs and leave", "error", err)
	}
}

func (e *Engine) readJournal(read core.Read) {
	var journal core.Journal
	journal.Reports, journal.Err = worker.ReadJournal(read.Run.Folder, read.Worker)
	if errors.Is(journal.Err, fs.ErrNotExist) {
		// Deleted, unless the whole file system is away.
		_, journal.Err = os.Stat(filepath.Dir(read.Run.Dir))
		journal.Missing = true
	}
	e.post(func() { e.core.JournalRead(read.Worker, journal) })
}

// discardPilots removes a settled run of pilots, but for any logs.
func (e *Engine) discardPilots(record workflow.Run) {
	worker.Unstage(record.Folder)
	e.spools.Settle(record)
	wrapper.Clean(record.Folder)
	if e.store.Remove([]workflow.Run{record}, true) == nil { // else the next engine does
		e.finishRemovals()
	}
}
