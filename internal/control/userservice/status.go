package userservice

import (
	"context"
	"os"

	"sluice/internal/interface/account"
	"sluice/internal/interface/launcher"
	"sluice/internal/interface/userunit"
)

// Status is how a Service stands.
type Status struct {
	Unit, File string
	// Host is the one that it is installed for, or "".
	Host string
	// State is systemd's word for it, or "" unless it is installed here and a manager runs.
	State     string
	Lingering bool
}

// Status asks systemd about the service.
func (s Service) Status(ctx context.Context) (status Status, err error) {
	status = Status{Unit: s.unit.Name(), File: string(s.unit), Host: s.unit.Host(), Lingering: userunit.Lingering(ctx)}
	if manager, absent := userunit.FindManager(); absent == nil && s.Here() {
		status.State, err = manager.State(ctx, s.unit)
	}
	return status, err
}

// A Keeper is what runs an engine.
type Keeper string

// The keepers.
const (
	UserService   Keeper = "user_service"
	SystemService Keeper = "system_service"
	// Nobody keeps an engine that was started outside systemd, as a command does on demand.
	Nobody Keeper = "none"
	// Unknown is all that can be said of an engine on another host.
	Unknown Keeper = "unknown"
)

// KeeperOf says what runs the engine that is this process.
func (s Service) KeeperOf(host string, pid int) Keeper {
	switch {
	case host != s.host:
		return Unknown
	case userunit.Holds(s.unit.Name(), pid) && s.Here():
		return UserService
	case userunit.Holds(launcher.Unit(account.UID(os.Getuid())), pid):
		return SystemService
	default:
		return Nobody
	}
}
