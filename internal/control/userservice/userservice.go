// Package userservice has a user's own systemd keep their engine running.
package userservice

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"sluice/internal/control/home"
	"sluice/internal/control/tether"
	"sluice/internal/interface/userunit"
	"sluice/internal/workflow"
)

// A Service is the user service of one engine, installed or not.
type Service struct {
	home home.Home
	unit userunit.Unit
	host string
}

// Of names the service of an engine. Each SLUICE_HOME has its own.
func Of(h home.Home) (Service, error) {
	name := "sluice.service"
	if os.Getenv("SLUICE_HOME") != "" {
		sum := sha256.Sum256([]byte(h.Dir))
		name = fmt.Sprintf("sluice-%x.service", sum[:4])
	}
	folder, noFolder := os.UserHomeDir()
	host, noHost := os.Hostname()
	return Service{h, userunit.In(folder, name), host}, errors.Join(noFolder, noHost)
}

// Here reports whether the service is installed for this host.
func (s Service) Here() bool { return s.unit.Host() == s.host }

// Start returns once the service's engine is ready, or at once if systemd thinks that it is.
func (s Service) Start(ctx context.Context) error {
	manager, err := userunit.FindManager()
	if err != nil {
		return err
	}
	return manager.Start(ctx, s.unit)
}

// Install sets the service up and starts it. It calls stop to end an engine that is in the way.
func (s Service) Install(ctx context.Context, stop func() error) error {
	if tether.Serves(ctx) && home.Exists(tether.CallerSocket) {
		return workflow.Problems{{Cause: "this host's system service already keeps your engine running, also after a logout or a reboot", Fix: "there is nothing to install"}}
	}
	manager, err := userunit.FindManager()
	if errors.Is(err, userunit.ErrNoManager) {
		return fmt.Errorf("%w; log in directly rather than through su or sudo, or run `%s`", err, EnableLingering())
	} else if err != nil {
		return fmt.Errorf("%w; Sluice works without it, as any command starts the engine", err)
	}
	spec, err := s.spec()
	if err != nil {
		return err
	}
	// Before anything is changed, since the state may be another host's.
	lease, err := s.home.Acquire()
	if err == nil {
		lease.Release()
	} else if !errors.Is(err, home.ErrBusy) {
		return err
	}
	// Installed first, so that a command that comes in between starts the unit.
	if err := manager.Install(ctx, s.unit, spec); err != nil {
		return errors.Join(err, userunit.Uninstall(ctx, s.unit))
	}
	if err := errors.Join(manager.Stop(ctx, s.unit), stop()); err != nil {
		return err
	}
	if err := manager.Start(ctx, s.unit); err != nil {
		return fmt.Errorf("the service is installed, but its engine did not start; see `journalctl --user -u %s` and %s", s.unit.Name(), s.home.Log())
	}
	return nil
}

func (s Service) spec() (userunit.Spec, error) {
	program, err := ownPath()
	env := append(workflow.Environment(os.Environ()).Addresses(), "HOME="+os.Getenv("HOME"), "PATH="+os.Getenv("PATH"))
	if i := slices.Index(env, "SLUICE_HOME="+os.Getenv("SLUICE_HOME")); i >= 0 && os.Getenv("SLUICE_HOME") != "" {
		env[i] = "SLUICE_HOME=" + s.home.Dir // absolute
	}
	if all := append([]string{program}, env...); !utf8.ValidString(strings.Join(all, " ")) {
		bad := all[slices.IndexFunc(all, func(text string) bool { return !utf8.ValidString(text) })]
		err = workflow.Problems{{Cause: fmt.Sprintf("%+q is not valid UTF-8", bad), Fix: "systemd needs paths in UTF-8"}}
	}
	spec := userunit.Spec{Host: s.host, Program: program, Env: env}
	if os.Getenv("SLUICE_HOME") == "" {
		spec.YieldTo = tether.CallerSocket
	}
	return spec, err
}

// ownPath prefers the path by which the program was called, which may be a link that upgrades move.
func ownPath() (string, error) {
	called, _ := exec.LookPath(os.Args[0])
	found, _ := os.Stat(called)
	if running, _ := os.Stat("/proc/self/exe"); os.SameFile(found, running) {
		return filepath.Abs(called)
	}
	return os.Executable()
}

// Uninstall stops the service and removes it, and reports whether there was one.
func (s Service) Uninstall(ctx context.Context) (bool, error) {
	if s.unit.Host() == "" {
		return false, nil
	}
	return true, userunit.Uninstall(ctx, s.unit)
}

// EnableLingering is the command that lets this user's services run while they are logged out.
func EnableLingering() string { return "loginctl enable-linger " + home.UserName() }
