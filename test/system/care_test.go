package system_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/status"

	pb "sluice/api/sluice/v1"
	"sluice/test/harness"
)

// aloud is a job that counts its starts in a ledger, and prints something.
func aloud(attributes, command string) string {
	return job(attributes, `echo "$SLUICE_JOB" | tee -a ledger; `+command)
}

// damage stops the engine, flips a bit in the newer or older header of its database, and returns the file.
func damage(t *testing.T, u *harness.User) (path string, content []byte) {
	path = filepath.Join(u.Engine().StateDirectory, "state.db")
	u.Exits(0, "stop")
	content, err := os.ReadFile(path)
	must(t, err)
	content[40] ^= 1
	must(t, os.WriteFile(path, content, 0o600))
	return path, content
}

func holds(t *testing.T, path string, want []byte) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s has changed (%v)", path, err)
	}
}

// TestRestoreAfterDamage has a run go on after its backup, with one job still running when the database is lost.
func TestRestoreAfterDamage(t *testing.T) {
	t.Parallel()
	test := func(t *testing.T, u *harness.User) {
		ended := u.Submit(job(`id="only"`, "true"))
		u.Exits(0, "wait", ended)
		run := u.Submit(aloud(`id="a"`, gate("go-a")) + job(`id="silent" after="a"`, "echo silent >>ledger") +
			aloud(`id="c" after="silent"`, "echo >began; "+gate("go-c")) + aloud(`id="d" after="c"`, ""))
		u.AwaitFile("ledger")
		u.Exits(0, "backup", "backup")
		u.Write("go-a", "")
		u.AwaitFile("began")
		path, content := damage(t, u)
		contains(t, u.Exits(3, "status"), path+" is damaged", "sluice restore FILE")
		holds(t, path, content)

		contains(t, u.Exits(0, "restore", "backup"), "Restored 2 runs", "may have run since", "set aside as "+path+".damaged-")
		aside, _ := filepath.Glob(path + ".damaged-*")
		holds(t, aside[0], content)
		u.Write("go-c", "")
		harness.Eventually(t, "the running job was seen to end", func() bool { return u.Jobs(run)["c"].State == "succeeded" })
		u.Expect(run, map[string]string{"a": "skipped 1 lost", "silent": "skipped 1 lost", "c": "succeeded 1 success", "d": "paused"})
		contains(t, u.Exits(0, "why", run), "may have run since")
		u.Exits(0, "resume", run)
		u.Exits(0, "wait", run)
		equal(t, "the ledger", u.Read("ledger"), "a\nsilent\nc\nd\n")
		u.Expect(ended, map[string]string{"only": "succeeded 1 success"})
	}
	t.Run("local", func(t *testing.T) { test(t, localUser(t)) })
	t.Run("slurm", func(t *testing.T) { t.Parallel(); test(t, slurmUser(t, harness.Slurm(t))) })
	t.Run("pbs", func(t *testing.T) { test(t, pbsUser(t, withoutHistory)) })
}

