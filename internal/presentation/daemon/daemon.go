// Package daemon is the engine's process: it puts the engine behind its API and
// decides when to leave.
package daemon

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	pb "sluice/api/sluice/v1"
	"sluice/internal/control/engine"
	"sluice/internal/control/home"
	"sluice/internal/presentation/managed"
	"sluice/internal/presentation/rpc"
	"sluice/internal/workflow"
)

// Options say how to run.
type Options struct {
	Version  string
	OnDemand bool // leave when idle
	TakeOver bool
}

var (
	errIdle  = errors.New("it was idle")
	errAgain = errors.New("work arrived as it was leaving")
)

// Run serves until ctx ends or a client says Stop. Jobs keep running afterwards.
func Run(ctx context.Context, options Options) error {
	h, err := home.Locate()
	if err != nil {
		return err
	}
	lease, err := h.Acquire(options.TakeOver)
	if err != nil {
		return err
	}
	defer lease.Release()
	keepLog(h)
	for {
		switch err := serve(ctx, h, lease, options); {
		case errors.Is(err, errAgain):
		case errors.Is(err, home.ErrPurged):
			const deletionTime = time.Second
			if time.Sleep(deletionTime); lease.Check() != nil {
				return errors.New(h.Dir + " was deleted")
			}
			slog.Warn("the state folder was deleted; rebuilding it", "folder", h.State)
		case errors.Is(err, rpc.ErrStopped), errors.Is(err, errIdle):
			slog.Info("the engine has stopped", "cause", err)
			return nil
		default:
			return err
		}
	}
}

// serve is one life of the engine, and returns what ended it.
func serve(ctx context.Context, h home.Home, lease *home.Lease, options Options) (err error) {
	config, mistakes := h.Config()
	if err := h.Prepare(); err != nil {
		return err
	}
	e, err := engine.Open(h, lease, config, workflow.Terms{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	if mistakes == nil {
		e.Retune(config)
	} else { // runs under way have their own copy of their site's settings
		slog.Warn("new runs are refused until the settings are corrected", "error", mistakes)
	}
	listener, err := h.Listen()
	if err != nil {
		return err
	}

	life, end := context.WithCancelCause(e.Context())
	defer end(nil)
	defer context.AfterFunc(ctx, func() { end(rpc.ErrStopped) })()
	go func() {
		if err := h.AwaitPurge(life); errors.Is(err, home.ErrPurged) {
			end(err)
		} else if life.Err() == nil {
			slog.Warn("a deleted state folder will go unnoticed until the next start", "error", err)
		}
	}()
	host, _ := os.Hostname() // the lease has checked it
	about := &pb.Engine{Version: options.Version, Host: host, Pid: int32(os.Getpid()), StateDirectory: h.State}
	var extras annexes
	reload := func() error { return extras.reload(h, e) }
	server := rpc.NewServer(life, e, rpc.Process{About: about, Stop: end, Reload: reload})
	extras.open(config, newMetricsAnnex(h, server))
	shut := server.Open(rpc.Door{Listener: listener, Identify: rpc.Caller{Name: home.UserName() + "@" + host, Role: rpc.Owner}.Always})
	managed.OnHangup(life, reload)
	managed.Ready()
	slog.Info("the engine has started", "version", options.Version, "pid", os.Getpid(), "socket", h.Socket())
	if options.OnDemand {
		go leaveWhenIdle(life, end, e, server, &extras)
	}

	<-life.Done()
	cause := context.Cause(life)
	e.FinishHooks()
	shut()
	extras.close()
	if _, unsettled, _ := e.LiveRuns(ctx); errors.Is(cause, errIdle) && unsettled > 0 {
		return errAgain
	}
	return cause
}

// leaveWhenIdle ends life after a time without calls or unsettled runs.
func leaveWhenIdle(life context.Context, end context.CancelCauseFunc, e *engine.Engine, server *rpc.Server, extras *annexes) {
	const looks = 4
	var before int64
	for quiet := 0; quiet <= looks; quiet++ {
		select {
		case <-life.Done():
			return
		case <-time.After(extras.settings().IdleExit.Value / looks):
		}
		began, open := server.Calls()
		if _, unsettled, _ := e.LiveRuns(life); unsettled > 0 || open > 0 || began != before || extras.wanted() {
			quiet, before = 0, began
		}
	}
	end(errIdle)
}
