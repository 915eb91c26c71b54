package wrapper

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sluice/internal/workflow"
	"sluice/test/harness"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newJob returns a run, and a function that makes one copy of its only batch job.
func newJob(t *testing.T, command string) (*workflow.Run, func(id string) *exec.Cmd) {
	return newJobIn(t, Dialect{ID: "$1"}, command)
}

func newJobIn(t *testing.T, dialect Dialect, command string) (*workflow.Run, func(id string) *exec.Cmd) {
	dir := t.TempDir()
	run := &workflow.Run{ID: "run", Dir: dir, Folder: filepath.Join(dir, "folder")}
	must(t, Prepare(run.Folder))
	key := workflow.AttemptKey{Run: run.ID, Job: 4, Number: 2}
	script := Script(&workflow.Submission{Token: "token", Folder: run.Folder, Tasks: []workflow.Task{{
		Key: key, Dir: dir, LogPath: run.LogPath("j", key), Vars: []workflow.Var{{Name: "a", Value: "b"}}, Argv: []string{"/bin/bash", "-c", command},
	}}}, dialect)
	return run, func(id string) *exec.Cmd { return exec.Command("bash", "-c", script, "wrapper", id) }
}

// outcomes takes the ends that are in a run's spool.
func outcomes(t *testing.T, run *workflow.Run) (ends []string) {
	t.Helper()
	must(t, NewSpools(func(reports []workflow.Report) bool {
		for _, r := range reports {
			if r.Outcome.Cause != workflow.NotEnded {
				ends = append(ends, fmt.Sprint(r.Key, " ", r.Outcome))
			}
		}
		return true
	}).scan(run, false))
	return ends
}

func expect(t *testing.T, run *workflow.Run, want string) {
	t.Helper()
	if got := strings.Join(outcomes(t, run), "; "); got != want {
		t.Errorf("the records say %q, want %q", got, want)
	}
}

func TestOneCopyOfManyRuns(t *testing.T) {
	run, job := newJob(t, "echo >> ledger")
	var copies []*exec.Cmd
	for i := range 20 {
		copies = append(copies, job(fmt.Sprint(i)))
		must(t, copies[i].Start())
	}
	for _, c := range copies {
		must(t, c.Wait())
	}
	if ledger, _ := os.ReadFile(filepath.Join(run.Dir, "ledger")); len(ledger) != 1 {
		t.Errorf("it ran %d times", len(ledger))
	}
	expect(t, run, "run.0.4.2 succeeded")
	expect(t, run, "")
}

func TestRequeueIsANodeFailure(t *testing.T) {
	run, job := newJob(t, "kill -KILL $PPID")
	if job("1").Run() == nil {
		t.Fatal("the wrapper survived")
	}
	expect(t, run, "")
	must(t, job("1").Run())
	expect(t, run, "run.0.4.2 node failure: the batch system requeued it")
}

// The engine goes by the first end that it reads.
func TestSecondStartGivesWayToTheFirst(t *testing.T) {
	const want = "run.0.4.2 succeeded; run.0.4.2 node failure: the batch system requeued it"
	run, job := newJob(t, "echo >> ledger; until [ -e go ]; do sleep 0.05; done")
	first, second := job("1"), job("1")
	must(t, first.Start())
	harness.Eventually(t, "the first ran", func() bool { _, err := os.Stat(filepath.Join(run.Dir, "ledger")); return err == nil })
	must(t, second.Start())
	harness.Eventually(t, "the second waited", func() bool { return exec.Command("pgrep", "-P", fmt.Sprint(second.Process.Pid), "flock").Run() == nil })
	expect(t, run, "")
	must(t, errors.Join(os.WriteFile(filepath.Join(run.Dir, "go"), nil, 0o600), first.Wait(), second.Wait()))
	expect(t, run, want)

	run, job = newJob(t, "mkdir once")
	must(t, errors.Join(job("1").Run(), job("1").Run()))
	expect(t, run, want)
}