// TestRestoreOfARunThatHasSinceEnded restores into another home's running engine, with only logs to go by.
func TestRestoreOfARunThatHasSinceEnded(t *testing.T) {
	t.Parallel()
	test := func(t *testing.T, u *harness.User) {
		run := u.Submit(`<hook on="completion failure"><command>echo $SLUICE_EVENT >>hooks</command></hook>` +
			aloud(`id="a"`, gate("go")) + aloud(`id="b" after="a"`, "") + job(`id="silent" after="b"`, "true"))
		u.AwaitFile("ledger")
		u.Exits(0, "backup", "backup")
		u.Write("go", "")
		u.Exits(0, "wait", run)
		u.AwaitFile("hooks")
		contains(t, u.Exits(0, "restore", "backup"), "Restored 0 runs", "Left alone 1 run", run)
		equal(t, "the newer state", u.Status(run).State, "succeeded")

		fresh := harness.NewUser(t)
		fresh.Exits(0, "status")
		fresh.Exits(0, "restore", filepath.Join(u.Dir, "backup"))
		fresh.Expect(run, map[string]string{"a": "skipped 1 lost", "b": "failed 1 lost", "silent": "skipped"})
		contains(t, fresh.Exits(0, "why", run), "it may have run to its end after the backup was made")
		fresh.Exits(0, "skip", run)
		fresh.KillEngine()
		fresh.Expect(run, map[string]string{"silent": "paused"})
		fresh.Exits(0, "skip", run, "silent")
		fresh.Exits(0, "wait", run)
		contains(t, fresh.Exits(0, "events", run), "submit", "restore")
		fresh.Exits(0, "rm", run, "--keep-logs") // which waits for hooks
		equal(t, "the ledger", u.Read("ledger"), "a\nb\n")
		equal(t, "the hooks that ran", u.Read("hooks"), "completion\n")
	}
	t.Run("local", func(t *testing.T) { test(t, localUser(t)) })
	t.Run("packed", func(t *testing.T) { test(t, packedUser(t, harness.Slurm)) })
}

// TestRestoreFollowsSkipsAndReruns has runs steered past a failure after the backup.
func TestRestoreFollowsSkipsAndReruns(t *testing.T) {
	u := localUser(t)
	rerun := u.Submit(aloud(`id="again"`, "test -e go"))
	u.Exits(1, "wait", rerun)
	skipped := u.Submit(aloud(`id="a"`, "echo >began; "+gate("go")+"; exit 3") + aloud(`id="b" after="a"`, ""))
	u.AwaitFile("began")
	u.Exits(0, "backup", "backup")
	u.Write("go", "")
	u.Exits(1, "wait", skipped)
	u.Exits(0, "skip", skipped, "a")
	u.Exits(0, "rerun", rerun)
	for _, run := range []string{skipped, rerun} {
		u.Exits(0, "wait", run)
		u.Exits(0, "rm", run, "--keep-logs")
	}

	if said := u.Exits(0, "restore", "backup"); strings.Contains(said, "resume") || !strings.Contains(said, "show as lost") {
		t.Errorf("the advice for runs that have failed is:\n%s", said)
	}
	u.Expect(skipped, map[string]string{"a": "skipped 1 lost", "b": "failed 1 lost"})
	contains(t, u.Jobs(skipped)["a"].Reason, "whether it succeeded or was skipped is not known")
	u.Expect(rerun, map[string]string{"again": "failed 2 lost"})
	contains(t, u.Exits(0, "why", rerun), "it may have run to its end after the backup was made")
}

// moveTo gives the next engine a state folder that stands for a host.
func moveTo(t *testing.T, u *harness.User, host string) {
	u.Exits(0, "stop")
	dir := filepath.Join(filepath.Dir(u.Home), host)
	must(t, os.MkdirAll(dir, 0o700))
	u.Configure(fmt.Sprintf("state_dir = %q\n", dir))
}

// TestLostMirror has two state folders stand for two hosts, of which the first is out of date.
func TestLostMirror(t *testing.T) {
	u := localUser(t)
	moveTo(t, u, "a")
	old := u.Submit(aloud(`id="first"`, gate("go")) + job(`id="silent" after="first"`, "echo silent >>ledger"))
	u.AwaitFile("ledger")
	moveTo(t, u, "b")
	u.Write("go", "")
	u.Exits(0, "wait", old)
	newer := u.Submit(job(`id="only"`, "true"))
	u.Exits(0, "wait", newer)

	moveTo(t, u, "a")
	must(t, os.Remove(filepath.Join(u.Home, "state.mirror")))
	contains(t, u.Exits(0, "why", old), "may have run since")
	moveTo(t, u, "b")
	u.Exits(2, "status", newer)
	aside, _ := filepath.Glob(filepath.Join(u.Home, "state.unrelated-*"))
	equal(t, "the files set aside", len(aside), 1)
	contains(t, u.Shell(`cat "$1/engine.log"`, u.Home), aside[0], "sluice restore FILE")
	u.Exits(0, "restore", aside[0])
	u.Expect(newer, map[string]string{"only": "succeeded 1 success"})
	equal(t, "the ledger", u.Read("ledger"), "first\nsilent\n")
}

