package system_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"sluice/internal/interface/probe"
	"sluice/test/harness"
)

// onEachRoute leaves out PBS, which conditions cannot tell from Slurm.
func onEachRoute(t *testing.T, test func(*testing.T, *harness.User)) {
	t.Parallel()
	t.Run("local", func(t *testing.T) { test(t, localUser(t)) })
	t.Run("slurm", func(t *testing.T) { test(t, sharedSlurmUser(t)) })
	t.Run("packed", func(t *testing.T) { test(t, packedUser(t, harness.Slurm)) })
}

// with gives a job another element.
func with(element, job string) string {
	return strings.Replace(job, "<command>", element+"<command>", 1)
}

// when makes a job that notes itself in the ledger once a condition holds.
func when(attributes, condition string) string {
	return with("<when>"+condition+"</when>", job(attributes, noted))
}

func awaitJob(t *testing.T, u *harness.User, run, job, state string) {
	t.Helper()
	harness.Eventually(t, job+" was "+state, func() bool { return u.Jobs(run)[job].State == state })
}

const succeededOnce, failedOnce = "succeeded 1 success", "failed 1 exit_code"

func TestMostOfAnEnsembleIsEnough(t *testing.T) {
	u := localUser(t)
	ensemble := func(member string) string {
		return u.Submit(`<foreach var="m" range="1..31">` + job(`id="member-${m}"`, member) + `</foreach>` +
			when(`id="mean"`, `<succeeded jobs="member-*" at-least="28"/>`) + job(`id="plot" after="mean"`, noted))
	}
	run := ensemble(`((m > 2)); ((m < 31)) || ` + gate("go"))
	awaitJob(t, u, run, "plot", "succeeded")
	u.Expect(run, map[string]string{"member-31": "running 1"})
	u.Write("go", "")
	u.Exits(0, "wait", run)
	equal(t, "the failures", u.Status(run).Counts["failed"], 2)

	run = ensemble(`((m > 4))`)
	u.Exits(1, "wait", run)
	u.Expect(run, map[string]string{"mean": "skipped", "plot": "skipped"})
	contains(t, u.Jobs(run)["mean"].Reason, "can no longer hold", "at least 28 of member-*")
}

func TestTheEnsembleExampleFallsBack(t *testing.T) {
	u := localUser(t)
	path, err := filepath.Abs("../../examples/ensemble.xml")
	must(t, err)
	u.Exits(0, "run", path, "--site", "local", "--set", "members=4", "--set", "enough=4")
	u.Expect("ensemble", map[string]string{"mean": "skipped", "climate": succeededOnce, "clean": succeededOnce})
}

func TestBranchesAndCleanUps(t *testing.T) {
	onEachRoute(t, func(t *testing.T, u *harness.User) {
		unhandled := u.Submit(job(`id="work"`, "exit 3") + job(`id="next" after="work"`, noted) + when(`id="clean"`, `<ended jobs="next"/>`))
		handled := u.Submit(job(`id="fast"`, "exit 3") + job(`id="fine"`, "true") +
			when(`id="slow"`, `<failed jobs="fast"/>`) + when(`id="rescue"`, `<failed jobs="fine"/>`) +
			when(`id="join"`, `<or><succeeded jobs="fast"/><succeeded jobs="slow"/></or>`))
		contains(t, u.Exits(1, "wait", unhandled), "work", "exit code 3")
		u.Expect(unhandled, map[string]string{"work": failedOnce, "next": "skipped", "clean": succeededOnce})
		u.Exits(0, "wait", handled)
		u.Expect(handled, map[string]string{"fast": failedOnce, "slow": succeededOnce, "rescue": "skipped", "join": succeededOnce})
	})
}