func TestSavedContext(t *testing.T) {
	const odd = "it's \"$(x)\" \\ \r\n\x01\x7f é\xc3"
	run, job := newJobIn(t, Dialect{ID: "$1", Own: "JOB_*"},
		`printf '%s|' "$ODD" "$JOB_ID" "$JOB_CONF" "$TMPDIR" "$LOGIN$(declare -F of_login)" "$a" "$(ulimit -s)" "$(greet x)" > facts`)
	batchJob := func(id string) error {
		cmd := job(id)
		cmd.Env = []string{"LANG=C.UTF-8", "JOB_ID=own", "TMPDIR=/own", "LOGIN=1", "BASH_FUNC_of_login%%=() { :\n}"}
		return cmd.Run()
	}
	must(t, SaveContext(run.Folder, workflow.Context{StackLimit: 4000 << 10, Env: workflow.Environment{
		"ODD=" + odd, "JOB_ID=run's", "JOB_CONF=run's", "TMPDIR=/run", "a=run's", "sluice_dir=/", "UID=7", "IFS=x", "PATH=/nowhere", "a b=c",
		"BASH_FUNC_greet%%=() { case $1 in x|y) echo hello;; esac\n}", "BASH_FUNC_cd%%=() { false\n}", "BASH_FUNC_broken%%=() { if",
	}}))
	must(t, batchJob("1"))
	facts, _ := os.ReadFile(filepath.Join(run.Dir, "facts"))
	if want := odd + "|own|run's|/own||b|4000|hello|"; string(facts) != want {
		t.Errorf("the job saw %q, want %q", facts, want)
	}
	expect(t, run, "run.0.4.2 succeeded")

	Clean(run.Folder)
	must(t, Prepare(run.Folder))
	_ = batchJob("2")
	expect(t, run, "run.0.4.2 lost: the node cannot read the run's environment in .sluice")
}

func TestToldToStopIsNoSuccess(t *testing.T) {
	run, job := newJob(t, "kill -TERM $PPID; exit 0")
	_ = job("1").Run()
	expect(t, run, "run.0.4.2 exit code 143 (killed by SIGTERM)")
}

func TestSettledRunStartsNothing(t *testing.T) {
	run, job := newJob(t, "touch ran")
	Clean(run.Folder)
	exit, _ := errors.AsType[*exec.ExitError](job("1").Run())
	if left, _ := os.ReadDir(run.Dir); exit == nil || exit.ExitCode() != CannotClaim || len(left) > 0 {
		t.Errorf("it ended with %v and left %v", exit, left)
	}
}

// The kernel really kills the child, in a cgroup below this process's own.
func TestOutOfMemoryInCgroupV1(t *testing.T) {
	step := harness.MemoryGroup(t, "40M")
	for _, c := range []struct{ mebibytes, want string }{{"1", "succeeded"}, {"200", "out of memory"}} {
		run, job := newJob(t, `perl -e '$x = "x"; $x x= `+c.mebibytes+` << 20'; exit 0`)
		cmd := job("1")
		cmd.Args[2] = "echo $$ > " + filepath.Join(step, "cgroup.procs") + "\n" + cmd.Args[2]
		must(t, cmd.Run())
		expect(t, run, "run.0.4.2 "+c.want)
	}
}

func TestOutOfMemoryInCgroupV2(t *testing.T) {
	root := t.TempDir()
	for _, group := range []string{"slurmstepd.scope", "slurmstepd.scope/job_7", "pbs.service", "pbs_jobs.service/jobid/7.head"} {
		must(t, os.MkdirAll(filepath.Join(root, group), 0o755))
		must(t, os.WriteFile(filepath.Join(root, group, "memory.events"), []byte("max 9\noom 3\noom_kill 2\noom_group_kill 0\n"), 0o644))
	}
	// A cgroup that is not the job's own counts other jobs' kills.
	for path, want := range map[string]string{
		"/slurmstepd.scope/job_7/step_batch/user/task_0": "2\n", "/slurmstepd.scope": "0\n", "/pbs_jobs.service/jobid/7.head": "2\n", "/pbs.service": "0\n",
	} {
		cmd := exec.Command("bash", "-c", oomScript+`sluice_oom_kills /dev/stdin "$1"`, "bash", root)
		cmd.Stdin = strings.NewReader("0::" + path + "\n")
		if out, err := cmd.CombinedOutput(); err != nil || string(out) != want {
			t.Errorf("%s: got %q, %v; want %q", path, out, err, want)
		}
	}
}