func TestFailedRestoreSaysWhatItSetAside(t *testing.T) {
	u := localUser(t)
	u.Exits(0, "backup", "backup")
	path, _ := damage(t, u)
	must(t, syscall.Mkfifo(filepath.Join(u.Home, "state.mirror"), 0o600)) // which cannot be read
	result := u.Try("restore", "backup")
	contains(t, result.Stderr, "set aside as "+path+".damaged-", "state.mirror: illegal seek")
}

func TestDamageBesideAMirrorLosesNothing(t *testing.T) {
	u := localUser(t)
	u.Configure(fmt.Sprintf("state_dir = %q\n", filepath.Dir(u.Home)))
	run := u.Submit(job(`id="only"`, "true"))
	u.Exits(0, "wait", run)
	path, content := damage(t, u)
	contains(t, u.Exits(3, "status"), path+" is damaged", "state.mirror is sound, so move the damaged file aside")
	u.Exits(3, "daemon")
	holds(t, path, content)
	must(t, os.Rename(path, path+".aside"))
	u.Expect(run, map[string]string{"only": "succeeded 1 success"})
}

func TestDeletedDatabaseIsWrittenBack(t *testing.T) {
	u := localUser(t)
	first := u.Submit(job(`id="only"`, gate("go")))
	path := filepath.Join(u.Home, "state.db")
	must(t, os.Remove(path))
	harness.Eventually(t, "an idle engine wrote it back", func() bool { _, err := os.Stat(path); return err == nil })

	u.Shell(`echo other >other && mv other "$1"`, path)
	second := u.Submit(job(`id="only"`, "true"))
	u.KillEngine()
	equal(t, "the file that was in its place", u.Shell(`cat "$1".unrelated-*`, path), "other")
	u.Write("go", "")
	u.Exits(0, "wait", second)
	u.Exits(0, "wait", first)

	must(t, os.Remove(path))
	u.Exits(0, "stop")
	u.Expect(first, map[string]string{"only": "succeeded 1 success"})
}

func TestDamageInUseStopsNewWork(t *testing.T) {
	u := localUser(t)
	run := u.Submit(job(`id="only"`, "true open-sesame"))
	u.Exits(0, "wait", run)
	u.Exits(0, "backup", "backup")
	path := filepath.Join(u.Home, "state.db")
	u.Shell(`grep -abo open-sesame "$1" | while IFS=: read -r at _; do printf X | dd of="$1" bs=1 seek="$at" conv=notrunc status=none; done`, path)
	for _, command := range [][]string{{"doctor", "--quick", "--site", "local"}, {"submit", "flow.xml", "--site", "local"}, {"restore", "backup"}} {
		result := u.Try(command...)
		contains(t, result.Stdout+result.Stderr, path+" is damaged", "sluice stop")
		equal(t, command[0]+" failed", result.Code != 0, true)
	}
	contains(t, u.Shell(`cat "$1/engine.log"`, u.Home), path+" is damaged")
	u.Exits(0, "stop")
	contains(t, u.Exits(0, "restore", "backup"), "Restored 1 run")
}

