// Package machine makes throw-away machines for tests: namespaces over an overlay
// of this host's root, in which a test may install packages and add accounts.
package machine

import (
	"bufio"
	"cmp"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

//go:embed machine.sh
var script []byte

// An Init is the command that a machine runs as its first process.
type Init string

// The kinds of machine.
const (
	// Systemd runs the journal, D-Bus and logind, and whatever a test enables.
	Systemd Init = "exec /lib/systemd/systemd"
	// Plain runs nothing.
	Plain Init = "plain"
)

// hangLimit only turns a hang into a failure.
const hangLimit = 4 * time.Minute

// powerOff is SIGRTMIN+4, as the C library counts.
const powerOff = syscall.Signal(38)

// A Machine has its own disk, processes, accounts and loopback network.
type Machine struct {
	// Account is root's, so that m.Run and the like act as root.
	*Account

	t      testing.TB
	init   Init
	dir    string
	shared []string

	keeper   int       // the process that holds the disk
	power    *exec.Cmd // ends with the first process; nil while the machine is off
	first    *os.Process
	accounts int
}

// Unavailable says why this host cannot run a machine, or returns nil.
func Unavailable(init Init) error {
	needs := []string{"/usr/lib/libnss_extrausers.so.2", "/usr/bin/ip"}
	if init == Systemd {
		needs = append(needs, "/lib/systemd/systemd", "/lib/systemd/system/dbus.service", "/usr/lib/systemd/user/dbus.socket", "/usr/share/pam-configs/systemd")
	}
	for _, path := range needs {
		if _, err := os.Stat(path); err != nil {
			return fmt.Errorf("%w (Debian: systemd dbus dbus-user-session libpam-systemd libnss-extrausers iproute2)", err)
		}
	}
	if out, err := exec.Command("unshare", "--mount", "--pid", "--net", "--cgroup", "--fork", "true").CombinedOutput(); err != nil {
		return fmt.Errorf("making namespaces: %w: %s", err, out)
	}
	return nil
}

// Start boots a machine that lasts as long as the test. It keeps its files under
// parent. That folder and the other shared ones are the same inside as outside.
func Start(t testing.TB, init Init, parent string, shared ...string) *Machine {
	t.Helper()
	m := &Machine{t: t, init: init, shared: append(shared, parent)}
	m.Account = &Account{Name: "root", Home: "/root", m: m}
	var err error
	m.dir, err = os.MkdirTemp(parent, "machine")
	m.check(err)
	cgroups, err := cgroupTable("sluice-test-" + rand.Text())
	m.check(errors.Join(err, os.Chmod(m.dir, 0o755), os.WriteFile(m.own("cgroups"), []byte(cgroups), 0o644)))
	// A child forked meanwhile would hold the file open, which keeps it from running.
	syscall.ForkLock.RLock()
	err = os.WriteFile(m.own("machine.sh"), script, 0o755)
	syscall.ForkLock.RUnlock()
	m.check(err)
	m.keep()
	m.Boot()
	return m
}

func (m *Machine) own(name string) string { return filepath.Join(m.dir, name) }

func (m *Machine) check(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

// keep starts the process that holds the disk. It removes the whole machine when
// its input closes, which happens however this process ends.
func (m *Machine) keep() {
	m.t.Helper()
	keeper := exec.Command("unshare", "--mount", m.own("machine.sh"), "keep")
	life, err := keeper.StdinPipe()
	m.check(err)
	m.t.Cleanup(func() {
		if m.t.Failed() && m.power != nil && m.init == Systemd {
			m.t.Logf("the end of the machine's journal:\n%s", m.Try("journalctl --lines=60 --no-hostname").Output)
		}
		life.Close()
		_ = keeper.Wait()
		if m.power != nil {
			_ = m.power.Wait()
		}
	})
	m.launch(keeper)
	m.keeper = keeper.Process.Pid
}

// launch starts a part of the script, and returns the line with which it says that it is ready.
func (m *Machine) launch(cmd *exec.Cmd) string {
	m.t.Helper()
	log, err := os.CreateTemp(filepath.Dir(m.dir), "console")
	m.check(err)
	defer log.Close()
	m.check(os.Remove(log.Name()))
	cmd.Dir, cmd.Env, cmd.Stderr = "/", []string{Path}, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of Ctrl-C
	out, err := cmd.StdoutPipe()
	m.check(cmp.Or(err, cmd.Start()))
	line, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		said, _ := os.ReadFile(fmt.Sprint("/proc/self/fd/", log.Fd()))
		m.t.Fatalf("%s failed:\n%s", cmd, said)
	}
	return line
}

// Boot starts a machine that is off, and waits until its enabled units have started or failed.
func (m *Machine) Boot() {
	m.t.Helper()
	power := exec.Command("nsenter", slices.Concat(
		[]string{"--mount", "--target", fmt.Sprint(m.keeper), m.own("machine.sh"), "boot", string(m.init)}, m.shared)...)
	line := m.launch(power)
	pid, err := strconv.Atoi(strings.TrimSpace(line))
	m.check(cmp.Or(err, os.WriteFile(m.own("pid"), []byte(line), 0o644)))
	m.power = power
	m.first, _ = os.FindProcess(pid)
	if m.init == Systemd {
		m.Run(`until [ -S /run/systemd/private ]; do sleep 0.02; done
			until [[ $(systemctl is-system-running --wait) =~ running|degraded ]]; do sleep 0.02; done`)
	} else {
		m.Run(`until read -r child </proc/1/task/1/children; [[ $child && $(</proc/1/comm) = bash ]]; do sleep 0.02; done`)
	}
}

// Shutdown stops the machine in good order. Its disk is kept, but not /run.
func (m *Machine) Shutdown() { m.t.Helper(); m.stop(powerOff) }

// CutPower kills all of the machine's processes at once. What they wrote is kept, synced or not.
func (m *Machine) CutPower() { m.t.Helper(); m.stop(syscall.SIGKILL) }

// Reboot is Shutdown, then Boot.
func (m *Machine) Reboot() { m.t.Helper(); m.Shutdown(); m.Boot() }

// Crash is CutPower, then Boot.
func (m *Machine) Crash() { m.t.Helper(); m.CutPower(); m.Boot() }

func (m *Machine) stop(signal syscall.Signal) {
	m.t.Helper()
	m.check(m.first.Signal(signal))
	hung := time.AfterFunc(hangLimit, func() { _ = m.first.Kill() })
	_ = m.power.Wait()
	m.power = nil
	if !hung.Stop() {
		m.t.Error("the machine did not shut down")
	}
	m.check(errors.Join(os.Remove(m.own("pid")), exec.Command(m.own("machine.sh"), "clear_cgroups").Run()))
}

// HostPath leads from this host to a file of the running machine. No absolute
// symbolic link may be on the way, since it would lead back out.
func (m *Machine) HostPath(path string) string {
	return filepath.Join("/proc", strconv.Itoa(m.first.Pid), "root", path)
}
