package system_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/test/harness"
)

// The tests in this file are the conformance suite: every site passes them all.

func TestOrderAndOutput(t *testing.T) {
	onEachSite(t, func(t *testing.T, u *harness.User) {
		run := u.Submit(job(`id="first"`, "echo 1 > first; echo out; echo err > /dev/stderr; exec > >(sleep 0.3; cat); printf 'no end'") +
			`<foreach var="i" range="1..5">` + job(`id="mid-${i}" after="first"`, `sleep 0.$i; cat first > "mid-$i"`) + `</foreach>` +
			job(`id="last" after="mid-*"`, "cat mid-* > last"))
		u.Exits(0, "wait", run)
		equal(t, "last", u.Read("last"), "1\n1\n1\n1\n1\n")
		equal(t, "the log", u.Exits(0, "logs", run, "first"), "out\nerr\nno end")
		harness.Eventually(t, "only the job that printed had left a file", func() bool { return len(u.Files(".sluice")) == 1 })
	})
}

func TestFailuresAreFailures(t *testing.T) {
	onEachSite(t, func(t *testing.T, u *harness.User) {
		run := u.Submit(job(`id="code"`, "echo the cause; exit 7") +
			job(`id="pipe"`, "false | cat") +
			job(`id="early"`, "false; true") +
			job(`id="child"`, "sh -c 'kill -KILL $$'; true") +
			job(`id="killed"`, "kill -KILL $$") +
			job(`id="missing"`, "no-such-program") +
			job(`id="nowhere" dir="absent"`, "true") +
			job(`id="perl" shell="perl"`, "exit 3;") +
			job(`id="descendant" after="code"`, "touch ran") +
			job(`id="bystander"`, "true"))
		contains(t, u.Exits(1, "wait", run), "code failed: exit code 7", "the cause")
		u.Expect(run, map[string]string{
			"code": "failed 1 exit_code", "pipe": "failed 1 exit_code", "early": "failed 1 exit_code", "child": "failed 1 exit_code",
			"missing": "failed 1 exit_code", "perl": "failed 1 exit_code", "descendant": "skipped", "bystander": "succeeded 1 success",
		})
		jobs := u.Jobs(run)
		equal(t, "a killed job", jobs["killed"].State, "failed")
		equal(t, "a job without its directory", jobs["nowhere"].State, "failed")
		contains(t, jobs["nowhere"].Reason, "could not start", "cannot enter")
		contains(t, jobs["descendant"].Reason, "code")
	})
}

func TestRetries(t *testing.T) {
	onEachSite(t, func(t *testing.T, u *harness.User) {
		run := u.Submit(job(`id="flaky" retries="3" retry-delay="1s"`, `date +%s%N >> starts; echo "try $SLUICE_ATTEMPT"; [ "$SLUICE_ATTEMPT" = 3 ]`) +
			job(`id="hopeless" retries="1"`, "false") + job(`id="next" after="flaky"`, "true"))
		u.Exits(1, "wait", run)
		u.Expect(run, map[string]string{"flaky": "succeeded 3 success", "hopeless": "failed 2 exit_code", "next": "succeeded 1 success"})
		equal(t, "the second attempt's log", u.Exits(0, "logs", run, "flaky", "--attempt", "2"), "try 2\n")
		if starts := pidsIn(t, u.Read("starts")); time.Duration(starts[1]-starts[0]) < time.Second {
			t.Errorf("the retry did not wait: %v", starts)
		}
	})
}

func TestTimeLimit(t *testing.T) {
	onEachSite(t, func(t *testing.T, u *harness.User) {
		// Batch systems are asked for whole minutes. The job claims success when it is told to stop.
		run := u.Submit(job(`id="slow" walltime="2s" retries="1"`,
			`echo "$SLUICE_WALLTIME_SECONDS" >> limits; [ "$SLUICE_ATTEMPT" = 1 ] || exit 9; trap 'exit 0' TERM; sleep 600 & echo $! > pid; wait`))
		u.Exits(1, "wait", run)
		contains(t, u.Exits(0, "why", run, "slow"), "timeout")
		want := "2\n4\n"
		if u.Site != "local" && u.Pack == "never" {
			want = "2\n120\n"
		}
		equal(t, "the limits", u.Read("limits"), want)
		awaitDeath(t, pidsIn(t, u.Read("pid")))
	})
}

func TestCancel(t *testing.T) {
	onEachSite(t, func(t *testing.T, u *harness.User) {
		const tree = `sleep 600 & a=$!; (trap '' TERM; exec sleep 600) & echo $$ $a $! > "$SLUICE_JOB"; wait`
		run := u.Submit(job(`id="a"`, tree) + job(`id="b"`, tree) + job(`id="after-a" after="a"`, "true") + job(`id="after-b" after="b"`, "true"))
		a, b := pidsIn(t, u.AwaitFile("a")), pidsIn(t, u.AwaitFile("b"))
		if u.Site == "slurm" && u.Pack == "never" {
			// Without cgroups, Slurm loses sight of a process whose parent has ended.
			defer u.Kill(a[2])
			defer u.Kill(b[2])
			a, b = a[:2], b[:2]
		}
		u.Exits(0, "cancel", run, "a")
		awaitDeath(t, a)
		equal(t, "that the other job lives", harness.Alive(b[0]), true)
		u.Exits(0, "cancel", run)
		u.Exits(1, "wait", run)
		awaitDeath(t, b)
		u.Expect(run, map[string]string{"a": "cancelled 1 cancelled", "b": "cancelled 1 cancelled", "after-a": "skipped", "after-b": "cancelled"})
	})
}

