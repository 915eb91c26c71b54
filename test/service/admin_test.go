package service

import (
	"fmt"
	"strings"
	"testing"

	"sluice/test/harness"
	"sluice/test/machine"
)

func TestAdministratorSteersAnyonesRuns(t *testing.T) {
	t.Parallel()
	h := newHost(t, machine.Systemd)
	u, operator := h.person(h.AddAccount("user1")), h.person(h.AddNetworkAccount("operator1", "operators"))
	one, two := u.Submit(gated, "--name", "one"), u.Submit(gated, "--name", "two")
	contains(t, operator.Exits(1, "admin", "runs"), "only root may")
	h.configure(`admin_group = "operators"`)
	contains(t, u.Exits(1, "admin", "cancel", "user1", "--all"), "only root and members of the group operators")

	contains(t, operator.Exits(0, "admin", "runs"), "user1", one, two)
	contains(t, operator.Exits(2, "admin", "runs", "nobody1"), `there is no user "nobody1"`)
	contains(t, operator.Exits(2, "admin", "pause", "user1"), "either a RUN or --all")
	contains(t, operator.Exits(2, "admin", "pause", "user1", "three"), `no run has the id or name "three"`)
	operator.Exits(0, "admin", "pause", "user1", "--all", "--now")
	equal(t, "states", u.Status(one).State+" "+u.Status(two).State, "paused paused")
	contains(t, u.Exits(0, "events", one), "administrator operator1@")

	u.Exits(0, "stop")
	h.awaitEngines("[{user1 stopped}]")
	contains(t, operator.Exits(0, "admin", "runs"), "runs of user1 may be left out; their engine: it is stopped")
	contains(t, h.Run("sluice admin cancel user1 two --json"), `"changed": true`)
	u.Exits(1, "wait", two)
	operator.Exits(0, "admin", "resume", "user1", one)
	u.finish(one)
	contains(t, operator.Exits(0, "admin", "runs"), "No run is unfinished")
	contains(t, h.log(), "by=operator1 user=user1")

	run := h.Run(`cd /root; echo '<workflow><job id="a"><command>sleep 600</command></job></workflow>' >flow.xml; sluice submit flow.xml --site local`)
	operator.Exits(0, "admin", "cancel", "root", run)
	contains(t, h.Run(`sluice events "$1"`, run), "administrator operator1@")
}

func TestDrainLastsUntilItIsEnded(t *testing.T) {
	t.Parallel()
	h := newHost(t, machine.Systemd)
	u := h.person(h.AddAccount("user1"))
	run := u.Submit(gated)
	u.AwaitFile("first")
	u.Exits(0, "pause", run, "--now")
	u.Exits(0, "stop")
	waited := make(chan machine.Result)
	go func() { waited <- h.Try(`sluice admin drain "new disks" --wait 2>/run/waiting`) }()
	harness.Eventually(t, "the drain waited", func() bool { return strings.Contains(h.Read("/run/waiting"), "1 job of user1, who has some frozen") })
	u.Exits(0, "resume", run)
	contains(t, u.Exits(2, "submit", "flow.xml", "--site", "local"), "drained the service: new disks")
	u.Write("go", "")
	contains(t, (<-waited).Output, "No job is running on this host")

	h.boot(h.Shutdown)
	h.awaitEngines("[{user1 running}]")
	contains(t, u.Exits(0, "why", run, "second"), "waits because the administrator has drained the service: new disks")
	u.Expect(run, map[string]string{"first": "succeeded 1 success", "second": "ready"})
	h.Run("sluice admin undrain")
	u.finish(run)
}