func TestFilesTimesAndTests(t *testing.T) {
	onEachRoute(t, func(t *testing.T, u *harness.User) {
		u.Env = append(u.Env, "token=saved")
		u.Write("lock", "")
		u.Write("in/small", "abc")
		u.Write("in/young", "")
		run := u.Submit(`<param name="volume" value="$(v 1)"/>` +
			when(`id="size"`, `<file path="in/small" min-size="1K"/>`) + when(`id="age"`, `<file path="in/young" min-age="1h"/>`) +
			when(`id="not"`, `<not><file path="lock"/></not>`) + when(`id="time"`, `<time at="+1s"/>`) +
			when(`id="test"`, `<test every="1s">echo "$volume for $token"; test -e online</test>`))
		awaitReason(t, u, run, "test", "exit code 1: $(v 1) for saved")
		awaitJob(t, u, run, "time", "succeeded")
		equal(t, "the ledger", ledger(u), "time")
		u.Shell("head -c 1024 /dev/zero >in/small; touch -d '2 hours ago' in/young; rm lock; touch online")
		u.Exits(0, "wait", run)
		ranOnce(t, u, run, []string{"size", "age", "not", "time", "test"})
	})
}

func TestWhyShowsTheCondition(t *testing.T) {
	u := localUser(t)
	run := u.Submit(job(`id="a"`, "true") + when(`id="b"`, `<succeeded jobs="a"/><or><file path="obs"/><time at="2199-01-02 06:00Z"/><failed jobs="a"/></or>`))
	harness.Eventually(t, "the file was looked at", func() bool { return strings.Contains(u.Exits(0, "why", run, "b"), "does not exist") })
	contains(t, strings.Join(strings.Fields(u.Exits(0, "why", run, "b")), " "),
		"HOLDS WAITS FOR NOW no all of these yes a to succeed it has succeeded no any of these no the file obs it does not exist no the time 2199-01-02 06:00:00 UTC",
		"never a to fail")
	var why struct {
		Condition []struct {
			Depth       int
			Holds, Text string
		}
	}
	must(t, json.Unmarshal([]byte(u.Exits(0, "why", run, "b", "--json")), &why))
	equal(t, "the tree", fmt.Sprint(why.Condition),
		"[{0 no all of these} {1 yes a to succeed} {1 no any of these} {2 no the file obs} {2 no the time 2199-01-02 06:00:00 UTC} {2 never a to fail}]")
	u.Write("obs", "")
	u.Exits(0, "wait", run)
}

func TestALongWaitForAFileIsAStall(t *testing.T) {
	u := localUser(t)
	u.Write("late.xml", `<workflow name="late" stall-after="1s">`+hook(`on="stall"`, `echo "$SLUICE_CAUSE" >cause`)+when(`id="j"`, `<file path="obs"/>`)+`</workflow>`)
	u.Exits(0, "submit", "late.xml", "--site", "local")
	contains(t, u.AwaitFile("cause"), "job j waits for the file obs")
	equal(t, "the state", u.Status("late").State, "stalled")
	u.Write("obs", "")
	awaitState(t, u, "late", "succeeded")
}

func missedUnstarted(t *testing.T, summary string) {
	t.Helper()
	contains(t, summary, "j failed: missed its deadline")
	equal(t, "whether the summary speaks of output", strings.Contains(summary, "printed nothing"), false)
}

func TestDeadlineOfAWaitingJob(t *testing.T) {
	u := localUser(t)
	u.Write("due.xml", `<workflow name="due">`+when(`id="j" deadline="+1s" retries="2"`, `<file path="obs"/>`)+`</workflow>`)
	missedUnstarted(t, u.Exits(1, "run", "due.xml", "--site", "local"))
	contains(t, u.Exits(0, "logs", "due", "j"), "no output", "deadline")
	u.Expect("due", map[string]string{"j": "failed"})

	u.Exits(0, "rerun", "due")
	u.Write("obs", "")
	u.Exits(0, "wait", "due")
}

func TestDeadlineOfAQueuedJob(t *testing.T) {
	u := sharedSlurmUser(t)
	intercept(t, u, "sbatch", `exec "$real" --begin=now+1hour "$@"`)
	run := u.Submit(job(`id="j" deadline="+15s" retries="1"`, noted))
	missedUnstarted(t, u.Exits(1, "wait", run))
	u.Expect(run, map[string]string{"j": "failed 1 overdue"})
	harness.Eventually(t, "it left the queue", func() bool { return u.Shell(`squeue -h -t PD -j "$1"`, u.Jobs(run)["j"].Last.BatchID) == "" })
	equal(t, "the ledger", ledger(u), "")
}

