// Package supervisor is the system service, which runs as root. It learns each caller from
// the kernel, starts or adopts that user's engine, and passes the connection on.
//
// It keeps only a list of users. It parses no workflow, opens no path that a user
// controls, and takes whatever an engine says as that user's own words.
package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"sluice/internal/control/home"
	"sluice/internal/control/tether"
	"sluice/internal/interface/account"
	"sluice/internal/interface/durable"
	"sluice/internal/interface/launcher"
	"sluice/internal/workflow"
)

// atOnce bounds how many users' engines are started at boot, or given terms, at one time.
const atOnce = 8

// A Supervisor looks after the engines of one host. Its methods are safe for concurrent use.
type Supervisor struct {
	ctx      context.Context
	launcher launcher.Launcher
	reviving chan struct{} // has room for atOnce
	changing sync.Mutex    // held through a reload or a drain

	mu      sync.Mutex
	config  *Config
	drained string
	users   map[account.UID]*user
}

// New reads the settings and the state. The supervisor works until ctx ends.
func New(ctx context.Context) (*Supervisor, error) {
	config, err, unknown := readConfig(ctx)
	switch {
	case err != nil:
		return nil, err
	case os.Getuid() != 0:
		return nil, errors.New("the supervisor must run as root; `sluice service install` sets up a service for one user")
	case unknown != nil:
		slog.Warn("the settings have names that are not known at present", "error", unknown)
	}
	s := &Supervisor{ctx: ctx, config: config, users: map[account.UID]*user{}, reviving: make(chan struct{}, atOnce)}
	for _, dir := range []string{tether.RunDir, tether.StateDir} {
		if err := cmp.Or(os.MkdirAll(dir, 0o755), os.Chmod(dir, 0o755)); err != nil {
			return nil, err
		}
	}
	s.launcher, err = launcher.ForHost()
	drained, drainErr := tether.Drained()
	s.drained = drained
	return s, cmp.Or(err, drainErr, os.MkdirAll(rosterDir, 0o700))
}

// Revive brings back the engine of each user on the roster, unless it is still there.
func (s *Supervisor) Revive() error {
	uids, err := roster()
	for _, uid := range uids {
		u := s.user(uid)
		u.update(func() { u.stopped = false })
		u.keepUp()
	}
	return err
}

// Config returns the settings that are in force.
func (s *Supervisor) Config() *Config {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.config
}

// Drained gives the words for a drain, or "" if there is none.
func (s *Supervisor) Drained() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.drained
}

// Reload reads the settings, and puts them in force if they are sound and accept agrees.
func (s *Supervisor) Reload(ctx context.Context, accept func(*Config) error) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	config, err, unknown := readConfig(ctx)
	if err = cmp.Or(err, unknown, home.CheckHostConfig()); err == nil {
		err = accept(config)
	}
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.config = config
	s.mu.Unlock()
	slog.Info("the settings were read again")
	return s.announce(func(u *user) error { u.sendTerms(); return u.confine() })
}

// Drain has every engine refuse runs and start no jobs, also after a reboot. It brings
// back those that were stopped, as only they can tell whether their jobs are over.
func (s *Supervisor) Drain(reason string) error {
	if err := s.changeDrain(func() error { return durable.WriteFile(tether.DrainFile, []byte(reason), 0o644) }); err != nil {
		return err
	}
	return s.Revive()
}

// Undrain ends a drain.
func (s *Supervisor) Undrain() error {
	return s.changeDrain(func() error { return discard(tether.DrainFile) })
}

func (s *Supervisor) changeDrain(change func() error) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	if err := change(); err != nil {
		return err
	}
	drained, err := tether.Drained()
	s.mu.Lock()
	s.drained = drained
	s.mu.Unlock()
	return cmp.Or(err, s.announce(func(u *user) error { u.sendTerms(); return nil }))
}

// announce does something for each user whose engine is running.
func (s *Supervisor) announce(tell func(*user) error) error {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, u := range s.knownUsers() {
		group.Go(func() error {
			if u.engine() == nil {
				return nil
			}
			if err := tell(u); err != nil {
				return fmt.Errorf("the change did not reach the engine of %s: %w", u.name(), err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (s *Supervisor) knownUsers() []*user {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.users), func(a, b *user) int { return cmp.Compare(a.uid, b.uid) })
}

func (s *Supervisor) user(uid account.UID) *user {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.users[uid] == nil {
		s.users[uid] = newUser(s, uid)
	}
	return s.users[uid]
}

func (s *Supervisor) termsFor(who standing) workflow.Terms {
	own := s.Config().limitsOf(who.Account)
	terms := workflow.Terms{
		Drained: s.Drained(), Barred: who.barred,
		MaxRuns: int(own.MaxRuns), MaxWorkflowJobs: int(own.MaxWorkflowJobs), MaxJobs: int(own.MaxJobs), Memory: own.Memory.Value,
	}
	if !own.Remote {
		terms.NoRemote = "the administrator does not allow remote access"
	}
	return terms
}
