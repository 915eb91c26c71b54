package system_test

import (
	"slices"
	"strings"
	"testing"

	"sluice/test/cluster"
	"sluice/test/harness"
)

// closedSlurm is a cluster whose default queue takes jobs and starts none.
func closedSlurm(t *testing.T) (*harness.User, *cluster.Cluster) {
	t.Parallel()
	c := harness.OwnSlurm(t, "MaxJobCount=20000")
	setQueue(t, c, "DOWN")
	return slurmUser(t, c), c
}

func setQueue(t *testing.T, c *cluster.Cluster, state string) {
	_, err := c.Run("scontrol", "update", "PartitionName=batch", "State="+state)
	must(t, err)
}

// queued returns one field of each waiting job or element.
func queued(t *testing.T, c *cluster.Cluster, format string) []string {
	out, err := c.Run("squeue", "--noheader", "--array", "--states=PENDING", "--sort=i", "--format="+format)
	must(t, err)
	return strings.Fields(out)
}

func awaitHeld(t *testing.T, c *cluster.Cluster, held, all int) {
	t.Helper()
	harness.Eventually(t, "the right jobs were held", func() bool {
		reasons := queued(t, c, "%r")
		return len(reasons) == all && len(slices.DeleteFunc(reasons, func(r string) bool { return r != "JobHeldUser" })) == held
	})
}

func TestQueuedJobsAreHeld(t *testing.T) {
	u, c := closedSlurm(t)
	run := u.Submit(notedJobs(4) + job(`id="single" cores="2"`, noted))
	awaitHeld(t, c, 0, 5)
	u.Exits(0, "pause", run)
	u.KillEngine() // perhaps before it has told Slurm
	u.Exits(0, "status")
	awaitHeld(t, c, 5, 5)
	setQueue(t, c, "UP")
	u.Exits(0, "resume", run, "j2")
	harness.Eventually(t, "the one job ran", func() bool { return u.Status(run).Counts["succeeded"] == 1 })
	awaitReason(t, u, run, "j3", "is held")
	equal(t, "the ledger", ledger(u), "j2")
	u.Exits(0, "resume", run)
	u.Exits(0, "wait", run)
	u.Expect(run, map[string]string{"j3": "succeeded 1 success", "single": "succeeded 1 success"})
}

func TestPriorityReachesQueuedJobs(t *testing.T) {
	u, c := closedSlurm(t)
	run := u.Submit(notedJobs(3) + job(`id="report" after="j3"`, "true"))
	awaitHeld(t, c, 0, 3)
	element := u.Jobs(run)["j3"].Last.BatchID
	u.Exits(0, "priority", run, "report", "--to", "5")
	harness.Eventually(t, "only the other jobs were made nice", func() bool {
		nice := queued(t, c, "%i=%y")
		return len(slices.DeleteFunc(slices.Clone(nice), func(n string) bool { return strings.HasSuffix(n, "=0") })) == 2 && slices.Contains(nice, element+"=0")
	})
}

func TestStalledRunIsMoved(t *testing.T) {
	u, _ := closedSlurm(t)
	run := u.Submit(`<defaults walltime="5m"/>` + notedJobs(3))
	awaitState(t, u, run, "stalled")
	contains(t, u.Exits(0, "status", run), "PartitionDown")
	contains(t, u.Exits(2, "move", run, "--to", "absent"), "absent", "short")
	u.Exits(0, "move", run, "--to", "short")
	u.Exits(0, "wait", run)
	u.Expect(run, map[string]string{"j1": "succeeded 1 success"})
	contains(t, u.Exits(0, "events", run), "stall", "move", "recovery")
}

