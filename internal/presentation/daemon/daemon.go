// Package daemon is the engine's process: it puts the engine behind its API and
// decides when to leave.
package daemon

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"time"

	pb "sluice/api/sluice/v1"
	"sluice/internal/control/engine"
	"sluice/internal/control/grants"
	"sluice/internal/control/home"
	"sluice/internal/control/tether"
	"sluice/internal/presentation/managed"
	"sluice/internal/presentation/rpc"
	"sluice/internal/workflow"
)

// Options say how to run.
type Options struct {
	OnDemand   bool // leave when idle
	TakeOver   bool
	HostIsGone bool // take over whatever the other host has left
	WithParent bool // die with the parent process
}

var (
	errIdle  = errors.New("it was idle")
	errAgain = errors.New("work arrived as it was leaving")
)

// A process may see several lives of the engine.
type process struct {
	Options
	version string
	home    home.Home
	lease   *home.Lease
	tether  *tether.Tether
}

// Run serves until ctx ends or a client says Stop. Jobs keep running afterwards.
func Run(ctx context.Context, version string, options Options) error {
	if options.WithParent {
		managed.DieWithParent()
	}
	h, err := home.Locate()
	var lease *home.Lease
	if err == nil && options.TakeOver {
		lease, err = h.TakeOver(options.HostIsGone)
	} else if err == nil {
		lease, err = h.Acquire()
	}
	if err != nil {
		if tether.GiveUp(ctx, err); options.OnDemand && errors.Is(err, home.ErrElsewhere) {
			return nil // the command that wanted an engine goes there
		}
		return err
	}
	defer lease.Release()
	keepLog(h)
	p := &process{Options: options, version: version, home: h, lease: lease, tether: tether.Attach(version)}
	err = p.live(ctx)
	if p.tether.Leave(err, lease.Keep); errors.Is(err, tether.ErrOutdated) || options.OnDemand && errors.Is(err, home.ErrElsewhere) {
		slog.Info("the engine has stopped", "cause", err)
		return nil
	}
	return err
}

// live starts the engine again for as long as that can mend what ended it.
func (p *process) live(ctx context.Context) error {
	h, lease := p.home, p.lease
	for {
		switch err := p.serve(ctx); {
		case errors.Is(err, errAgain):
		case errors.Is(err, home.ErrPurged):
			const deletionTime = time.Second
			time.Sleep(deletionTime)
			if err := lease.Check(); errors.Is(err, home.ErrElsewhere) {
				return err
			} else if err != nil {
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
func (p *process) serve(ctx context.Context) (err error) {
	h, options := p.home, p.Options
	config, mistakes := h.Config()
	if err := h.Prepare(); err != nil {
		return err
	}
	nodes := &nodesDoor{home: h, lease: p.lease}
	nodes.review()
	defer nodes.Close()
	e, err := engine.Open(h, p.lease, config, p.tether.Terms())
	if err != nil {
		return markUnusable(err)
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	p.lease.Keep = true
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
		if err := h.AwaitPurge(life, e.KeepDatabase, nodes.review); errors.Is(err, home.ErrPurged) {
			end(err)
		} else if life.Err() == nil {
			slog.Warn("a deleted state folder will go unnoticed until the next start", "error", err)
		}
	}()
	host, _ := os.Hostname() // the lease has checked it
	about := &pb.Engine{Version: p.version, Host: host, Pid: int32(os.Getpid()), StateDirectory: h.State}
	var extras annexes
	keeper := grants.NewKeeper(h, p.tether.Terms())
	reload := func() ([]string, error) {
		known := keeper.Notes()
		err := extras.reload(h, e)
		return slices.DeleteFunc(keeper.Notes(), func(note string) bool { return slices.Contains(known, note) }), err
	}
	server := rpc.NewServer(life, e, rpc.Process{About: about, Grants: keeper, Stop: end, Reload: reload, Troubles: extras.troubles})
	keeper.Serve = server.OpenRemote
	extras.open(config, nodes.servedBy(server), newMetricsAnnex(h, server), keeper, &retention{engine: e})
	owner := rpc.Caller{Name: home.UserName() + "@" + host, Role: rpc.Owner}.Always
	passedOn, fromSupervisor := p.tether.Serve(func(terms workflow.Terms) {
		e.SetTerms(terms)
		keeper.SetTerms(terms)
	})
	doors := []func(){
		server.Open(rpc.Door{Listener: listener, Identify: owner}),
		server.Open(rpc.Door{Listener: passedOn, Identify: owner}),
		server.Open(rpc.Door{Listener: fromSupervisor, Identify: rpc.AdministratorOn(host)}),
	}
	managed.OnHangup(life, func() error { return extras.reload(h, e) })
	managed.Ready()
	slog.Info("the engine has started", "version", p.version, "pid", os.Getpid(), "socket", h.Socket())
	if options.OnDemand {
		go leaveWhenIdle(life, end, e, server, &extras)
		defer context.AfterFunc(p.tether.Outdated(), func() { end(tether.ErrOutdated) })()
	}

	<-life.Done()
	cause := context.Cause(life)
	e.FinishHooks()
	for _, shut := range doors {
		shut()
	}
	annexWanted := extras.wanted()
	extras.close()
	_, unsettled, unknown := e.LiveRuns(context.WithoutCancel(ctx))
	if p.lease.Keep = annexWanted || unsettled > 0 || unknown != nil; errors.Is(cause, errIdle) && (unsettled > 0 || annexWanted) {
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