func TestValuesStayText(t *testing.T) {
	onEachSite(t, func(t *testing.T, u *harness.User) {
		values := []string{`it's "quoted" \n\`, "$(touch injected) `touch injected` ${HOME} !! %j *", "two\n#SBATCH --partition=none\nlines", "  é ☃ -n "}
		table := "n,value\n"
		for i, value := range values {
			table += fmt.Sprintf("%d,\"%s\"\n", i, strings.ReplaceAll(value, `"`, `""`))
		}
		u.Write("values.csv", table)
		const parameter = "carriage\r\nreturn'; touch injected; '"
		run := u.Submit(`<param name="p"/><param name="sluice_command" value="true"/><foreach csv="values.csv">`+job(`id="../${n}"`, `printf %s "$value" > "got-$n"; printf %s "$p" > "p-$n"`+"\n#PBS -t 7-9\n#SBATCH --partition=none")+`</foreach>`,
			"--set", "p="+parameter)
		u.Exits(0, "wait", run)
		for i, value := range values {
			equal(t, "a value", u.Read(fmt.Sprint("got-", i)), value)
			equal(t, "the parameter", u.Read(fmt.Sprint("p-", i)), parameter)
		}
		if _, err := os.Stat(filepath.Join(u.Dir, "injected")); err == nil {
			t.Error("a value ran as a command")
		}
	})
}

func TestEachRunHasItsOwnEnvironment(t *testing.T) {
	onEachSite(t, func(t *testing.T, u *harness.User) {
		base := u.Env
		u.Env = append(slices.Clone(base), "OF_ENGINE=1")
		u.Exits(0, "status")
		u.Write("sub/keep", "")
		u.Write(".bashrc", "exit 1")
		for _, secret := range []string{"hunter-one", "hunter-two \xff\n"} {
			u.Env = append(slices.Clone(base), "SECRET="+secret, "SBATCH_PARTITION=none", "SQUEUE_FORMAT=%j", "SLURM_MEM_PER_GPU=1", "PBS_DPREFIX=#",
				"SSH_CLIENT=1", "SHLVL=0", "HOME="+u.Dir)
			u.Prefix = []string{"sh", "-c", `umask 027; ulimit -S -s 4000; exec "$@"`, "sh"}
			run := u.Submit(`<env name="SET" value="by workflow"/>` + job(`id="j" cores="2" memory="100M" dir="sub"`,
				`printf %s "$SECRET" > secret; echo "$SET $(umask) $(ulimit -s) $SLUICE_JOB $SLUICE_CORES $SLUICE_MEMORY_MB $OF_ENGINE$SBATCH_PARTITION$SLURM_MEM_PER_GPU$PBS_DPREFIX." > facts; cat; echo done`))
			u.Exits(0, "wait", run)
			equal(t, "the secret", u.Read("sub/secret"), secret)
			equal(t, "the facts", u.Read("sub/facts"), "by workflow 0027 4000 j 2 100 .\n")

			log, _ := os.ReadFile(filepath.Join(u.Home, "engine.log"))
			shown := string(log) + u.Exits(0, "run", "flow.xml", "--site", u.Site, "--cores", "8", "--dry-run") + u.Exits(0, "why", run, "j", "--json")
			for _, path := range u.Files(".sluice") {
				// PBS cannot carry an environment, so it lies in a private file for as long as a job may need it.
				if info, err := os.Stat(path); err == nil && u.Site == "pbs" && info.Name() == "environment" && info.Mode() == 0o600 {
					continue
				}
				content, _ := os.ReadFile(path)
				shown += string(content)
			}
			if strings.Contains(shown, "hunter") {
				t.Errorf("the environment shows in:\n%s", shown)
			}
		}
		info, err := os.Stat(filepath.Join(u.Dir, ".sluice"))
		must(t, err)
		equal(t, "the mode of .sluice", info.Mode().Perm(), 0o700)
	})
}

func TestLimitsAndPriority(t *testing.T) {
	onEachSite(t, func(t *testing.T, u *harness.User) {
		const alone = `mkdir busy; echo "$SLUICE_JOB" >> order; sleep 0.1; rmdir busy`
		run := u.Submit(`<group name="g" max-jobs="1">` +
			job(`id="low" priority="-1"`, alone) + job(`id="plain"`, alone) + job(`id="long" estimate="1h"`, alone) +
			job(`id="feeder"`, gate("go")+"; "+alone) + job(`id="urgent" after="feeder" priority="5"`, alone) + `</group>`)
		harness.Eventually(t, "the first job had its place", func() bool { return u.Jobs(run)["feeder"].Attempts == 1 })
		contains(t, u.Exits(0, "why", run, "plain"), "group g")
		contains(t, u.Exits(0, "why", run, "urgent"), "waits for feeder")
		u.Write("go", "")
		u.Exits(0, "wait", run)
		equal(t, "the order", u.Read("order"), "feeder\nurgent\nlong\nplain\nlow\n")
	})
}

