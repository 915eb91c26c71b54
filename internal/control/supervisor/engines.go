package supervisor

import (
	"context"

	pb "sluice/api/sluice/v1"
	"sluice/internal/interface/account"
)

// A Presence is how a user's engine stands.
type Presence uint8

// The presences. Their numbers are those of the API.
const (
	// Absent is not running, and has no reason to.
	Absent Presence = iota
	Starting
	Running
	// Stopped was told to, and has reason to come back.
	Stopped
	// Missing has failed, and is being brought back.
	Missing
)

func (u *user) presenceLocked() Presence {
	switch {
	case u.link != nil && u.link.ready:
		return Running
	case u.link != nil:
		return Starting
	case !enrolled(u.uid):
		return Absent
	case u.stopped:
		return Stopped
	case u.failure == nil:
		return Starting
	}
	return Missing
}

// An Engine is what the supervisor knows of one.
type Engine struct {
	UID      uint32
	Presence Presence
	Version  string
	Failure  error
	// API is set while it is Running. Its replies are the user's own words.
	API pb.SluiceClient

	user *user
}

// User gives the name of the engine's user. It may have to be looked up.
func (e Engine) User() string { return e.user.name() }

// Engines lists those that run or have reason to.
func (s *Supervisor) Engines() (engines []Engine) {
	for _, u := range s.knownUsers() {
		if e := u.describe(); e.Presence != Absent {
			engines = append(engines, e)
		}
	}
	return engines
}

// EngineOf describes the engine of a user, given by name or number.
func (s *Supervisor) EngineOf(ctx context.Context, name string) (Engine, error) {
	who, err := account.Named(ctx, name)
	if err != nil {
		return Engine{}, err
	}
	return s.user(who.UID).describe(), nil
}

// Start brings the engine up, unless it is running.
func (e Engine) Start() (Engine, error) {
	_, err := e.user.ensure()
	return e.user.describe(), err
}

func (u *user) describe() Engine {
	u.mu.Lock()
	defer u.mu.Unlock()
	e := Engine{UID: uint32(u.uid), Presence: u.presenceLocked(), Failure: u.failure, user: u}
	if e.Presence == Running {
		e.Version, e.API = u.link.version, pb.NewSluiceClient(u.link.api)
	}
	return e
}