// TestDamagedMirrorNamesTheLastHost has state folders stand for hosts: a is out of date, and c has no database.
func TestDamagedMirrorNamesTheLastHost(t *testing.T) {
	u := localUser(t)
	moveTo(t, u, "a")
	u.Exits(0, "status")
	moveTo(t, u, "b")
	run := u.Submit(job(`id="only"`, "true"))
	u.Exits(0, "wait", run)
	u.Exits(0, "stop")
	u.Shell(`cd "$1" && test -L state.host && ln -sfn b state.host && truncate -s -1 state.mirror`, u.Home)
	for _, host := range []string{"a", "c"} {
		moveTo(t, u, host)
		contains(t, u.Exits(3, "status"), "state.mirror is damaged", "b had the engine last, so run any sluice command there")
	}
	moveTo(t, u, "b")
	u.Expect(run, map[string]string{"only": "succeeded 1 success"})
}

// TestRestoredBatchJobThatIsOver has an exit record go to the state that a backup replaces.
func TestRestoredBatchJobThatIsOver(t *testing.T) {
	t.Parallel()
	test := func(t *testing.T, u *harness.User) {
		run := u.Submit(aloud(`id="only"`, gate("go")))
		u.AwaitFile("ledger")
		u.Exits(0, "backup", "backup")
		u.Write("go", "")
		u.Exits(0, "wait", run)
		u.Exits(0, "rm", run, "--keep-logs")
		u.Exits(0, "restore", "backup")
		harness.Eventually(t, "the job was given up", func() bool { return u.Jobs(run)["only"].State == "failed" })
		u.Expect(run, map[string]string{"only": "failed 1 lost"})
		contains(t, u.Exits(0, "why", run), "after the backup was made", "sluice skip")
	}
	t.Run("slurm", func(t *testing.T) { t.Parallel(); test(t, slurmUser(t, harness.Slurm(t))) })
	t.Run("pbs", func(t *testing.T) { test(t, pbsUser(t, withoutHistory)) })
}

func TestRemovalLeavesNoEnvironment(t *testing.T) {
	t.Parallel()
	test := func(t *testing.T, u *harness.User) {
		u.Configure(fmt.Sprintf("state_dir = %q\n", filepath.Dir(u.Home)) + briskPolling)
		kept := u.Submit(aloud(`id="kept"`, gate("go")), "--pack", "never") // so that any pilots are the other run's
		u.Env = append(u.Env, "TOKEN=open-sesame")
		run := u.Submit(aloud(`id="only"`, ""))
		u.Env = u.Env[:len(u.Env)-1]
		traces := func() string { return u.Shell(`grep -rlsD skip open-sesame "$1" || true`, filepath.Dir(u.Home)) }
		contains(t, traces(), "state.db", "state.mirror")
		u.Exits(0, "wait", run)
		u.Exits(0, "rm", run) // on Slurm, before the run has settled
		harness.Eventually(t, "the environment was gone", func() bool { return traces() == "" })
		equal(t, "the files left of the run", len(u.Files(".sluice/"+run)), 0)
		u.Write("go", "")
		u.Exits(0, "wait", kept)
		u.KillEngine()
		u.Exits(2, "status", run)
		u.Expect(kept, map[string]string{"kept": "succeeded 1 success"})
	}
	t.Run("local", func(t *testing.T) { test(t, localUser(t)) })
	t.Run("slurm", func(t *testing.T) { t.Parallel(); test(t, slurmUser(t, harness.Slurm(t))) })
	t.Run("pbs", func(t *testing.T) { test(t, pbsUser(t, withoutHistory)) })
	t.Run("packed", func(t *testing.T) { test(t, packedUser(t, harness.Slurm)) })
}

