package daemon

import (
	"log/slog"
	"slices"
	"sync"

	"sluice/internal/control/engine"
	"sluice/internal/control/home"
)

// An annex is something that the engine keeps up beside its socket, as the settings say.
type annex interface {
	// Apply is called at the start and at each reload. After an error, it is as it was.
	Apply(home.Config) error
	// Wanted keeps an idle engine from leaving.
	Wanted() bool
	// Trouble is why it is not in force, if it should be.
	Trouble() error
	Close()
}

type annexes struct {
	mu     sync.Mutex
	all    []annex
	config home.Config
}

// open takes the annexes with the one whose change is hardest to undo last.
func (a *annexes) open(config home.Config, all ...annex) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.all, a.config = all, config
	for _, each := range all {
		if err := each.Apply(config); err != nil {
			slog.Warn("some settings are not in force", "error", err)
		}
	}
}

// reload puts all of the settings in force, or none.
func (a *annexes) reload(h home.Home, e *engine.Engine) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	config, err := h.Config()
	if err != nil {
		return err
	}
	for i, each := range a.all {
		if err := each.Apply(config); err != nil {
			for _, changed := range a.all[:i] {
				_ = changed.Apply(a.config) // at worst it is off, as after a start
			}
			return err
		}
	}
	a.config = config
	e.Retune(config)
	slog.Info("the settings were read again")
	return nil
}

func (a *annexes) settings() home.Config {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.config
}

func (a *annexes) wanted() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.ContainsFunc(a.all, annex.Wanted)
}

func (a *annexes) troubles() (all []error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, each := range a.all {
		if err := each.Trouble(); err != nil {
			all = append(all, err)
		}
	}
	return all
}

func (a *annexes) close() {
	a.mu.Lock()
	all := a.all
	a.all = nil
	a.mu.Unlock()
	for _, each := range all {
		each.Close()
	}
}
