package supervisor

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"sluice/internal/interface/account"
)

const (
	// startLimit is how long an engine may take to show itself; recovering may then take longer.
	startLimit = time.Minute
	// restAfterFailure keeps any caller from making root fork without end.
	restAfterFailure = 500 * time.Millisecond
	// An engine that keeps dying is brought back at growing intervals.
	firstRetry, lastRetry = 1500 * time.Millisecond, 5 * time.Minute
)

// A user is one account's engine, or the lack of one.
type user struct {
	supervisor *Supervisor
	uid        account.UID
	known      standingCache
	starts     singleflight.Group
	changed    chan struct{} // wakes the one start that can be waiting

	mu       sync.Mutex // also guards their place on the roster
	link     *link      // nil while no engine is tied
	failure  error      // of the last engine or start
	failedAt time.Time
	stopped  bool // on purpose
	reviving bool
	retry    time.Duration
	recheck  *time.Timer // of a standing that is in doubt
	tiedAt   time.Time
}

func newUser(s *Supervisor, uid account.UID) *user {
	return &user{supervisor: s, uid: uid, changed: make(chan struct{}, 1)}
}

func (u *user) update(change func()) {
	u.mu.Lock()
	change()
	u.mu.Unlock()
	select {
	case u.changed <- struct{}{}:
	default:
	}
}

// engine returns the link to an engine that is tied, ready or not.
func (u *user) engine() *link {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.link
}

// outcome gives a ready engine, or a failure since a time, or neither.
func (u *user) outcome(since time.Time) (*link, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	switch {
	case u.link != nil && u.link.ready:
		return u.link, nil
	case u.link == nil && u.failedAt.After(since):
		return nil, u.failure
	}
	return nil, nil
}

// ensure returns a ready engine, which it starts if need be.
func (u *user) ensure() (*link, error) {
	l, err, _ := u.starts.Do("", func() (any, error) {
		u.mu.Lock()
		rest := time.Until(u.failedAt.Add(restAfterFailure))
		u.mu.Unlock()
		time.Sleep(rest)
		if l, _ := u.outcome(time.Now()); l != nil {
			return l, nil
		}
		l, err := u.start()
		if err != nil {
			slog.Warn("an engine did not start", "user", u.name(), "error", err)
			u.update(func() { u.failure, u.failedAt = err, time.Now() })
		}
		return l, err
	})
	return l.(*link), err
}

// A BarredError says that the settings do not allow a user something.
type BarredError string

func (e BarredError) Error() string { return string(e) }

func (u *user) start() (*link, error) {
	s, began := u.supervisor, time.Now()
	who, err := u.standing()
	if err != nil {
		return nil, err
	} else if who.barred != "" && !enrolled(u.uid) { // what was begun may finish
		return nil, BarredError(who.barred)
	}
	if err := u.confine(); err != nil {
		return nil, err
	}
	// An engine that is leaving, or one that has yet to tie itself again, makes a launch do nothing.
	launched, again, pause := make(chan error, 1), time.After(0), 50*time.Millisecond
	var launchErr error
	for {
		select {
		case <-s.ctx.Done():
			return nil, s.ctx.Err()
		case <-u.changed:
		case launchErr = <-launched:
			again, pause = time.After(pause), min(2*pause, 2*time.Second)
		case <-again: // by now, the engine has had time to say why it failed
			switch l, err := u.outcome(began); {
			case l != nil || err != nil:
			case u.engine() != nil:
				again = time.After(time.Second)
			case launchErr != nil:
				return nil, fmt.Errorf("the system did not start it, as when an account has expired; the journal says why (%w)", launchErr)
			case time.Since(began) > startLimit:
				return nil, errors.New("an engine is running, but does not answer the system service; `sluice stop` ends it")
			default:
				go func() { launched <- s.launcher.Launch(s.ctx, who.Account) }()
			}
		}
		if l, err := u.outcome(began); l != nil || err != nil {
			return l, err
		}
	}
}

func (u *user) confine() error {
	who, err := u.standing()
	if who.Name == "" {
		return err
	}
	return u.supervisor.launcher.Confine(u.supervisor.ctx, u.uid, u.supervisor.Config().limitsOf(who.Account).share())
}

// keepUp tries to bring the engine back for as long as it is missed.
func (u *user) keepUp() {
	s := u.supervisor
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.reviving {
		return
	}
	u.reviving = true
	go func() {
		for pause, missed := u.nextRetry(); missed; pause, missed = u.nextRetry() {
			select {
			case <-s.ctx.Done():
				return
			case <-time.After(pause):
			}
			if u.missed() {
				s.reviving <- struct{}{}
				done := time.AfterFunc(5*time.Second, func() { <-s.reviving }) // a slow one gives up its turn
				if _, _ = u.ensure(); done.Stop() {
					<-s.reviving
				}
			}
		}
	}()
}

func (u *user) nextRetry() (pause time.Duration, missed bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.reviving = u.missedLocked(); u.reviving {
		u.retry = min(max(2*u.retry, firstRetry), lastRetry)
	}
	return u.retry, u.reviving
}

func (u *user) missed() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.missedLocked()
}

func (u *user) missedLocked() bool { return u.link == nil && !u.stopped && enrolled(u.uid) }