func TestPausedRunMakesRoom(t *testing.T) {
	u, c := closedSlurm(t)
	u.Configure(briskPolling + "max_jobs = 3\n")
	first := u.Submit(notedJobs(3))
	awaitHeld(t, c, 0, 3)
	u.Exits(0, "pause", first)
	awaitHeld(t, c, 3, 3)
	setQueue(t, c, "UP")
	u.Exits(0, "wait", u.Submit(job(`id="urgent"`, noted)))
	equal(t, "the ledger", ledger(u), "urgent")
	u.Exits(0, "resume", first)
	u.Exits(0, "wait", first)
	u.Expect(first, map[string]string{"j3": "succeeded 1 success"})
}

func TestTenThousandJobsTakeAFewCommands(t *testing.T) {
	u, c := closedSlurm(t)
	u.Configure("[sites.slurm]\nmax_jobs = 10000\n")
	for _, command := range []string{"scontrol", "scancel"} {
		intercept(t, u, command, `[ "$1" = show ] || echo "$1" >> "$here/calls"; exec "$real" "$@"`)
	}
	run := u.Submit(notedJobs(10000))
	awaitHeld(t, c, 0, 10000)
	awaitReason(t, u, run, "j10000", "batch job")
	u.Exits(0, "pause", run)
	awaitHeld(t, c, 10000, 10000)
	u.Exits(0, "resume", run)
	awaitHeld(t, c, 0, 10000)
	u.Exits(0, "cancel", run)
	u.Exits(1, "wait", run)
	awaitHeld(t, c, 0, 0)
	if calls := strings.Fields(u.Read("calls")); len(calls) > 6 {
		t.Errorf("it took %d commands: %.200s", len(calls), calls)
	}
}

func notedJobs(n int) string {
	elements, _ := fan(n)
	return elements
}

func TestPauseHoldsAlthoughTheHoldFails(t *testing.T) {
	u, c := closedSlurm(t)
	intercept(t, u, "scontrol", `[ "$1" != uhold ] || { echo "no holds today" >&2; exit 1; }; exec "$real" "$@"`)
	run := u.Submit(notedJobs(4))
	awaitHeld(t, c, 0, 4)
	u.Exits(0, "pause", run, "j1", "j3", "j4")
	harness.Eventually(t, "the failure was shown", func() bool { return strings.Contains(u.Exits(0, "status", run), "no holds today") })
	setQueue(t, c, "UP")
	harness.Eventually(t, "the paused jobs had left the queue", func() bool {
		jobs := u.Jobs(run)
		return jobs["j2"].State == "succeeded" && jobs["j1"].Attempts+jobs["j3"].Attempts+jobs["j4"].Attempts == 0
	})
	equal(t, "the ledger", ledger(u), "j2")
	u.Exits(0, "resume", run)
	u.Exits(0, "wait", run)
	u.Expect(run, map[string]string{"j1": "succeeded 1 success", "j4": "succeeded 1 success"})
}

func TestFailingCancelIsShown(t *testing.T) {
	u, c := closedSlurm(t)
	intercept(t, u, "scancel", `[ -e "$here/mended" ] || { echo "not now" >&2; exit 1; }; exec "$real" "$@"`)
	run := u.Submit(notedJobs(1))
	awaitHeld(t, c, 0, 1)
	u.Exits(0, "cancel", run)
	awaitReason(t, u, run, "j1", "not now")
	contains(t, u.Exits(0, "status", run), "not now")
	u.Write("mended", "")
	u.Exits(1, "wait", run)
}

func TestDrainedNodesAreAStall(t *testing.T) {
	t.Parallel()
	c := harness.OwnSlurm(t)
	u := slurmUser(t, c)
	_, err := c.Run("scontrol", "update", "NodeName=ALL", "State=DRAIN", "Reason=test")
	must(t, err)
	contains(t, u.Exits(1, "doctor", "--quick", "--site", "slurm"), "down or drained")
	run := u.Submit(notedJobs(2))
	awaitState(t, u, run, "stalled")
	contains(t, u.Exits(0, "status", run), "all its nodes are down or drained")
	_, err = c.Run("scontrol", "update", "NodeName=n1", "State=RESUME")
	must(t, err)
	u.Exits(0, "wait", run)
}
