// Package launcher lets root start an engine as its user, under the site's PAM rules.
// The engine outlives whoever started it.
package launcher

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"github.com/coreos/go-systemd/v22/util"

	"sluice/internal/interface/account"
	"sluice/internal/interface/command"
	"sluice/internal/workflow"
)

// A Share is how much of the host an engine may use with its local jobs. A zero is no limit.
type Share struct {
	Cores, Processes uint
	Memory           workflow.Size
}

// A Launcher starts engines in one way.
type Launcher interface {
	// Launch returns once the engine is ready, or at the latest when it has ended. It does no harm if one is running.
	Launch(context.Context, account.Account) error
	// Confine sets the share of an engine, whether or not it is running.
	Confine(context.Context, account.UID, Share) error
}

// ForHost returns the way that this host allows.
func ForHost() (Launcher, error) {
	if util.IsRunningSystemd() {
		return units{}, nil
	}
	program, err := os.Executable()
	return runuser{program}, err
}

// units starts instances of sluice-engine@.service.
type units struct{}

func unit(uid account.UID) string { return fmt.Sprintf("sluice-engine@%d.service", uid) }

func (units) Launch(ctx context.Context, user account.Account) error {
	_, err := command.System(ctx, "systemctl", "start", unit(user.UID))
	return err
}

func (units) Confine(ctx context.Context, uid account.UID, share Share) error {
	property := func(name string, value int64, suffix string) string {
		if value == 0 {
			return name + "="
		}
		return name + "=" + strconv.FormatInt(value, 10) + suffix
	}
	_, err := command.System(ctx, "systemctl", "set-property", "--runtime", unit(uid),
		property("CPUQuota", 100*int64(share.Cores), "%"), property("MemoryMax", int64(share.Memory), ""), property("TasksMax", int64(share.Processes), ""))
	return err
}

// runuser is for a host without systemd, such as a container.
type runuser struct{ program string }

func (r runuser) Launch(_ context.Context, user account.Account) error {
	cmd := exec.Command(command.LookPath(command.SystemEnvironment, "runuser"), "--user", user.Name, "--", r.program, "daemon", "--on-demand")
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
	cmd.Env = append([]string{"SLUICE_LISTEN=" + os.Getenv("SLUICE_LISTEN")}, command.SystemEnvironment...)
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("runuser: %w", err)
	}
	return nil
}

// Confine does nothing: only a unit has a cgroup to limit.
func (runuser) Confine(context.Context, account.UID, Share) error { return nil }
