package harness

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"sluice/test/cluster"
	"sluice/test/machine"
)

// Machine boots a throw-away machine, in which Sluice is not installed. It sees
// Binary and the shared folders at the same paths as this host.
func Machine(t testing.TB, init machine.Init, shared ...string) *machine.Machine {
	t.Helper()
	Need(t, machine.Unavailable(init))
	return machine.Start(t, init, scratch, shared...)
}

// InstallBinary makes the freshly built sluice a machine's /usr/bin/sluice.
func InstallBinary(t testing.TB, m *machine.Machine) {
	t.Helper()
	m.Run(`install "$1" /usr/bin/sluice`, Binary(t))
}

// SlurmIn starts a cluster in a machine, where Slurm's commands then need no
// setting. A reboot ends its daemons and jobs; Revive brings the daemons back.
func SlurmIn(t testing.TB, m *machine.Machine, extra ...string) *cluster.Cluster {
	t.Helper()
	Need(t, cluster.Unavailable())
	c := own(t, func(dir string, extra ...string) (*cluster.Cluster, error) {
		return cluster.StartUnder(m.Prefix(), dir, extra...)
	}, extra)
	m.Run(`mkdir -p /etc/slurm; ln -sf "$1" /etc/slurm/slurm.conf`, c.Config())
	return c
}

// A guest is a User's place in a machine.
type guest struct {
	machine *machine.Machine
	account *machine.Account
}

// UserIn returns a User who is an account of a machine. They run the sluice on
// their PATH, without SLUICE_HOME, and the ids of their processes are the machine's.
func UserIn(t testing.TB, m *machine.Machine, a *machine.Account) *User {
	t.Helper()
	u := &User{t: t, Dir: filepath.Join(a.Home, awkwardName), Home: filepath.Join(a.Home, ".local/state/sluice"),
		Site: "local", Pack: "never", guest: &guest{m, a}}
	u.Env = []string{machine.Path}
	a.Run(`mkdir -p "$1"`, u.Dir)
	t.Cleanup(u.showLog)
	return u
}

func (u *User) inside(ctx context.Context, argv []string) *exec.Cmd {
	cmd := u.guest.account.Command(ctx, slices.Concat(u.Prefix, argv)...)
	cmd.Dir, cmd.Env = u.Dir, append(cmd.Env, u.Env...)
	return cmd
}

// Folder makes a temporary folder that every machine and account can read.
func Folder(t testing.TB) string {
	t.Helper()
	folder, err := os.MkdirTemp(scratch, "folder")
	if err := cmp.Or(err, os.Chmod(folder, 0o755)); err != nil {
		t.Fatal(err)
	}
	return folder
}
