package service

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"sluice/test/harness"
	"sluice/test/machine"
)

// A host is a machine that runs the system service.
type host struct {
	*machine.Machine
	t       *testing.T
	systemd bool
}

// A person is an account that uses Sluice.
type person struct {
	*harness.User
	account *machine.Account
}

// onEachHost runs a test under a real systemd, and under socket activation alone.
func onEachHost(t *testing.T, test func(t *testing.T, h *host)) {
	t.Parallel()
	for name, init := range map[string]machine.Init{"systemd": machine.Systemd, "plain": machine.Plain} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newHost(t, init))
		})
	}
}

func newHost(t *testing.T, init machine.Init) *host {
	deploy, err := filepath.Abs("../../deploy")
	if err != nil {
		t.Fatal(err)
	}
	h := &host{harness.Machine(t, init, deploy), t, init == machine.Systemd}
	harness.InstallBinary(t, h.Machine)
	for _, program := range []string{"curl", "promtool", "strace", "perl", "grpcurl"} {
		h.provide(program)
	}
	h.Run(`cd "$1"; cp systemd/* /etc/systemd/system; cp pam/debian /etc/pam.d/sluice; install -D -m 644 -t /etc/sluice service.toml`, deploy)
	if h.systemd {
		h.Run("systemctl enable --quiet --now sluice")
	} else {
		h.startSupervisor()
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the service's log:\n", h.log())
		}
	})
	return h
}

// provide gives the machine's users a program that may lie where they cannot see it, as in GOPATH.
func (h *host) provide(program string) {
	h.t.Helper()
	path, err := exec.LookPath(program)
	if harness.Need(h.t, err); strings.HasPrefix(path, "/usr/") {
		return
	}
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		install := h.Command(h.t.Context(), "install", "/dev/stdin", "/usr/local/bin/"+program)
		install.Stdin = file
		err = install.Run()
	}
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *host) startSupervisor() {
	h.Run(`mkdir -p /run/sluice; rm -f /run/sluice/*
		setsid systemd-socket-activate -l /run/sluice/sluice.sock -l /run/sluice/admin.sock sluice supervisor >>/var/log/sluice 2>&1 &
		echo $! >/run/sluice.pid
		until [ -S /run/sluice/admin.sock ]; do sleep 0.01; done; sluice admin status`)
}

func (h *host) supervisor() int {
	script := "cat /run/sluice.pid"
	if h.systemd {
		script = "systemctl show --value --property MainPID sluice"
	}
	pid, _ := strconv.Atoi(h.Run(script))
	return pid
}

func (h *host) restartService() {
	if h.systemd {
		h.Run("systemctl restart sluice")
		return
	}
	h.Kill(h.supervisor())
	h.startSupervisor()
}

// boot starts a machine that was stopped in some way.
func (h *host) boot(stop func()) {
	stop()
	if h.Boot(); !h.systemd {
		h.startSupervisor()
	}
}

func (h *host) log() string {
	return h.Try("cat /var/log/sluice 2>/dev/null || journalctl --no-pager --output cat --unit 'sluice*'").Output
}

func (h *host) configure(toml string) {
	h.t.Helper()
	h.Write("/etc/sluice/service.toml", toml)
	h.Run(map[bool]string{true: "systemctl reload sluice", false: "sluice admin reload"}[h.systemd])
}

func (h *host) person(a *machine.Account) person { return person{harness.UserIn(h.t, h.Machine, a), a} }

// engines gives each user's state as `admin status` has it.
func (h *host) engines() string {
	h.t.Helper()
	var status struct {
		Engines []struct{ User, State string }
	}
	if err := json.Unmarshal([]byte(h.Run("sluice admin status --json")), &status); err != nil {
		h.t.Fatal(err)
	}
	return fmt.Sprint(status.Engines)
}

func (h *host) awaitEngines(want string) {
	h.t.Helper()
	harness.Eventually(h.t, "the engines were "+want, func() bool { return h.engines() == want })
}

// gated is a job that notes each start, and ends once the file "go" exists. Another follows it.
const gated = `<job id="first"><command>echo >>first; until [ -e go ]; do sleep 0.1; done</command></job>
	<job id="second" after="first"><command>echo >>second</command></job>`

// finish lets a gated run end, with no call of sluice until it has.
func (p person) finish(run string) {
	p.Write("go", "")
	p.AwaitFile("second")
	p.Exits(0, "wait", run)
}