func TestImpossibleRequestsAreRefused(t *testing.T) {
	onEachSite(t, func(t *testing.T, u *harness.User) {
		u.Write("flow.xml", "<workflow>\n"+job(`id="fine"`, "touch ran")+job(`id="wide" cores="9999"`, "true")+job(`id="big" memory="900T"`, "true")+
			job(`id="many" nodes="99"`, "true")+job(`id="cards" gpus="99"`, "true")+"</workflow>")
		contains(t, u.Exits(2, "submit", "flow.xml", "--site", u.Site),
			`flow.xml:3: job "wide" asks for 9999 cores`, `flow.xml:4: job "big" asks for 900T`, `flow.xml:5: job "many" asks for 99 nodes`, "flow.xml:6:")
		contains(t, u.Exits(0, "status", "--json"), `"runs":`, "[]")
	})
}

func TestJobsOutliveTheEngine(t *testing.T) {
	onEachSite(t, func(t *testing.T, u *harness.User) {
		const command = `echo $$ >> "$SLUICE_JOB"; echo before; until [ -e "end-$SLUICE_JOB" ]; do sleep 0.2; done; echo after`
		run := u.Submit(job(`id="good"`, command) + job(`id="bad"`, command+"; exit 4") + job(`id="long"`, command) + job(`id="next" after="good"`, "true"))
		ending := pidsIn(t, u.AwaitFile("good")+" "+u.AwaitFile("bad"))
		u.AwaitFile("long")
		u.Exits(0, "stop")
		u.Write("end-good", "")
		u.Write("end-bad", "")
		awaitDeath(t, ending)
		harness.Eventually(t, "the next job ran", func() bool { return u.Jobs(run)["next"].State == "succeeded" })
		u.KillEngine()
		u.Write("end-long", "")
		u.Exits(1, "wait", run)
		u.Expect(run, map[string]string{"good": "succeeded 1 success", "bad": "failed 1 exit_code", "long": "succeeded 1 success"})
		equal(t, "the log", u.Exits(0, "logs", run, "long"), "before\nafter\n")
	})
}

func TestRunFolderDeleted(t *testing.T) {
	onEachSite(t, func(t *testing.T, u *harness.User) {
		run := u.Submit(job(`id="a"`, "echo a >> ledger; "+gate("go")) + job(`id="b" after="a"`, "echo b >> ledger"))
		u.AwaitFile("ledger")
		harness.Eventually(t, "the folder was deleted", func() bool { return os.RemoveAll(filepath.Join(u.Dir, ".sluice")) == nil })
		u.Write("go", "")
		u.Exits(0, "wait", run)
		equal(t, "the ledger", u.Read("ledger"), "a\nb\n")
	})
}

func TestModules(t *testing.T) {
	onEachSite(t, func(t *testing.T, u *harness.User) {
		_, err := os.Stat("/usr/share/modules/init/bash")
		harness.Need(t, err)
		u.Write("modules/tool/1.2", "#%Module\nsetenv TOOL_VERSION 1.2\n")
		u.Env = append(u.Env, "MODULEPATH="+filepath.Join(u.Dir, "modules"))
		run := u.Submit(job(`id="has" modules="tool/1.2"`, `echo "$TOOL_VERSION" > version`) + job(`id="lacks" modules="absent"`, "true"))
		u.Exits(1, "wait", run)
		u.Expect(run, map[string]string{"has": "succeeded 1 success", "lacks": "failed 1 exit_code"})
		equal(t, "the version", u.Read("version"), "1.2\n")
	})
}

func TestMontageReplay(t *testing.T) {
	onEachSite(t, func(t *testing.T, u *harness.User) {
		file := sharedData(t, "dax/Montage_100.xml")
		u.Exits(0, "run", file, "--replay", "0.02", "--site", u.Site, "--pack", u.Pack, "--cores", "16", "--name", "montage")
		var listed, expanded struct {
			Jobs []struct {
				ID    string
				After []string
				Last  struct {
					Started time.Time `json:"started_at"`
					Ended   time.Time `json:"ended_at"`
				} `json:"last_attempt"`
			}
		}
		must(t, json.Unmarshal([]byte(u.Exits(0, "jobs", "montage", "--json")), &listed))
		must(t, json.Unmarshal([]byte(u.Exits(0, "expand", file, "--json")), &expanded))
		ended, edges := map[string]time.Time{}, 0
		for _, job := range listed.Jobs {
			ended[job.ID] = job.Last.Ended
		}
		for i, job := range expanded.Jobs {
			for _, parent := range job.After {
				if edges++; ended[parent].IsZero() || listed.Jobs[i].Last.Started.Before(ended[parent]) {
					t.Errorf("%s started before %s ended", job.ID, parent)
				}
			}
		}
		equal(t, "the edges checked", edges, 233)
	})
}
