package system_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"sluice/test/harness"
	"sluice/test/pbs"
)

func setStopped(server *pbs.Server, queue string, stopped bool) {
	server.EditQueue(queue, func(q *pbs.Queue) { q.Stopped = stopped })
}

// awaitSelected waits until qselect finds some jobs or none.
func awaitSelected(t *testing.T, u *harness.User, flags string, some bool) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("it was %t that qselect %s found jobs", some, flags), func() bool { return (u.Shell("qselect "+flags) != "") == some })
}

func TestPBSQueuedJobsAreHeld(t *testing.T) {
	onEachStandIn(t, func(t *testing.T, u *harness.User, server *pbs.Server) {
		setStopped(server, "workq", true)
		run := u.Submit(notedJobs(4) + job(`id="single" cores="2"`, noted))
		awaitReason(t, u, run, "single", queueNotStarted)
		awaitReason(t, u, run, "j4", queueNotStarted)
		u.Exits(0, "pause", run)
		u.KillEngine() // perhaps before it has told PBS
		u.Exits(0, "status")
		awaitSelected(t, u, "-s Q", false)
		setStopped(server, "workq", false)
		u.Exits(0, "resume", run, "j2")
		harness.Eventually(t, "the one job ran", func() bool { return u.Status(run).Counts["succeeded"] > 0 })
		awaitState(t, u, run, "paused")
		equal(t, "the ledger", ledger(u), "j2")
		u.Exits(0, "resume", run)
		u.Exits(0, "wait", run)
		ranOnce(t, u, run, []string{"j1", "j2", "j3", "j4", "single"})
	})
}

// OpenPBS can neither hold one element nor move an array that has begun.
func TestPBSRestOfAnArrayIsSteered(t *testing.T) {
	onEachStandIn(t, func(t *testing.T, u *harness.User, server *pbs.Server) {
		server.EditQueue("small", func(q *pbs.Queue) { q.MaxCores = 0 })
		run := u.Submit(`<foreach var="i" range="1..7">` + job(`id="j${i}" cores="8" walltime="5m"`, `echo "$PBS_QUEUE" > "$SLUICE_JOB"; `+noted+"; "+gate("go")) + `</foreach>`)
		harness.Eventually(t, "the cluster was full", func() bool { return u.Status(run).Counts["running"] == pbs.Nodes })
		u.Exits(0, "pause", run, "j5")
		u.Exits(0, "cancel", run, "j6")
		u.Exits(0, "move", run, "j7", "--to", "small")
		awaitSelected(t, u, "-q small", true)
		awaitPolls(t, server, 2)
		u.Write("go", "")
		awaitState(t, u, run, "paused")
		equal(t, "the queue of j7", u.Read("j7"), "small\n")
		equal(t, "what the others wrote", u.Read("j5")+u.Read("j6"), "")
		u.Exits(0, "resume", run)
		u.Exits(1, "wait", run)
		u.Expect(run, map[string]string{"j1": "succeeded 1 success", "j5": "succeeded 1 success", "j6": "cancelled 1 cancelled", "j7": "succeeded 1 success"})
	})
}

func TestPBSPriorityReachesQueuedJobs(t *testing.T) {
	onStandIns(t, []string{"pbs", "torque"}, func(t *testing.T, u *harness.User, _ *pbs.Server) {
		run := u.Submit(waiting("plain") + job(`id="up" queue="stopped" cores="2"`, "true") + job(`id="report" after="up"`, "true"))
		awaitReason(t, u, run, "plain", queueNotStarted)
		awaitReason(t, u, run, "up", queueNotStarted)
		status := func(id string) string { return u.Shell(`qstat -f "$1"`, u.Jobs(run)[id].Last.BatchID) }
		u.Exits(0, "priority", run, "report", "--to", "5")
		harness.Eventually(t, "the other job was put back", func() bool { return strings.Contains(status("plain"), "Priority = -") })
		contains(t, status("up"), "Priority = 0")
		u.Exits(0, "cancel", run)
		u.Exits(1, "wait", run)
	})
}

func TestPBSStalledRunIsMoved(t *testing.T) {
	onEachStandIn(t, func(t *testing.T, u *harness.User, server *pbs.Server) {
		setStopped(server, "workq", true)
		run := u.Submit(`<defaults walltime="5m"/>` + notedJobs(2) + job(`id="single" cores="2"`, noted))
		awaitState(t, u, run, "stalled")
		contains(t, u.Exits(0, "status", run), queueNotStarted)
		u.Exits(0, "move", run, "--to", "small")
		u.Exits(0, "wait", run)
		ranOnce(t, u, run, []string{"j1", "j2", "single"})
	})
}

