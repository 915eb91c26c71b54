package system_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/test/harness"
)

// layers makes jobs that note themselves in a ledger, and fail unless their
// parents are in it. Layer n waits for the file go-n.
func layers(count, width int) (elements string, ids []string) {
	for layer := range count {
		for i := range width {
			id, attributes, check := fmt.Sprintf("j%d-%d", layer, i), "", ""
			if layer > 0 {
				parents := []string{fmt.Sprintf("j%d-%d", layer-1, i), fmt.Sprintf("j%d-%d", layer-1, (i+1)%width)}
				attributes = fmt.Sprintf(`after="%s"`, strings.Join(parents, " "))
				check = fmt.Sprintf("[ -e done-%s -a -e done-%s ]; ", parents[0], parents[1])
			}
			elements += job(fmt.Sprintf(`id="%s" %s`, id, attributes), check+gate(fmt.Sprint("go-", layer))+`; echo "$SLUICE_JOB" >> ledger; : > "done-$SLUICE_JOB"`)
			ids = append(ids, id)
		}
	}
	return elements, ids
}

func ranOnce(t *testing.T, u *harness.User, run string, ids []string) {
	t.Helper()
	ledger := strings.Fields(u.Read("ledger"))
	slices.Sort(ledger)
	if !slices.Equal(ledger, slices.Sorted(slices.Values(ids))) {
		t.Errorf("the ledger has %d lines for %d jobs: %v", len(ledger), len(ids), ledger)
	}
	for id, job := range u.Jobs(run) {
		equal(t, "the attempts of "+id, job.Attempts, 1)
	}
}

func TestKilledAtRandom(t *testing.T) {
	onEachSite(t, func(t *testing.T, u *harness.User) {
		const depth = 12
		kills, width, pause := 60, 150, 60*time.Millisecond
		if u.Site == "pbs" { // of which there are four
			kills = 20
		}
		if u.Pack == "always" {
			width, pause = 40, 400*time.Millisecond
		} else if u.Site != "local" {
			width, pause = 6, time.Second
		}
		elements, ids := layers(depth, width)
		run := u.Submit(elements, "--cores", "3")
		follower := u.Command(t.Context(), "wait", run) // which starts each new engine
		must(t, follower.Start())
		random := rand.New(rand.NewPCG(1, 2))
		for killed := 0; killed < kills; {
			// The last layer stays shut, so that every kill comes during the run.
			u.Write(fmt.Sprint("go-", killed*(depth-1)/kills), "")
			time.Sleep(time.Duration(random.Int64N(int64(pause))))
			if u.KillEngine() {
				killed++
			}
		}
		u.Write(fmt.Sprint("go-", depth-1), "")
		must(t, follower.Wait())
		ranOnce(t, u, run, ids)
	})
}

func TestPurgedState(t *testing.T) {
	onEachSite(t, func(t *testing.T, u *harness.User) {
		u.Configure(fmt.Sprintf("state_dir = %q\n", filepath.Dir(u.Home)) + briskPolling) // which outlasts the engine
		earlier := u.Submit(job(`id="earlier"`, "true"))
		u.Exits(0, "wait", earlier)
		elements, ids := layers(5, 4)
		run := u.Submit(elements)
		state := u.Engine().StateDirectory
		for layer := range 4 {
			u.Write(fmt.Sprint("go-", layer), "")
			harness.Eventually(t, "a job ran", func() bool { return strings.Contains(u.Read("ledger"), fmt.Sprint("j", layer)) })
			// Under a live engine, which must mend it unasked, and as at a reboot.
			dead := layer%2 == 1
			if dead {
				harness.Eventually(t, "an engine was killed", u.KillEngine)
			}
			must(t, os.RemoveAll(state))
			if dead {
				u.Exits(0, "status")
			}
		}
		u.Write("go-4", "")
		u.Exits(0, "wait", run)
		ranOnce(t, u, run, ids)
		u.Expect(earlier, map[string]string{"earlier": "succeeded 1 success"})
	})
}

func TestNetworkHomeKeepsTheDatabaseElsewhere(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	mount(t, home, "bindfs", t.TempDir()) // FUSE, which counts as a network file system
	u := harness.NewUser(t)
	u.Home = home
	run := u.Submit(job(`id="j"`, "echo once >> ledger; "+gate("go")))
	u.AwaitFile("ledger")
	state := u.Engine().StateDirectory
	if strings.HasPrefix(state, home) {
		t.Fatalf("the database is in %s", state)
	}
	info, err := os.Stat(state)
	must(t, err)
	equal(t, "the state's mode", info.Mode().Perm(), 0o700)
	u.KillEngine()
	must(t, os.RemoveAll(state))
	u.Write("go", "")
	u.Exits(0, "wait", run)
	equal(t, "the ledger", u.Read("ledger"), "once\n")
	u.Exits(0, "stop")
	u.Configure(fmt.Sprintf("state_dir = %q\n", t.TempDir())) // leave nothing in /var/tmp
	must(t, os.RemoveAll(state))
}