func TestGroupAndLimits(t *testing.T) {
	t.Parallel()
	h := newHost(t, machine.Systemd)
	u, other := h.person(h.AddNetworkAccount("first.last", "lab")), h.person(h.AddAccount("other"))
	begun := other.Submit(gated)
	h.configure(`group = "lab"
		[limits]
		max_runs = 1
		max_workflow_jobs = 3
		max_jobs = 5
		[users."first.last"]
		max_jobs = 1
		memory = "300M"
		cores = 1
		processes = 200`)
	contains(t, other.Exits(2, "submit", "flow.xml", "--site", "local"), "members of the group lab, and other is not one")
	other.finish(begun)
	harness.Eventually(t, "the engine had nothing to come back for", func() bool {
		other.Exits(0, "stop")
		return h.engines() == "[]" || other.Exits(0, "status") == ""
	})
	contains(t, other.Exits(3, "status"), "members of the group lab")

	jobs := `<foreach var="n" range="1..%d"><job id="j${n}"><command>sleep 600</command></job></foreach>`
	u.Write("big.xml", "<workflow>"+fmt.Sprintf(jobs, 4)+"</workflow>")
	contains(t, u.Exits(2, "submit", "big.xml", "--site", "local"), "has 4 jobs, and the administrator's limit is 3")
	u.Write("wide.xml", `<workflow><job id="a" memory="1G"><command>true</command></job></workflow>`)
	contains(t, u.Exits(2, "submit", "wide.xml", "--site", "local"), "300M")
	run := u.Submit(fmt.Sprintf(jobs, 3))
	contains(t, u.Exits(2, "submit", "flow.xml", "--site", "local"), "limit on unfinished runs is 1")
	contains(t, u.Exits(2, "rerun", run, "--file", "big.xml"), "limit is 3")
	contains(t, u.Exits(0, "limit", run, "--site-max-jobs", "9"), "limit of 1 still holds")
	contains(t, u.Exits(0, "why", run, "j3"), "the administrator's limit")
	share := fmt.Sprintf("systemctl show --property CPUQuotaPerSecUSec,MemoryMax,TasksMax sluice-engine@%d", u.account.UID)
	contains(t, h.Run(share), "CPUQuotaPerSecUSec=1s", "MemoryMax=314572800", "TasksMax=200")

	engine := u.Engine().PID
	h.configure("")
	harness.Eventually(t, "all jobs ran", func() bool { return u.Status(run).Counts["running"] == 3 })
	contains(t, h.Run(share), "CPUQuotaPerSecUSec=infinity", "MemoryMax=infinity")
	equal(t, "the engine", u.Engine().PID, engine)
	other.Exits(0, "status")
}

func TestMistakesInTheServicesSettings(t *testing.T) {
	t.Parallel()
	h := newHost(t, machine.Systemd)
	u := h.person(h.AddAccount("user1"))
	h.configure(`group = "root"`)
	for config, want := range map[string]string{
		"\ngruop = \"lab\"":              "service.toml:2: unknown key gruop",
		`group = "lab"`:                  `service.toml:1: group: there is no group "lab"`,
		"[limits]\nmemory = 8":           `service.toml:2: limits.memory: "8" is ambiguous`,
		"[users.user1]\n\nprocesses = 2": "service.toml:3: users.user1.processes: an engine needs at least",
		"\n[users.user2]\nmax_runs = 2":  `service.toml:2: users.user2: there is no user "user2"`,
		"[metrics]\nlisten = \"9464\"":   "service.toml:2: metrics.listen: ",
		"[users.first.last]\ncores = 1":  `like [users."first.last"]`,
		"[limits":                        "service.toml:1: cannot read",
	} {
		h.Write("/etc/sluice/service.toml", config)
		result := h.Try("sluice admin reload")
		equal(t, "the exit code", result.Code, 2)
		contains(t, result.Output, want)
	}
	h.Write("/etc/sluice/service.toml", "")
	h.Write("/etc/sluice/config.toml", "default_sit = 'x'")
	contains(t, h.Try("sluice admin reload").Output, "config.toml:1: unknown key default_sit")
	contains(t, u.Exits(3, "status"), "members of the group root")
	h.Write("/etc/sluice/service.toml", "gruop = 1")
	equal(t, "the restart's exit code", h.Try("systemctl restart sluice").Code, 1)
	harness.Eventually(t, "the journal had the mistake", func() bool { return strings.Contains(h.log(), "service.toml:1: unknown key gruop") })
}