func TestPBSThousandsOfJobsTakeAFewCommands(t *testing.T) {
	u, server := standInUser(t, withoutHistory)
	u.Configure("[sites.pbs]\nmax_jobs = 10000\n")
	setStopped(server, "workq", true)
	run := u.Submit(notedJobs(2500))
	awaitReason(t, u, run, "j2500", "batch job")
	u.Exits(0, "pause", run)
	awaitSelected(t, u, "-s Q", false)
	u.Exits(0, "resume", run)
	awaitSelected(t, u, "-s H", false)
	u.Exits(0, "cancel", run)
	awaitSelected(t, u, "", false)
	orders := slices.DeleteFunc(server.Calls(), func(c pbs.Call) bool { return !slices.Contains([]string{"qhold", "qrls", "qdel"}, c.Name) })
	if len(orders) > 6 {
		t.Errorf("it took %d commands: %.300s", len(orders), fmt.Sprint(orders))
	}
}

// failOnce makes the next call of a command fail, before or after it has taken effect.
func failOnce(server *pbs.Server, command string, after bool) {
	var failed atomic.Bool
	server.Disturb(func(c pbs.Call) *pbs.Fault {
		if c.Name != command || failed.Swap(true) {
			return nil
		}
		return &pbs.Fault{Message: command + ": Premature end of message", Code: 183, After: after}
	})
}

func TestPBSPartlyResumedArrayLosesAReply(t *testing.T) {
	u, server := standInUser(t, withHistory)
	setStopped(server, "workq", true)
	run := u.Submit(notedJobs(4))
	awaitReason(t, u, run, "j4", queueNotStarted)
	u.Exits(0, "pause", run)
	awaitReason(t, u, run, "j4", "is held")
	failOnce(server, "qdel", true)
	setStopped(server, "workq", false)
	u.Exits(0, "resume", run, "j2")
	harness.Eventually(t, "the job ended", func() bool { return u.Status(run).State == "paused" })
	u.Expect(run, map[string]string{"j2": "succeeded 1 success", "j3": "paused 1"})
}

func TestPBSMoveLeavesNoHold(t *testing.T) {
	u, server := standInUser(t, withoutHistory)
	setStopped(server, "workq", true)
	run := u.Submit(`<defaults walltime="5m"/>` + notedJobs(4))
	awaitReason(t, u, run, "j4", queueNotStarted)
	failOnce(server, "qrls", false)
	u.Exits(0, "move", run, "j2", "--to", "small")
	u.AwaitFile("ledger")
	setStopped(server, "workq", false)
	u.Exits(0, "wait", run)
}

func TestOrderThatARawOptionWouldOverride(t *testing.T) {
	u, _ := standInUser(t, withoutHistory)
	run := u.Submit(`<job id="a"><pbs option="q" value="stopped"/><command>true</command></job>`)
	contains(t, u.Exits(2, "move", run, "--to", "workq"), `raw option "q"`)
}

func TestPBSWrapperLeavesAChild(t *testing.T) {
	u, _ := standInUser(t, withoutHistory)
	intercept(t, u, "qstat", `sleep 2 & exec "$real" "$@"`)
	awaitReason(t, u, u.Submit(waiting("a")), "a", queueNotStarted)
}

func TestHookDoesNotBringADirectoryBack(t *testing.T) {
	u, server := standInUser(t, withoutHistory)
	told, dir := filepath.Join(u.Home, "told"), u.Dir
	u.Configure(briskPolling + "[[hooks]]\non = [\"stall\"]\ncommand = 'echo something; touch " + told + "'\n")
	server.EditQueue("workq", func(q *pbs.Queue) { q.Disabled = true })
	run := u.Submit(job(`id="a"`, "true"))
	u.Exits(0, "pause", run)
	awaitReason(t, u, run, "a", "is paused")
	harness.Eventually(t, "the submission had failed", func() bool { return u.Jobs(run)["a"].Attempts == 0 })
	must(t, os.Rename(dir, dir+".away"))
	u.Dir = u.Home
	u.Exits(0, "resume", run)
	harness.Eventually(t, "the hook ran", func() bool { _, err := os.Stat(told); return err == nil })
	_, err := os.Stat(dir)
	equal(t, "that the directory is still gone", os.IsNotExist(err), true)
}
