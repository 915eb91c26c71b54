package system_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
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
		u.Expect(run, map[string]string{"a": "succeeded 1 success", "silent": "succeeded 1 success", "c": "succeeded 1 success", "d": "paused"})
		contains(t, u.Exits(0, "why", run), "may have run since")
		u.Exits(0, "resume", run)
		u.Exits(0, "wait", run)
		ranOnce(t, u, run, []string{"a", "silent", "c", "d"})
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
		fresh.Expect(run, map[string]string{"a": "succeeded 1 success", "b": "failed 1 lost", "silent": "skipped"})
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

func TestRemovalLeavesNoEnvironment(t *testing.T) {
	t.Parallel()
	test := func(t *testing.T, u *harness.User) {
		u.Configure(fmt.Sprintf("state_dir = %q\n", filepath.Dir(u.Home)) + briskPolling)
		kept := u.Submit(aloud(`id="kept"`, gate("go")))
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
