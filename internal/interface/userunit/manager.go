package userunit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/coreos/go-systemd/v22/util"
	"github.com/prometheus/procfs"

	"sluice/internal/interface/command"
	"sluice/internal/workflow"
)

// The reasons for there being no Manager.
var (
	ErrNoSystemd = errors.New("this host does not run systemd")
	ErrNoManager = errors.New("systemd runs no user manager for you on this host")
)

// A Manager is this user's running systemd.
type Manager struct{ runtimeDir string }

// FindManager also works under cron and su, where XDG_RUNTIME_DIR is unset or someone else's.
func FindManager() (Manager, error) {
	if !util.IsRunningSystemd() {
		return Manager{}, ErrNoSystemd
	}
	dir := fmt.Sprint("/run/user/", os.Getuid())
	if _, err := os.Stat(filepath.Join(dir, "systemd", "private")); err != nil {
		return Manager{}, ErrNoManager
	}
	return Manager{dir}, nil
}

func run(ctx context.Context, env workflow.Environment, name string, args ...string) (string, error) {
	out, err := command.Run(ctx, workflow.Context{Env: append(env, "PATH=/usr/bin:/bin:"+os.Getenv("PATH"))}, "/", name, args...)
	return strings.TrimSpace(out.Stdout), err
}

func (m Manager) systemctl(ctx context.Context, args ...string) (string, error) {
	return run(ctx, workflow.Environment{"XDG_RUNTIME_DIR=" + m.runtimeDir}, "systemctl", append([]string{"--user"}, args...)...)
}

// Install writes a unit and enables it.
func (m Manager) Install(ctx context.Context, u Unit, spec Spec) error {
	if err := u.write(spec); err != nil {
		return err
	}
	// By its path, in case the manager looks for units elsewhere. This reloads the manager too.
	_, err := m.systemctl(ctx, "enable", string(u))
	return err
}

// Start returns once the unit is ready, however often it has failed before.
func (m Manager) Start(ctx context.Context, u Unit) error {
	_, _ = m.systemctl(ctx, "reset-failed", u.Name()) // fails if it is not loaded
	_, err := m.systemctl(ctx, "start", u.Name())
	return err
}

// Stop returns once the unit's engine is gone.
func (m Manager) Stop(ctx context.Context, u Unit) error {
	_, err := m.systemctl(ctx, "stop", u.Name())
	return err
}

// State is systemd's word for how a unit stands, such as active or failed.
func (m Manager) State(ctx context.Context, u Unit) (string, error) {
	return m.systemctl(ctx, "show", "--value", "--property=ActiveState", u.Name())
}

// Uninstall stops a unit and removes it. It needs no manager.
func Uninstall(ctx context.Context, u Unit) error {
	m, absent := FindManager()
	if absent == nil {
		// These fail for a unit that the manager could not load, which must be removable too.
		_ = m.Stop(ctx, u)
		_, _ = m.systemctl(ctx, "reset-failed", u.Name())
		_, _ = m.systemctl(ctx, "disable", u.Name())
	}
	err := u.remove()
	if err == nil && absent == nil {
		_, err = m.systemctl(ctx, "daemon-reload")
	}
	return err
}

// Lingering reports whether this user's manager runs while they are logged out.
func Lingering(ctx context.Context) bool {
	answer, _ := run(ctx, nil, "loginctl", "show-user", "--value", "--property=Linger", strconv.Itoa(os.Getuid()))
	return answer == "yes"
}

// Holds reports whether a process is in the unit of this name.
func Holds(name string, pid int) bool {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	groups, _ := process.Cgroups()
	return slices.ContainsFunc(groups, func(g procfs.Cgroup) bool { return filepath.Base(g.Path) == name })
}
