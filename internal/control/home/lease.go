package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

var (
	// ErrBusy means that this host already runs an engine on the state.
	ErrBusy = errors.New("an engine is already running on this state")
	// ErrElsewhere means that another host owns the state.
	ErrElsewhere = errors.New("the engine belongs to another host")
)

// A Lease is the sole right to run an engine on a Home.
type Lease struct {
	home Home
	host string
	lock *flock.Flock
}

// Acquire takes the lease. The state stays with the host that first had it,
// even while no engine runs, until another host is told to take over.
func (h Home) Acquire(takeOver bool) (*Lease, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	if err := h.Prepare(); err != nil {
		return nil, err
	}
	l := &Lease{home: h, host: host, lock: flock.New(filepath.Join(h.Dir, "engine.lock"))}
	locked, err := l.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("locking %s: %w", l.lock.Path(), err)
	}
	err = l.Check()
	unowned := errors.Is(err, fs.ErrNotExist)
	switch {
	case !locked && (err == nil || unowned):
		err = fmt.Errorf("%w (%s, on %s); `sluice stop` ends it", ErrBusy, h.Dir, host)
	case !locked && takeOver:
		err = fmt.Errorf("an engine on another host is still running on %s; run `sluice stop` there first", h.Dir)
	case unowned || takeOver:
		err = renameio.WriteFile(l.ownerFile(), []byte(host+"\n"), 0o600)
	}
	if err != nil {
		l.Release()
		return nil, err
	}
	return l, nil
}

func (l *Lease) ownerFile() string { return filepath.Join(l.home.Dir, "owner") }

// Check fails if another host owns the state. Some network file systems keep
// locks to one host, so the lock alone does not tell.
func (l *Lease) Check() error {
	content, err := os.ReadFile(l.ownerFile())
	if owner := strings.TrimSpace(string(content)); err == nil && owner != l.host {
		return fmt.Errorf("%w: %s has the state in %s; use Sluice there or, if that host is gone, run `sluice daemon --take-over` here",
			ErrElsewhere, owner, l.home.Dir)
	}
	return err
}

// Release gives the lease back.
func (l *Lease) Release() { _ = l.lock.Close() }
