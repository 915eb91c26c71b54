package home

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"sluice/internal/interface/worker"
)

var (
	// ErrBusy means that this host already runs an engine on the state.
	ErrBusy = errors.New("an engine is already running on this state")
	// ErrElsewhere means that another host owns the state.
	ErrElsewhere = errors.New("the engine belongs to another host")
)

// A Lease is the sole right to run an engine on a Home.
type Lease struct {
	// Keep has the state stay with this host after Release. It starts out true
	// unless the state was nobody's.
	Keep bool

	home Home
	host string
	id   string // as two hosts may have one name
	lock *flock.Flock
}

// Acquire takes the lease. While a host keeps the state, even with no engine
// running, another gets it only by TakeOver.
func (h Home) Acquire() (*Lease, error) {
	return h.acquire(func(l *Lease, other string, locked bool) error {
		if !locked || h.answersAcross(other) {
			return h.runningOn(other)
		}
		return l.elsewhere(other)
	})
}

// acquire leaves it to contest if another host has the state.
func (h Home) acquire(contest func(l *Lease, other string, locked bool) error) (*Lease, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	if err := h.Prepare(); err != nil {
		return nil, err
	}
	l := &Lease{home: h, host: host, id: rand.Text()[:8], lock: flock.New(filepath.Join(h.Dir, "engine.lock"))}
	locked, err := l.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("locking %s: %w", l.lock.Path(), err)
	}
	switch other := h.OtherHost(); {
	case other != "":
		err = contest(l, other, locked)
	case !locked:
		err = fmt.Errorf("%w (%s, on %s); `sluice stop` ends it", ErrBusy, h.Dir, host)
	case h.namesakeAnswers(host):
		err = h.runningOn("another host named " + host)
	default:
		err = l.claim()
	}
	if err != nil {
		_ = l.lock.Close()
		return nil, err
	}
	_ = os.Remove(h.doorFile()) // of an engine that died
	refreshAllIn(h.Dir)         // another host may just have written it
	h.noteState()
	return l, nil
}

// namesakeAnswers finds an engine that neither the owner's name nor the lock has shown.
func (h Home) namesakeAnswers(host string) bool {
	if !OnLocalDisk(h.Dir) && Exists(h.ownerLink()) && Exists(h.LastingDatabase()) {
		h.awaitDoor()
	}
	crossing := h.DialNamesake(context.Background(), host)
	if crossing != nil {
		crossing.Close()
	}
	return crossing != nil
}

func (h Home) runningOn(host string) error {
	return fmt.Errorf("%w: it is running on %s, with the state in %s; `sluice stop` ends it", ErrElsewhere, host, h.Dir)
}

// ownerLink has the owning host's name and the lease's id as its target. Some network file
// systems keep locks to one host, but on all of them only one host can make a link. It
// also takes no room on a full disk.
func (h Home) ownerLink() string { return filepath.Join(h.Dir, "owner") }

func (h Home) owner() (host, id string, err error) {
	refresh(h.Dir)
	target, err := os.Readlink(h.ownerLink())
	host, id, _ = strings.Cut(target, "#")
	return host, id, err
}

func (l *Lease) sign(link string) error { return os.Symlink(l.host+"#"+l.id, link) }

// succeed takes the place of the last owner.
func (l *Lease) succeed() error {
	l.Keep = true
	draft := l.home.ownerLink() + "." + l.id
	if err := l.sign(draft); err != nil {
		return err
	}
	return os.Rename(draft, l.home.ownerLink())
}

// OtherHost names the host that owns the state, unless that is none or this one.
func (h Home) OtherHost() string {
	owner, _, _ := h.owner()
	if host, _ := os.Hostname(); owner != host {
		return owner
	}
	return ""
}

func (l *Lease) claim() error {
	switch owner, _, err := l.home.owner(); {
	case owner == l.host:
		return l.succeed()
	case errors.Is(err, fs.ErrNotExist):
		if err := l.sign(l.home.ownerLink()); !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return l.Check()
}

// Check fails unless this lease owns the state.
func (l *Lease) Check() error {
	switch owner, id, err := l.home.owner(); {
	case err == nil && owner != l.host:
		return l.elsewhere(owner)
	case err == nil && id != l.id:
		return fmt.Errorf("%w, which is also named %s and has taken over %s", ErrElsewhere, owner, l.home.Dir)
	case errors.Is(err, fs.ErrNotExist) && Exists(l.lock.Path()):
		return fmt.Errorf("%w, which has taken over %s and left", ErrElsewhere, l.home.Dir)
	default:
		return err
	}
}

func (l *Lease) elsewhere(owner string) error {
	return fmt.Errorf("%w: %s has the state in %s; %s", ErrElsewhere, owner, l.home.Dir, takeOverAdvice)
}

// Release gives the lease back, and the state too unless it is to be kept. The
// database must be closed.
func (l *Lease) Release() {
	defer l.lock.Close()
	if l.Check() != nil {
		return
	}
	// The local worker's last act is to remove its journal, which must not be a successor's.
	const patience = 5 * time.Second
	free := !l.Keep && worker.Gone(l.home.Dir, patience)
	_ = os.Remove(l.home.doorFile())
	if free && l.Check() == nil {
		_ = os.Remove(l.home.ownerLink())
	}
}
