package service

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice/test/harness"
	"sluice/test/machine"
)

func TestEngineRunsAsItsCaller(t *testing.T) {
	onEachHost(t, func(t *testing.T, h *host) {
		h.Write("/etc/security/limits.d/lab.conf", "@lab - nofile 777\n")
		u := h.person(h.AddNetworkAccount("ldap1", "lab", "staff"))
		run := u.Submit(`<job id="a"><command>echo "$(id -un) $(id -Gn | xargs -n1 | sort | xargs) $(ulimit -Hn)"</command></job>`)
		u.Exits(0, "wait", run)
		equal(t, "the job's user, groups and limit", u.Exits(0, "logs", run, "a"), "ldap1 lab ldap1 staff 777\n")
		contains(t, u.Exits(0, "events", run), "ldap1@")
		equal(t, "engines", h.engines(), "[{ldap1 running}]")
		if h.systemd {
			contains(t, h.Read(fmt.Sprintf("/proc/%d/cgroup", u.Engine().PID)), fmt.Sprintf("user-%d.slice/sluice-engine@%[1]d.service", u.account.UID))
			contains(t, h.Run("journalctl --unit sluice --priority info..info --output cat"), "an engine is ready user=ldap1")
		}

		u.Exits(0, "stop")
		h.awaitEngines("[]")
		// A program needs only the one address.
		contains(t, u.account.Run("grpcurl -plaintext unix:///run/sluice/sluice.sock sluice.v1.Sluice/ListRuns"), run)

		u.Exits(0, "stop")
		if h.systemd {
			expired := h.person(h.AddAccount("expired"))
			h.Run("chage --expiredate 1 expired")
			contains(t, expired.Exits(3, "status"), "the system did not start it")
		}
		u.account.Run(`echo rubbish >.local/state/sluice/state.db`)
		contains(t, u.Exits(3, "status"), "state.db")
		u.account.Run(`rm .local/state/sluice/state.db; sluice status`)

		namesake := h.person(h.AddNetworkAccount("twin"))
		h.Run(`echo twin:x:999:999::/:/bin/sh >>/etc/passwd`)
		contains(t, namesake.Exits(3, "status"), "are both named twin")
	})
}

func TestRestartsKillNoJob(t *testing.T) {
	onEachHost(t, func(t *testing.T, h *host) {
		u := h.person(h.AddAccount("user1"))
		run := u.Submit(gated)
		u.AwaitFile("first")
		engine := u.Engine().PID

		h.restartService()
		h.awaitEngines("[{user1 running}]")
		equal(t, "the engine after the service's restart", u.Engine().PID, engine)

		u.KillEngine()
		harness.Eventually(t, "the engine was brought back", func() bool { return u.Engine().PID != 0 })
		if h.systemd {
			h.Run("systemctl restart 'sluice-engine@*'")
			engine = u.Engine().PID
			h.Run("systemctl kill --kill-who=main --signal=KILL 'sluice-engine@*'")
			harness.Eventually(t, "the engine went with its unit", func() bool { now := u.Engine().PID; return now != 0 && now != engine })
		}

		u.Exits(0, "stop")
		h.awaitEngines("[{user1 stopped}]")
		u.Exits(0, "status")
		u.finish(run)
		u.Expect(run, map[string]string{"first": "succeeded 1 success", "second": "succeeded 1 success"})
		equal(t, "starts", u.Read("first"), "\n")
	})
}

func TestBootRestartsEnginesWithUnfinishedRuns(t *testing.T) {
	onEachHost(t, func(t *testing.T, h *host) {
		busy, done := h.person(h.AddNetworkAccount("busy")), h.person(h.AddAccount("done"))
		done.Exits(0, "wait", done.Submit(`<job id="a"><command>true</command></job>`))
		done.Exits(0, "stop")
		run := busy.Submit(gated)
		busy.AwaitFile("first")
		for starts, stop := range []func(){h.CutPower, h.Shutdown} {
			h.boot(stop)
			harness.Eventually(t, "the job was run again", func() bool { return len(busy.Read("first")) == starts+2 })
			equal(t, "engines", h.engines(), "[{busy running}]")
		}
		busy.finish(run)
	})
}

func TestLooseEngineIsAdopted(t *testing.T) {
	t.Parallel()
	h := newHost(t, machine.Systemd)
	h.Run("sluice admin drain disks; systemctl stop sluice sluice.socket")
	u := h.person(h.AddAccount("user1"))
	u.Write("flow.xml", "<workflow>"+gated+"</workflow>")
	contains(t, u.Exits(2, "submit", "flow.xml", "--site", "local"), "drained the service: disks")
	contains(t, h.Try("sluice admin status").Output, "cannot reach the system service")
	engine := u.Engine().PID

	h.Run("systemctl start sluice; sluice admin undrain")
	h.awaitEngines("[{user1 running}]")
	u.finish(u.Submit(gated))
	equal(t, "the engine", u.Engine().PID, engine)
}

func TestWatchdogReplacesAHungSupervisor(t *testing.T) {
	t.Parallel()
	h := newHost(t, machine.Systemd)
	h.Write("/etc/systemd/system/sluice.service.d/quick.conf", "[Service]\nWatchdogSec=3\nTimeoutAbortSec=1\n")
	h.Run("systemctl daemon-reload; systemctl restart sluice")
	pid := h.supervisor()
	time.Sleep(4 * time.Second)
	equal(t, "the supervisor, after its watchdog's time", h.supervisor(), pid)

	h.Run(`kill -STOP "$1"`, strconv.Itoa(pid))
	harness.Eventually(t, "another was started", func() bool { now := h.supervisor(); return now != pid && now != 0 })
	contains(t, h.log(), "Watchdog timeout")
	equal(t, "engines", h.engines(), "[]")
}

func TestUpgradeOutlastsARefusedStart(t *testing.T) {
	t.Parallel()
	h := newHost(t, machine.Systemd)
	u := h.person(h.AddAccount("user1"))
	run := u.Submit(gated)
	u.AwaitFile("first")
	h.Run("chage --expiredate 1 user1")
	harness.InstallBinary(t, h.Machine)
	h.restartService()
	harness.Eventually(t, "the start was refused", func() bool { return strings.Contains(h.Run("sluice admin status"), "the system did not start it") })
	h.Run("chage --expiredate -1 user1")
	finishesOnce(t, u.User, run)
}

func TestSystemServiceComesBeforeTheUsersOwn(t *testing.T) {
	t.Parallel()
	h := newHost(t, machine.Systemd)
	u := h.person(h.AddAccount("user1"))
	h.Run("systemctl stop sluice sluice.socket")
	logOut := u.account.LogIn()
	u.Exits(0, "service", "install")
	u.Exits(0, "stop")

	h.Run("systemctl start sluice")
	contains(t, u.Exits(2, "service", "install"), "system service already keeps your engine")
	u.Shell("systemctl --user start sluice")
	run := u.Submit(gated)
	u.AwaitFile("first")
	equal(t, "the engine's keeper", statusOfService(t, u.User).RunBy, "system_service")
	logOut()
	h.Run(`systemctl stop "user@$1"`, strconv.Itoa(u.account.UID))
	finishesOnce(t, u.User, run)
}