func TestDeadlineOfARunningJob(t *testing.T) {
	u := localUser(t)
	run := u.Submit(job(`id="j" deadline="+15s" retries="1"`, "echo $$ >pid; exec sleep 600") + when(`id="instead"`, `<failed jobs="j"/>`))
	contains(t, u.Exits(0, "wait", run), "1 succeeded, 1 failed", "Conditions handled 1 failure", "--state failed")
	u.Expect(run, map[string]string{"j": "failed 1 overdue", "instead": succeededOnce})
	awaitDeath(t, pidsIn(t, u.Read("pid")))
	equal(t, "the count", u.Metrics()[`sluice_attempts_total{outcome="overdue"}`], 1)
}

func TestAHungJobIsTriedAgain(t *testing.T) {
	onEachRoute(t, func(t *testing.T, u *harness.User) {
		run := u.Submit(with(`<hung><file path="progress" min-age="1s"/></hung>`,
			job(`id="j" retries="1"`, `if ((SLUICE_ATTEMPT == 1)); then echo $$ >pid; trap 'rm progress; exit 1' TERM; touch progress; sleep 600; fi`)))
		u.Exits(0, "wait", run)
		u.Expect(run, map[string]string{"j": "succeeded 2 success"})
		contains(t, u.Exits(0, "why", run, "j"), "stopped as hung")
		awaitDeath(t, pidsIn(t, u.Read("pid")))
		harness.Eventually(t, "the hang was counted", func() bool { return u.Metrics()[`sluice_attempts_total{outcome="hung"}`] == 1 })
	})
}

func TestOrdersToJobsWithConditions(t *testing.T) {
	u := localUser(t)
	run := u.Submit(when(`id="held"`, `<file path="obs"/>`) + when(`id="free"`, `<file path="obs"/>`) +
		when(`id="needless"`, `<file path="never"/>`) + when(`id="last"`, `<succeeded jobs="needless held"/>`))
	u.Exits(0, "pause", run, "held")
	u.Exits(0, "skip", run, "needless")
	u.Write("obs", "")
	awaitState(t, u, run, "paused")
	equal(t, "the ledger", ledger(u), "free")
	u.Exits(0, "resume", run, "held")
	u.Exits(0, "wait", run)
	equal(t, "the ledger", ledger(u), "free held last")

	u.Shell("rm obs")
	u.Exits(0, "rerun", run, "held")
	awaitReason(t, u, run, "held", "it does not exist")
	u.Write("obs", "")
	u.Exits(0, "wait", run)
	equal(t, "the ledger", ledger(u), "free held last held last")
}

func TestKilledWhileJobsWaitAndAreReleased(t *testing.T) {
	onEachRoute(t, func(t *testing.T, u *harness.User) {
		run := u.Submit(`<foreach var="i" range="0..3">` + when(`id="file-${i}"`, `<file path="in-${i}"/>`) +
			when(`id="next-${i}"`, `<succeeded jobs="file-${i}"/>`) + `</foreach>` +
			when(`id="test"`, `<test timeout="1h">test -e in-0 || { sleep 600 &amp; echo $$ $! >pids; wait; }</test>`))
		ids, pids := []string{"test"}, pidsIn(t, u.AwaitFile("pids"))
		u.KillEngine()
		awaitDeath(t, pids)
		for i := range 4 {
			u.Write(fmt.Sprint("in-", i), "") // an engine looks as it starts
			u.Exits(0, "status")
			time.Sleep(time.Duration(i*i) * 10 * time.Millisecond)
			u.KillEngine()
			ids = append(ids, fmt.Sprint("file-", i), fmt.Sprint("next-", i))
		}
		u.Exits(0, "wait", run)
		ranOnce(t, u, run, ids)
	})
}

// lookout is the engine's child that looks at files.
func lookout(t *testing.T, u *harness.User) int {
	engine := u.Engine().PID
	processes, _ := procfs.AllProcs()
	for _, process := range processes {
		stat, _ := process.Stat()
		if argv, _ := process.CmdLine(); stat.PPID == engine && slices.Contains(argv, probe.Command) {
			return process.PID
		}
	}
	t.Fatal("nothing looks at files")
	return 0
}