func TestRemovalKeepsPagesAndRequestsSound(t *testing.T) {
	u := localUser(t)
	api, ctx := u.API(), t.Context()
	submit := func(id int) (*pb.Run, error) {
		document := &pb.File{Path: "flow.xml", Content: []byte("<workflow>" + job(`id="only"`, "true") + "</workflow>")}
		return api.Submit(ctx, &pb.SubmitRequest{Document: document, Directory: u.Dir, Site: "local", RequestId: fmt.Sprint(id)})
	}
	var runs []string
	for i := range 4 {
		run, err := submit(i)
		must(t, err)
		runs = append(runs, run.Id)
		u.Exits(0, "wait", run.Id)
	}
	first, err := api.ListRuns(ctx, &pb.ListRunsRequest{PageSize: 2})
	must(t, err)
	u.Exits(0, "rm", runs[0], runs[2])
	second, err := api.ListRuns(ctx, &pb.ListRunsRequest{PageSize: 2, PageToken: first.NextPageToken})
	must(t, err)
	if len(second.Runs) != 1 || second.Runs[0].Id != runs[1] {
		t.Errorf("the second page has %v, want just %s", second.Runs, runs[1])
	}
	_, err = submit(0)
	contains(t, status.Convert(err).Message(), "started run "+runs[0]+", which has been removed")
	_, err = api.Remove(ctx, &pb.RemoveRequest{})
	contains(t, status.Convert(err).Message(), "give either runs")
}

// TestRemovalRacesRerun lets either win, but never both.
func TestRemovalRacesRerun(t *testing.T) {
	u := localUser(t)
	api := u.API()
	for i := range 8 {
		u.Write("go", "")
		run := u.Submit(job(`id="only"`, gate("go")))
		u.Exits(0, "wait", run)
		must(t, os.Remove(filepath.Join(u.Dir, "go")))
		calls, errs := [2]func() error{
			func() error { _, err := api.Remove(t.Context(), &pb.RemoveRequest{Runs: []string{run}}); return err },
			func() error {
				_, err := api.Rerun(t.Context(), &pb.RerunRequest{Run: run, Patterns: []string{"only"}})
				return err
			},
		}, make(chan error)
		go func() { errs <- calls[i%2]() }()
		if one, other := calls[1-i%2](), <-errs; (one == nil) == (other == nil) {
			t.Fatalf("the calls gave %v and %v", one, other)
		}
	}
}

func TestRetention(t *testing.T) {
	u := localUser(t)
	live, ended := u.Submit(aloud(`id="live"`, gate("go"))), u.Submit(aloud(`id="ended"`, ""))
	u.Exits(0, "wait", ended)
	u.Configure(`retention = "1s"`)
	u.Exits(0, "reload")
	gone := func(run string) func() bool {
		return func() bool { return u.Try("status", run).Code == 2 && u.Files(".sluice/"+run) == nil }
	}
	harness.Eventually(t, "the ended run was removed", gone(ended))
	equal(t, "the live run", u.Status(live).State, "running")
	u.Write("go", "")
	harness.Eventually(t, "the other was removed in its turn", gone(live))
}

func TestFixturesAreServed(t *testing.T) {
	t.Parallel()
	fixtures, _ := filepath.Glob("../../internal/data/store/testdata/format-*/state.db.gz")
	if fixtures == nil {
		t.Fatal("there is no fixture")
	}
	for _, fixture := range fixtures {
		u := harness.NewUser(t)
		zipped, _ := filepath.Abs(fixture)
		u.Shell(`gunzip <"$1" >"$2"/state.db`, zipped, u.Home)
		var listing struct {
			Runs []struct{ Name, State string }
		}
		must(t, json.Unmarshal([]byte(u.Exits(0, "status", "--json")), &listing))
		equal(t, "the runs", fmt.Sprint(listing.Runs), "[{cancelled cancelled} {paused paused} {skipped succeeded} {revised succeeded} {failed failed} {succeeded succeeded}]")
		u.Expect("failed", map[string]string{"first": "succeeded 1 success", "second": "failed 2 exit_code", "third": "skipped"})
		u.Expect("revised", map[string]string{"second": "succeeded 3 success"})
		u.Expect("paused", map[string]string{"gate": "succeeded 1 success", "held": "paused"})
		contains(t, strings.Join(strings.Fields(u.Exits(0, "events", "revised")), " "), "root@login1 rerun --file")
		u.Exits(0, "wait", u.Submit(job(`id="new"`, "true")))
	}
}
