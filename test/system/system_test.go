// Package system_test runs the built program against real processes, a real
// Slurm, real file systems, and a PBS that is real if the PATH leads to one.
package system_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"sluice/test/cluster"
	"sluice/test/harness"
	"sluice/test/pbs"
)

func TestMain(m *testing.M) { harness.Main(m) }

// onEachSite runs a test once for every kind of site, and in pilots.
func onEachSite(t *testing.T, test func(*testing.T, *harness.User)) {
	t.Parallel()
	t.Run("local", func(t *testing.T) { test(t, localUser(t)) })
	t.Run("slurm", func(t *testing.T) { t.Parallel(); test(t, slurmUser(t, harness.Slurm(t))) })
	t.Run("packed", func(t *testing.T) { test(t, packedUser(t, harness.Slurm)) })
	onEachPBS(t, test)
	t.Run("pbs-packed", func(t *testing.T) {
		u := pbsUser(t, withoutHistory)
		u.Pack = "always"
		test(t, u)
	})
}

var (
	withoutHistory = pbs.Config{}
	withHistory    = pbs.Config{History: true}
	torque         = pbs.Config{Torque: true, History: true}
	pbsKinds       = map[string]pbs.Config{"pbs": withoutHistory, "pbs-history": withHistory, "torque": torque}
)

// onEachPBS runs a test on the real PBS if there is one, and else on each kind of stand-in.
func onEachPBS(t *testing.T, test func(*testing.T, *harness.User)) {
	for name, config := range pbsKinds {
		if !harness.RealPBS() || config == withoutHistory {
			t.Run(name, func(t *testing.T) { test(t, pbsUser(t, config)) })
		}
	}
}

// pbsUser uses the real PBS, as it is, if there is one.
func pbsUser(t *testing.T, config pbs.Config) *harness.User {
	if !harness.RealPBS() {
		u, _ := standInUser(t, config)
		return u
	}
	harness.NeedRealPBS(t)
	u := localUser(t)
	u.Site = "pbs"
	u.Configure(briskPolling)
	return u
}

// standInUser has a PBS to themselves, which the test can disturb.
func standInUser(t *testing.T, config pbs.Config) (*harness.User, *pbs.Server) {
	if harness.RealPBS() {
		t.Skip("this test needs the stand-in, and the PATH leads to a real PBS")
	}
	t.Parallel()
	server, u := harness.StandIn(t, config), harness.NewUser(t)
	u.Site = "pbs"
	u.PutOnPath(server.Bin())
	u.Configure(briskPolling)
	return u, server
}

func packedUser(t *testing.T, on func(testing.TB) *cluster.Cluster) *harness.User {
	t.Parallel()
	u := slurmUser(t, on(t))
	u.Pack = "always"
	return u
}

func localUser(t *testing.T) *harness.User {
	t.Parallel()
	return harness.NewUser(t)
}

// slurmUser polls often, so that tests need not wait long for Slurm's verdicts, and
// has small pilots, which fit beside other tests' jobs.
func slurmUser(t *testing.T, c *cluster.Cluster) *harness.User {
	u := harness.NewUser(t)
	u.Site, u.Env = "slurm", append(u.Env, c.Variable())
	u.Configure(briskPolling)
	return u
}

const briskPolling = "[sites.pbs]\npoll_interval = \"2s\"\npilot_cores = 4\n[sites.slurm]\npoll_interval = \"2s\"\npilot_cores = 4\n"

// job makes an element whose command needs no escaping.
func job(attributes, command string) string {
	return fmt.Sprintf("<job %s><command><![CDATA[%s]]></command></job>\n", attributes, command)
}

// gate is a command that waits until the test makes a file.
func gate(file string) string { return "until [ -e " + file + " ]; do sleep 0.2; done" }

// intercept puts a script in front of a command; $real is the one that it hides.
func intercept(t *testing.T, u *harness.User, command, script string) {
	t.Helper()
	bin := filepath.Join(u.Dir, "bin")
	hidden := u.Shell("PATH=${PATH//\"$1:\"/}; command -v \"$2\"", bin, command)
	u.Write("bin/"+command, fmt.Sprintf("#!/bin/bash\nreal=%s here=${0%%/bin/*}\n%s\n", hidden, script))
	u.PutOnPath(bin)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %#v, want %#v", what, got, want)
	}
}

func pidsIn(t *testing.T, text string) (pids []int) {
	for field := range strings.FieldsSeq(text) {
		pid, err := strconv.Atoi(field)
		must(t, err)
		pids = append(pids, pid)
	}
	return pids
}

func awaitDeath(t *testing.T, pids []int) {
	t.Helper()
	for _, pid := range pids {
		harness.Eventually(t, fmt.Sprint("process ", pid, " ended"), func() bool { return !harness.Alive(pid) })
	}
}

// needCommand runs a command that takes privilege or an optional package.
func needCommand(t *testing.T, argv ...string) {
	t.Helper()
	if out, err := exec.Command(argv[0], argv[1:]...).CombinedOutput(); err != nil {
		harness.Need(t, fmt.Errorf("%s does not work here: %w", argv[0], errors.Join(err, errors.New(string(out)))))
	}
}

// mount runs a command that mounts something on dir, until the test ends.
func mount(t *testing.T, dir string, argv ...string) {
	t.Helper()
	needCommand(t, append(argv, dir)...)
	t.Cleanup(func() { _ = exec.Command("umount", "--lazy", dir).Run() })
}

// sharedData returns the path of a public data file, which is not part of the project.
func sharedData(t *testing.T, name string) string {
	path, _ := filepath.Abs(filepath.Join("../../../shared/data", name))
	if _, err := os.Stat(path); err != nil {
		t.Skip("the public data is not beside the checkout: ", err)
	}
	return path
}
