package system_test

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "sluice/api/sluice/v1"
	"sluice/test/harness"
)

// noted is a command that adds its job to the ledger.
const noted = `echo "$SLUICE_JOB" >> ledger`

func ledger(u *harness.User) string { return strings.Join(strings.Fields(u.Read("ledger")), " ") }

func awaitState(t *testing.T, u *harness.User, run, state string) {
	t.Helper()
	harness.Eventually(t, "the run was "+state, func() bool { return u.Status(run).State == state })
}

func awaitReason(t *testing.T, u *harness.User, run, job, part string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("the reason of %s had %q", job, part), func() bool { return strings.Contains(u.Jobs(run)[job].Reason, part) })
}

func TestPauseCoversWhatIsNotReady(t *testing.T) {
	onEachSite(t, func(t *testing.T, u *harness.User) {
		run := u.Submit(job(`id="first"`, gate("go")) + job(`id="late" after="first"`, noted) + job(`id="free" after="first"`, noted) + job(`id="end" after="late"`, noted))
		u.Exits(0, "pause", run, "la*")
		u.KillEngine()
		u.Write("go", "")
		awaitState(t, u, run, "paused")
		u.Expect(run, map[string]string{"free": "succeeded 1 success", "late": "paused", "end": "waiting"})
		contains(t, u.Exits(0, "why", run, "end"), "late (paused)")
		u.Exits(0, "resume", run)
		u.Exits(0, "wait", run)
		equal(t, "the ledger", ledger(u), "free late end")
	})
}

func TestPauseNowFreezes(t *testing.T) {
	onEachSite(t, func(t *testing.T, u *harness.User) {
		run := u.Submit(`<foreach var="i" range="1..2">` + job(`id="j${i}"`, `sleep 600 & echo $$ $! > "pids-$i"; `+gate("go")+`; kill $!; `+noted) + `</foreach>`)
		pids, others := pidsIn(t, u.AwaitFile("pids-1")), pidsIn(t, u.AwaitFile("pids-2"))
		harness.Eventually(t, "both were running", func() bool { return u.Status(run).Counts["running"] == 2 })
		contains(t, u.Exits(0, "pause", run, "j1", "--now"), "clock")
		harness.Eventually(t, "the job was frozen", func() bool { return harness.Stopped(pids[1]) })
		equal(t, "that the other job is frozen", harness.Stopped(others[1]), false)
		u.KillEngine()
		u.Write("go", "")
		awaitState(t, u, run, "paused")
		equal(t, "the ledger", ledger(u), "j2")
		u.Exits(0, "resume", run)
		u.Exits(0, "wait", run)
		u.Expect(run, map[string]string{"j1": "succeeded 1 success"})
	})
}

func TestFrozenJobsCanBeCancelled(t *testing.T) {
	onEachSite(t, func(t *testing.T, u *harness.User) {
		run := u.Submit(job(`id="a"`, `echo $$ > pid; exec sleep 600`))
		pids := pidsIn(t, u.AwaitFile("pid"))
		u.Exits(0, "pause", run, "--now")
		harness.Eventually(t, "the job was frozen", func() bool { return harness.Stopped(pids[0]) })
		u.Exits(0, "cancel", run)
		u.Exits(1, "wait", run)
		awaitDeath(t, pids)
	})
}

func TestRerunAndSkip(t *testing.T) {
	onEachSite(t, func(t *testing.T, u *harness.User) {
		rest := job(`id="b" after="a"`, `echo "b$SLUICE_CORES" >> ledger`) + job(`id="hopeless" after="b"`, "false") + job(`id="end" after="hopeless"`, noted)
		run := u.Submit(job(`id="once"`, noted) + job(`id="a" after="once"`, "exit 3") + rest)
		u.Exits(1, "wait", run)
		u.Exits(0, "stop")

		u.Write("flow.xml", "<workflow>"+job(`id="new"`, noted)+job(`id="once"`, noted)+job(`id="a" after="once new"`, noted)+rest+"</workflow>")
		u.Exits(0, "rerun", run, "--file", "flow.xml")
		u.KillEngine()
		u.Exits(1, "wait", run)
		u.Exits(0, "skip", run)
		u.Exits(0, "wait", run)
		equal(t, "the ledger", ledger(u), "once new a b1 end")

		u.Exits(0, "rerun", run, "b", "--cores", "2")
		u.Exits(0, "wait", run)
		equal(t, "the ledger", ledger(u), "once new a b1 end b2 end")
		u.Expect(run, map[string]string{"once": "succeeded 1 success", "a": "succeeded 2 success", "hopeless": "skipped 1 exit_code"})
		contains(t, u.Exits(0, "events", run), "submit", "failure", "rerun", "skip", "--cores 2", "completion")
	})
}

