// Package launcher lets root start an engine as its user, under the site's PAM rules.
// The engine outlives whoever started it.
package launcher

import (
	"context"
	"fmt"
	"os"
	"os/exec"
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

// Unit names the one that runs a user's engine.
func Unit(uid account.UID) string { return fmt.Sprintf("sluice-engine@%d.service", uid) }

func (units) Launch(ctx context.Context, user account.Account) error {
	_, err := command.System(ctx, "systemctl", "start", Unit(user.UID))
	return err
}

// Confine leaves alone what it has never set, which a drop-in may.
func (units) Confine(ctx context.Context, uid account.UID, share Share) error {
	var properties []string
	add := func(name string, value int64, suffix string) {
		if value > 0 {
			properties = append(properties, fmt.Sprint(name, "=", value, suffix))
		} else if _, err := os.Stat(fmt.Sprintf("/run/systemd/system.control/%s.d/50-%s.conf", Unit(uid), name)); err == nil {
			properties = append(properties, name+"=")
		}
	}
	add("CPUQuota", 100*int64(share.Cores), "%")
	add("MemoryMax", int64(share.Memory), "")
	add("TasksMax", int64(share.Processes), "")
	if properties == nil {
		return nil
	}
	_, err := command.System(ctx, "systemctl", append([]string{"set-property", "--runtime", Unit(uid)}, properties...)...)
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
