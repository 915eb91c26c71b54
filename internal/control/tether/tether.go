package tether

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"sluice/internal/control/home"
	"sluice/internal/interface/socket"
	"sluice/internal/workflow"
)

const (
	// patience is how long an engine waits for a supervisor that is there.
	patience = 10 * time.Second
	// An engine looks for an absent supervisor often only where one is installed.
	retry, rareRetry = time.Second, time.Minute
	waitingCallers   = 256
)

// A Tether ties an engine to the supervisor whenever there is one, however either was started.
type Tether struct {
	version       string
	ctx           context.Context
	cancel        context.CancelFunc
	owner, admins chan net.Conn
	answered      func()
	outdated      context.Context
	outdate       context.CancelFunc

	mu     sync.Mutex
	conn   *net.UnixConn
	terms  workflow.Terms
	follow func(workflow.Terms) // nil until the engine is ready
}

// Attach returns once the supervisor, if there is one, has given its terms. The caller holds the lease.
func Attach(version string) *Tether {
	t := &Tether{version: version, owner: make(chan net.Conn, waitingCallers), admins: make(chan net.Conn, waitingCallers)}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	t.outdated, t.outdate = context.WithCancel(context.Background())
	if os.Getenv("SLUICE_HOME") != "" {
		return t
	}
	first, answered := context.WithTimeout(t.ctx, patience)
	t.answered = answered
	go t.keep()
	<-first.Done()
	return t
}

func (t *Tether) keep() {
	defer t.answered()
	t.setTerms(termsWithoutSupervisor())
	for usual := false; ; {
		pause := rareRetry
		if installed() {
			pause = retry
			var unknown error
			if !usual {
				if usual, unknown = usualHome(t.ctx); !usual && unknown == nil {
					t.setTerms(workflow.Terms{})
					return
				}
			}
			if usual {
				t.listen()
			}
		}
		if t.answered(); !t.sleep(pause) {
			return
		}
	}
}

func (t *Tether) sleep(d time.Duration) bool {
	select {
	case <-t.ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// listen returns when the supervisor has gone. Its last terms stay in force.
func (t *Tether) listen() {
	dialled, err := Dial(t.ctx, EngineSocket)
	if err != nil {
		return
	}
	conn := dialled.(*net.UnixConn)
	defer conn.Close()
	t.mu.Lock()
	if t.ctx.Err() == nil {
		t.conn = conn
		if t.report(Report{Stage: Starting, Version: t.version}); t.follow != nil {
			t.report(Report{Stage: Ready})
		}
	}
	t.mu.Unlock()
	for in := json.NewDecoder(socket.Receiver{From: conn, Take: t.take}); t.ctx.Err() == nil; t.answered() {
		var terms workflow.Terms
		if in.Decode(&terms) != nil {
			return
		}
		if t.setTerms(terms); programReplaced() {
			t.outdate()
		}
	}
}

func programReplaced() bool {
	path, _ := os.Executable()
	running, _ := os.Stat("/proc/self/exe")
	present, err := os.Stat(path)
	return err == nil && !os.SameFile(running, present)
}

// Outdated ends when a supervisor is there, and the engine's program has been replaced by an upgrade.
func (t *Tether) Outdated() context.Context { return t.outdated }

func (t *Tether) setTerms(terms workflow.Terms) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.terms = terms; t.follow != nil {
		t.follow(terms)
	}
}

// take sorts a connection by who made it, and does not rely on the supervisor for that.
func (t *Tether) take(conn *net.UnixConn) {
	var line chan net.Conn
	switch uid, err := socket.Peer(conn); {
	case err != nil:
	case uid == 0 && conn.LocalAddr().String() != CallerSocket:
		line = t.admins
	case int(uid) == os.Getuid():
		line = t.owner
	}
	select {
	case line <- conn:
	default:
		conn.Close()
	}
}

func (t *Tether) report(r Report) {
	if t.conn != nil {
		send(t.conn, r)
	}
}

// send ignores failure, which the reading end notices.
func send(conn net.Conn, r Report) {
	_ = conn.SetWriteDeadline(time.Now().Add(patience))
	_ = json.NewEncoder(conn).Encode(r)
}

// Terms returns those that are in force.
func (t *Tether) Terms() workflow.Terms {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.terms
}

// Serve says that the engine is ready, and has follow called with the terms now and at each change.
// It returns where the user's own callers arrive, and where the supervisor does.
func (t *Tether) Serve(follow func(workflow.Terms)) (owner, supervisor net.Listener) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.follow = follow
	follow(t.terms)
	t.report(Report{Stage: Ready})
	return socket.NewInbox(t.owner), socket.NewInbox(t.admins)
}

// ErrOutdated is the cause of an end that makes way for a new program.
var ErrOutdated = errors.New("its program has been replaced")

// Leave tells the supervisor how the engine ended, and whether it has reason to come back.
func (t *Tether) Leave(cause error, wanted bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cancel()
	switch {
	case cause != nil && !errors.Is(cause, ErrOutdated):
		t.report(failed(cause))
	case wanted && errors.Is(cause, ErrOutdated):
		t.report(Report{Stage: Outdated})
	case wanted:
		t.report(Report{Stage: Stopped})
	default:
		t.report(Report{Stage: Done})
	}
}

// GiveUp tells the supervisor why an engine did not get as far as Attach.
func GiveUp(ctx context.Context, failure error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if errors.Is(failure, home.ErrBusy) || !Serves(ctx) {
		return
	}
	if conn, err := Dial(ctx, EngineSocket); err == nil {
		send(conn, failed(failure))
		conn.Close()
	}
}

func failed(failure error) Report {
	text := failure.Error()
	report := Report{Stage: Failed, Failure: text[:min(len(text), MaxFailure)]}
	if errors.Is(failure, home.ErrElsewhere) {
		report.Stage = Elsewhere
	}
	return report
}