func TestSupervisorAddsUpMetrics(t *testing.T) {
	t.Parallel()
	h := newHost(t, machine.Systemd)
	h.configure("[metrics]\nlisten = \"127.0.0.1:9464\"")
	for _, name := range []string{"user1", "user2"} {
		u := h.person(h.AddAccount(name))
		u.Configure(`idle_exit = "1s"`)
		u.Submit(gated)
		u.AwaitFile("first")
		equal(t, "the token, to a user", u.account.Read("/var/lib/sluice/metrics.token"), "")
	}
	const scrape = `curl --silent --fail --header "Authorization: Bearer $(cat /var/lib/sluice/metrics.token)" 127.0.0.1:9464/metrics`
	harness.Eventually(t, "both jobs were counted", func() bool { return strings.Contains(h.Run(scrape), `sluice_jobs{state="running"} 2`) })
	h.Run(scrape + " | promtool check metrics")
	equal(t, "without the token", h.Run("curl --silent --output /dev/null --write-out '%{http_code}' 127.0.0.1:9464/metrics"), "401")

	h.Run(`printf '\ntoken_file = "/nowhere/token"\n' >> /etc/sluice/service.toml`)
	refusal := h.Try("sluice admin reload")
	equal(t, "the exit code for a mistake", refusal.Code, 2)
	contains(t, refusal.Output, "/etc/sluice/service.toml:", "metrics.token_file: the folder /nowhere does not exist")

	// Being watched keeps no engine from leaving.
	h.Run("sluice admin cancel user1 --all; sluice admin cancel user2 --all")
	harness.Eventually(t, "the engines left", func() bool { return h.Run(scrape) != "" && h.engines() == "[]" })
}

func TestReloadReachesTheEngines(t *testing.T) {
	t.Parallel()
	h := newHost(t, machine.Systemd)
	u := h.person(h.AddAccount("user1"))
	h.Write("/etc/sluice/config.toml", "[sites.local]\nmax_jobs = 1")
	run := u.Submit(`<foreach var="n" range="1..2"><job id="j${n}"><command>echo >$n; sleep 600</command></job></foreach>`)
	contains(t, u.Exits(0, "why", run, "j2"), "max_jobs 1")
	h.Write("/etc/sluice/config.toml", "")
	h.Run("systemctl reload sluice")
	u.AwaitFile("2")
}

func TestTermsFollowAGroupThatComesBack(t *testing.T) {
	t.Parallel()
	h := newHost(t, machine.Systemd)
	u := h.person(h.AddNetworkAccount("user1", "lab"))
	h.configure(`group = "lab"`)
	h.Run("cd /var/lib/extrausers; cp group saved; sed -i /^lab:/d group; systemctl restart sluice")
	u.Shell("setsid sluice daemon >/dev/null 2>&1 &")
	h.awaitEngines("[{user1 running}]")
	u.Write("flow.xml", "<workflow>"+gated+"</workflow>")
	contains(t, u.Exits(2, "submit", "flow.xml", "--site", "local"), "cannot be looked up at present")

	h.Run("cd /var/lib/extrausers; cp saved group")
	harness.Eventually(t, "a run was taken", func() bool { return u.Try("submit", "flow.xml", "--site", "local").Code == 0 })
	u.KillEngine()
	u.finish("flow")
}

func TestUnitsOwnLimitsStay(t *testing.T) {
	t.Parallel()
	h := newHost(t, machine.Systemd)
	u := h.person(h.AddAccount("user1"))
	h.Write("/etc/systemd/system/sluice-engine@.service.d/own.conf", "[Service]\nTasksMax=500\n")
	h.Run("systemctl daemon-reload")
	u.Exits(0, "status")
	h.Write("/etc/sluice/service.toml", "[limits]\nmemory = \"1G\"")
	h.restartService()
	share := fmt.Sprintf("systemctl show --property MemoryMax,TasksMax sluice-engine@%d", u.account.UID)
	harness.Eventually(t, "both limits held", func() bool { return h.Run(share) == "MemoryMax=1073741824\nTasksMax=500" })
}
