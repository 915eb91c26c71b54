package system_test

import (
	"strconv"
	"testing"
)

func TestBadSettings(t *testing.T) {
	u := localUser(t)
	run := u.Submit(`<job id="a"><command>echo >began; sleep 600</command></job>`)
	u.AwaitFile("began")
	for config, want := range map[string]string{
		"\n[sites.local]\ncors = 2":            "config.toml:3: unknown key sites.local.cors",
		"[sites.slurm]\npoll_interval = 30":    `config.toml:2: sites.slurm.poll_interval: "30" is ambiguous without a unit`,
		"[sites.local]\ncores = \"4\"":         "config.toml:2: sites.local.cores: write a whole number",
		"\n[sites.gpu]\nqueue = \"gpu\"":       `config.toml:2: sites.gpu.kind: write "slurm"`,
		"[sites]\nslurm = {options = \"--x\"}": "config.toml:2: sites.slurm.options: write a list",
		"[sites.pbs]\n\noptions = [\"x\"]":     "config.toml:3: sites.pbs.options: ",
		"[metrics]\nretention = \"9d\"":        "retention belongs above the first [section]",
		"retention = \"never\"":                "remove the key to keep every run",
		"retention = \"90\"":                   "90d for days",
		"[sites.local]\nmemory = 16G":          "config.toml:2: cannot read `memory = 16G`",
		"idle_exit = \"0s\"\n[sites.local":     "config.toml:1: idle_exit: the duration must be more than zero",
		"\ndefault_site = \"gpu\"":             `config.toml:2: default_site: there is no site "gpu"`,
	} {
		u.Configure(config)
		contains(t, u.Exits(2, "submit", "flow.xml", "--site", "local"), want)
		contains(t, u.Exits(0, "status"), run)
	}
	u.KillEngine()
	u.Exits(0, "cancel", run)
	u.Exits(1, "wait", run)
	u.Exits(0, "stop")
}

func TestStateDirMustBeBeyondDoubt(t *testing.T) {
	u := localUser(t)
	for _, config := range []string{`state_dir = "here"`, `state_dir = 3`, `state_dir = /tmp`} {
		u.Configure("\n" + config)
		out := u.Exits(2, "status")
		contains(t, out, "config.toml:2: ")
		contains(t, out, "state_dir")
	}
	state := "state_dir = '" + u.Home + "/state'\n"
	u.Configure(state)
	u.Exits(0, "status")
	u.Configure("idle_exit = 5m\n" + state + "[sites.local")
	contains(t, u.Exits(0, "stop"), "The engine has stopped")
}

func TestReloadReachesLiveRuns(t *testing.T) {
	u := localUser(t)
	u.Configure("[sites.local]\nmax_jobs = 1")
	run := u.Submit(`<foreach var="n" range="1..3"><job id="j${n}"><command>echo >$n; sleep 600</command></job></foreach>`)
	engine := u.Engine().PID

	u.Configure("[sites.local]\nmax_jobs = 3\ncors = 2")
	contains(t, u.Exits(2, "reload"), "config.toml:3: unknown key sites.local.cors")
	contains(t, u.Exits(0, "why", run, "j2"), "max_jobs 1")

	u.Configure("[sites.local]\nmax_jobs = 3\n[metrics]\nlisten = '127.0.0.1:0'\ntoken_file = '/nowhere/token'")
	contains(t, u.Try("reload").Stderr, "metrics.token_file")
	contains(t, u.Exits(0, "why", run, "j2"), "max_jobs 1")

	u.Configure("[sites.local]\n\u00a0max_jobs\u00a0= 2")
	u.Exits(0, "reload")
	u.AwaitFile("2")
	contains(t, u.Exits(0, "why", run, "j3"), "max_jobs 2")

	u.Configure("")
	u.Shell(`kill -HUP "$1"`, strconv.Itoa(engine))
	u.AwaitFile("3")
	if now := u.Engine().PID; now != engine {
		t.Errorf("the engine was %d and is %d", engine, now)
	}
	u.Exits(0, "cancel", run)
}

func TestStateDirChangesUnderTheEngine(t *testing.T) {
	u := localUser(t)
	run := u.Submit(job(`id="j"`, gate("go")))
	for _, folder := range []string{"/first", "/second"} {
		u.Configure("\nstate_dir = '" + u.Home + folder + "'")
		result := u.Try("status")
		contains(t, result.Stdout, run)
		contains(t, result.Stderr, "config.toml:2: state_dir has changed", "sluice stop")
		contains(t, u.Exits(0, "stop"), "has stopped")
		equal(t, "the notice after a stop", u.Try("status").Stderr, "")
		contains(t, u.Exits(0, "version"), u.Home+folder)
	}
	u.Write("go", "")
	u.Exits(0, "wait", run)
}

func TestMissingHome(t *testing.T) {
	u := localUser(t)
	u.Env = append(u.Env, "SLUICE_HOME=", "HOME=/proc/nobody")
	contains(t, u.Exits(3, "status"), "your home folder, /proc/nobody, does not exist")
}