func TestPriorityAndLimitsChangeLive(t *testing.T) {
	onEachSite(t, func(t *testing.T, u *harness.User) {
		run := u.Submit(job(`id="gate" priority="1"`, "echo > started; "+gate("go"))+job(`id="a"`, noted)+job(`id="b"`, noted)+
			job(`id="up"`, noted)+job(`id="report" after="up"`, noted), "--max-jobs", "1")
		u.AwaitFile("started")
		u.Exits(0, "priority", run, "report", "--to", "9")
		u.Exits(0, "priority", run, "b", "--to", "5")
		contains(t, u.Exits(0, "why", run, "up"), "max-jobs 1")
		u.Exits(0, "limit", run, "--max-jobs", "2")
		harness.Eventually(t, "the others ran beside the gate", func() bool { return u.Status(run).Counts["succeeded"] == 4 })
		equal(t, "the order", ledger(u), "up report b a")
		u.Write("go", "")
		u.Exits(0, "wait", run)
	})
}

func TestFrozenJobKeepsItsTime(t *testing.T) {
	u := localUser(t)
	run := u.Submit(job(`id="a" walltime="10s"`, "echo $$ > pid; "+gate("go")) + job(`id="clock" walltime="11s"`, "sleep 600"))
	pid := pidsIn(t, u.AwaitFile("pid"))[0]
	u.Exits(0, "pause", run, "a", "--now")
	awaitState(t, u, run, "paused")
	equal(t, "that it outlived its walltime", harness.Alive(pid), true)
	u.Exits(0, "resume", run)
	u.Exits(1, "wait", run)
	u.Expect(run, map[string]string{"a": "failed 1 timeout", "clock": "failed 1 timeout"})
}

func TestRerunKeepsTheValuesThatStillApply(t *testing.T) {
	u := localUser(t)
	run := u.Submit(`<param name="kept"/><param name="gone"/>`+job(`id="a"`, "false"), "--set", "kept=1", "--set", "gone=2")
	u.Exits(1, "wait", run)
	u.Write("flow.xml", `<workflow><param name="kept"/>`+job(`id="a"`, `echo "$kept $gone" > ledger`)+"</workflow>")
	contains(t, u.Exits(2, "rerun", run, "--set", "gone=3"), "unknown parameter")
	u.Exits(0, "rerun", run, "--file", "flow.xml", "--wait")
	equal(t, "the ledger", ledger(u), "1")
}

func TestFreezeIsUnseenByAShellWithJobControl(t *testing.T) {
	u := localUser(t)
	run := u.Submit(`<group name="all">` + job(`id="a"`, "set -m; (echo $BASHPID > pid; "+gate("go")+"; "+noted+") & wait") + `</group>`)
	pid := pidsIn(t, u.AwaitFile("pid"))[0]
	u.Exits(0, "pause", run, "all", "--now")
	harness.Eventually(t, "the job was frozen", func() bool { return harness.Stopped(pid) })
	u.Exits(0, "resume", run)
	harness.Eventually(t, "the job was thawed", func() bool { return !harness.Stopped(pid) })
	u.Write("go", "")
	u.Exits(0, "wait", run)
	equal(t, "the ledger", ledger(u), "a")
}

func TestRequestIDs(t *testing.T) {
	u := localUser(t)
	run, api := u.Submit(job(`id="a"`, noted)), u.API()
	for range 2 {
		u.Exits(0, "wait", run)
		change, err := api.Rerun(t.Context(), &pb.RerunRequest{Run: run, Patterns: []string{"a"}, RequestId: "once"})
		must(t, err)
		equal(t, "the jobs changed", change.Jobs, 1)
	}
	equal(t, "the ledger", ledger(u), "a a")
	_, err := api.Pause(t.Context(), &pb.PauseRequest{Run: run, RequestId: "once"})
	equal(t, "the answer to another call with that id", status.Code(err), codes.InvalidArgument)
}

func TestSiteLimitLastsWhileTheSiteHasRuns(t *testing.T) {
	u := localUser(t)
	over := u.Submit(job(`id="a"`, "true"))
	u.Exits(0, "wait", over)
	first := u.Submit(job(`id="a"`, "echo > started; "+gate("go")))
	u.AwaitFile("started")
	u.Exits(0, "limit", first, "--site-max-jobs", "1")
	u.Exits(0, "resume", over)
	second := u.Submit(job(`id="b"`, "true"))
	u.KillEngine()
	awaitReason(t, u, second, "b", "max_jobs 1")
	u.Write("go", "")
	u.Exits(0, "wait", second)
	u.Exits(0, "wait", u.Submit(job(`id="x"`, "touch x; "+gate("y"))+job(`id="y"`, "touch y; "+gate("x"))))
}