func TestTheLookoutIsReplacedAndEndsWithTheEngine(t *testing.T) {
	u := localUser(t)
	run := u.Submit(when(`id="j"`, `<file path="obs"/>`))
	awaitReason(t, u, run, "j", "it does not exist")
	u.Kill(lookout(t, u))
	u.Write("obs", "")
	u.Exits(0, "wait", run)
	second := lookout(t, u)
	u.KillEngine()
	awaitDeath(t, []int{second})
}

// freezableMount returns a view of a folder, and the process without which the view hangs.
// There are two mounts, since a call that the upper one has taken on cannot even be killed.
func freezableMount(t *testing.T, of string) (view string, server *os.Process) {
	mount(t, t.TempDir(), "bindfs", of) // skips where it cannot be done
	lower, view := t.TempDir(), t.TempDir()
	must(t, os.WriteFile(filepath.Join(of, "mounted"), nil, 0o644))
	cmd := exec.Command("bindfs", "-f", "-o", "attr_timeout=0,entry_timeout=0", of, lower)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(t, cmd.Start())
	t.Cleanup(func() { _, _, _ = cmd.Process.Kill(), cmd.Wait(), exec.Command("umount", "--lazy", lower).Run() })
	harness.Eventually(t, "it was mounted", func() bool { _, err := os.Stat(filepath.Join(lower, "mounted")); return err == nil })
	mount(t, view, "bindfs", "--multithreaded", "-o", "attr_timeout=600,entry_timeout=600", lower)
	t.Cleanup(func() { _ = cmd.Process.Signal(syscall.SIGCONT) })
	return view, cmd.Process
}

func TestAHungFileSystemStopsNothingElse(t *testing.T) {
	u, behind := localUser(t), t.TempDir()
	view, server := freezableMount(t, behind)
	u.Shell(`ln -s "$1" far; touch "$2/data"`, view, behind)
	run := u.Submit(`<foreach var="i" range="1..300">` + when(`id="many-${i}"`, `<file path="far/${i}/data"/>`) + `</foreach>` +
		when(`id="grown"`, `<file path="far/data" min-size="1B"/>`) + when(`id="near"`, `<file path="obs"/>`) +
		when(`id="test"`, `<test every="1s" timeout="2s">test -e far/new</test>`))
	awaitReason(t, u, run, "grown", "it has 0")
	must(t, server.Signal(syscall.SIGSTOP))
	awaitReason(t, u, run, "many-300", "does not answer")
	awaitReason(t, u, run, "test", "took over 2s")
	u.Write("obs", "")
	awaitJob(t, u, run, "near", "succeeded")
	if threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", lookout(t, u))); len(threads) == 0 || len(threads) > 100 {
		t.Errorf("%d threads look at files", len(threads))
	}
	u.Exits(0, "stop")

	awaitReason(t, u, run, "grown", "does not answer")
	u.Shell(`echo more >"$1/data"; touch "$1/new"`, behind) // the view has the old size in its cache
	must(t, server.Signal(syscall.SIGCONT))
	awaitReason(t, u, run, "many-300", "it does not exist")
	u.Exits(0, "skip", run, "many-*")
	u.Exits(0, "wait", run)
	u.Expect(run, map[string]string{"grown": succeededOnce, "test": succeededOnce, "near": succeededOnce})
}

func TestRestoreTakesNoBranchOnAnUnknownEnd(t *testing.T) {
	u := localUser(t)
	run := u.Submit(`<job id="quiet"><when><file path="go"/></when><command>echo >>quiet</command></job>
		<job id="next"><when><succeeded jobs="quiet"/></when><command>echo done</command></job>
		<job id="undo"><when><failed jobs="next"/></when><command>echo >undo</command></job>`)
	u.Exits(0, "backup", "saved")
	u.Write("go", "")
	u.Exits(0, "wait", run)
	u.Exits(0, "rm", run, "--keep-logs")
	u.Exits(0, "restore", "saved")
	u.Exits(0, "resume", run)
	contains(t, u.Exits(0, "why", run, "undo"), "how it ended is not known")
	u.Exits(0, "skip", run, "next")
	u.Exits(0, "wait", run)
	if starts := u.Read("quiet") + u.Read("undo"); starts != "\n" {
		t.Errorf("the jobs' starts are %q", starts)
	}
}