func TestStateCanMove(t *testing.T) {
	u := localUser(t)
	run := u.Submit(`<foreach var="i" range="0..3" serial="true">` + job(`id="${i}"`, `echo "$i" | tee -a ledger > "at-$i"; `+gate("go-$i")) + `</foreach>`)
	for i, config := range []string{fmt.Sprintf("state_dir = %q", t.TempDir()), "", fmt.Sprintf("state_dir = %q", t.TempDir()), ""} {
		u.AwaitFile(fmt.Sprint("at-", i))
		u.Exits(0, "stop")
		u.Configure(config)
		u.Exits(0, "wait", u.Submit(job(`id="j"`, "true"))) // the old worker has found the engine
		u.Write(fmt.Sprint("go-", i), "")
	}
	u.Exits(0, "wait", run)
	equal(t, "the ledger", u.Read("ledger"), "0\n1\n2\n3\n")
}

func TestSecondEngine(t *testing.T) {
	u := localUser(t)
	run := u.Submit(job(`id="j"`, "echo once >> ledger; "+gate("go")))
	contains(t, u.Exits(1, "daemon"), "already running", u.Home)

	needCommand(t, "unshare", "--uts", "true")
	here, _ := os.Hostname()
	there := []string{"unshare", "--uts", "sh", "-c", `hostname elsewhere && exec "$@"`, "sh"}
	u.Prefix = there
	contains(t, u.Exits(1, "daemon"), "another host", here)
	contains(t, u.Exits(1, "daemon", "--take-over"), "still running")
	u.AwaitFile("ledger")
	u.KillEngine()
	contains(t, u.Exits(3, "status"), here, "--take-over")

	contains(t, u.Exits(1, "daemon", "--take-over"), "job j of run "+run)
	successor := u.Command(t.Context(), "daemon", "--take-over", "--host-is-gone")
	must(t, successor.Start())
	harness.Eventually(t, "the other host had the engine", func() bool { return u.Engine().PID != 0 })
	u.Exits(0, "stop")
	must(t, successor.Wait())
	u.Prefix = nil
	contains(t, u.Exits(3, "status"), "elsewhere")

	u.Prefix = there
	u.Write("go", "")
	u.Exits(0, "wait", run)
	equal(t, "the ledger", u.Read("ledger"), "once\n")
}

func TestFullDisk(t *testing.T) {
	onEachSite(t, func(t *testing.T, u *harness.User) {
		home := filepath.Join(u.Home, "small")
		must(t, os.Mkdir(home, 0o700))
		t.Cleanup(func() { u.Try("stop"); u.Home = filepath.Dir(home) })
		mount(t, home, "mount", "-t", "tmpfs", "-o", "size=4m,mode=700", "tmpfs")
		u.Home = home
		u.Configure(briskPolling)
		elements, ids := layers(2, 4)
		// This job's failures take far more room to record than the database has spare.
		run := u.Submit(elements + `<foreach var="i" range="1..3000">` + job(`id="held-${i}" after="doomed"`, "true") + `</foreach>` +
			job(`id="doomed"`, "echo > started; "+gate("go-0")+"; false"))
		u.AwaitFile("started")

		filler := filepath.Join(home, "filler")
		if err := os.WriteFile(filler, make([]byte, 5<<20), 0o600); err == nil {
			t.Fatal("the disk did not fill")
		}
		u.Write("big.xml", `<workflow><foreach var="i" range="1..20000">`+job(`id="${i}"`, "touch never")+`</foreach></workflow>`)
		contains(t, u.Exits(1, "submit", "big.xml", "--site", u.Site), "no space left")
		u.Write("go-0", "")
		harness.Eventually(t, "the run said what is wrong", func() bool { return strings.Contains(u.Exits(0, "status", run), "cannot save") })
		if m := u.Metrics(); m["sluice_engines_unable_to_save"] != 1 || m["sluice_commit_errors_total"] == 0 {
			t.Error("the metrics do not show it")
		}
		u.Write("small.xml", "<workflow>"+job(`id="j"`, "touch never")+"</workflow>")
		contains(t, u.Exits(1, "submit", "small.xml", "--site", u.Site), "no space left")
		u.KillEngine()
		harness.Eventually(t, "a new engine said so too", func() bool { return strings.Contains(u.Exits(0, "status", run), "cannot save") })

		must(t, os.Remove(filler))
		u.Write("go-1", "")
		u.Exits(1, "wait", run)
		jobs := u.Jobs(run)
		equal(t, "the ledger's length", len(strings.Fields(u.Read("ledger"))), len(ids))
		for _, id := range ids {
			equal(t, id, fmt.Sprint(jobs[id].State, jobs[id].Attempts), "succeeded1")
		}
		u.Expect(run, map[string]string{"doomed": "failed 1 exit_code", "held-3000": "skipped"})
		equal(t, "the lines of status", strings.Count(u.Exits(0, "status"), "\n"), 2)
		u.Exits(0, "stop")
	})
}
