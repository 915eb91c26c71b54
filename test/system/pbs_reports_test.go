package system_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/test/harness"
	"sluice/test/pbs"
)

// Each test in this file is about a fault that users of another workflow tool have met on PBS.

// Parsl never saw jobs end, since qstat fails for those that have finished.
func TestPBSFinishedJobsAreSeenToEnd(t *testing.T) {
	onEachStandIn(t, func(t *testing.T, u *harness.User, server *pbs.Server) {
		elements := job(`id="fine"`, "true")
		if server.History {
			elements += job(`id="mute" cores="2"`, `kill -KILL "$PPID"`) // which leaves no exit record
		}
		run := u.Submit(elements + job(`id="bad" cores="3"`, "exit 3"))
		u.Exits(1, "wait", run)
		awaitSettled(t, u, run)
		u.Expect(run, map[string]string{"fine": "succeeded 1 success", "bad": "failed 1 exit_code"})
		if server.History {
			equal(t, "the job without a record", u.Jobs(run)["mute"].State, "failed")
		}
	})
}

// Cylc failed live jobs whose ids qstat's table had shortened.
func TestPBSLongIDs(t *testing.T) {
	const name = "pbs-server-01.cluster.example.org"
	u, server := standInUser(t, pbs.Config{Name: name})
	server.Renumber(999_999_999_990)
	run := u.Submit(waiting("j"))
	awaitReason(t, u, run, "j", queueNotStarted)
	equal(t, "the batch id", u.Jobs(run)["j"].Last.BatchID, "999999999990."+name)
	finishWaiting(t, u, server, run, "j")
}

// Cylc took the jobs of an unreachable server for gone.
func TestPBSServerIsDown(t *testing.T) {
	onEachStandIn(t, func(t *testing.T, u *harness.User, server *pbs.Server) {
		run := u.Submit(waiting("queued") + job(`id="a"`, noted+"; "+gate("go")) + job(`id="b" after="a"`, noted))
		u.AwaitFile("ledger")
		awaitReason(t, u, run, "queued", queueNotStarted)
		server.SetHealth(pbs.Down)
		harness.Eventually(t, "the run said what is wrong", func() bool { return strings.Contains(u.Exits(0, "status", run), "does not answer") })
		u.Write("go", "")
		awaitReason(t, u, run, "b", "cannot connect")
		u.Expect(run, map[string]string{"a": "succeeded 1 success", "queued": "queued 1"})
		server.SetHealth(pbs.Up)
		finishWaiting(t, u, server, run, "a", "b", "queued")
	})
}

// Cylc's job names held a slash, which PBS 19 refuses.
func TestPBSIllegalNames(t *testing.T) {
	t.Parallel()
	onEachPBS(t, func(t *testing.T, u *harness.User) {
		ids := []string{"a/b", "-x", "1e5", strings.Repeat("long", 60)}
		var elements string
		for i, id := range ids {
			elements += job(fmt.Sprintf(`id="%s" walltime="%dm"`, id, i+1), noted)
		}
		run := u.Submit(elements + `<foreach var="i" values="c/1 c/2">` + job(`id="${i}"`, noted) + `</foreach>`)
		u.Exits(0, "wait", run)
		ranOnce(t, u, run, append(ids, "c/1", "c/2"))
	})
}

// Cylc's job names were too long for PBS 12.
func TestPBSShortNames(t *testing.T) {
	u, server := standInUser(t, pbs.Config{ShortNames: true})
	run := u.Submit(waiting("a-job-with-a-name-of-some-length"))
	awaitReason(t, u, run, "a-job-with-a-name-of-some-length", queueNotStarted)
	finishWaiting(t, u, server, run, "a-job-with-a-name-of-some-length")
}

// Nextflow looked for its jobs in the routing queue, which they had left.
func TestPBSRoutingQueue(t *testing.T) {
	onEachStandIn(t, func(t *testing.T, u *harness.User, server *pbs.Server) {
		server.EditQueue("route", func(q *pbs.Queue) { q.RoutesTo = "stopped" })
		run := u.Submit(job(`id="j" queue="route"`, noted))
		awaitReason(t, u, run, "j", queueNotStarted)
		finishWaiting(t, u, server, run, "j")
	})
}

// Nextflow failed jobs that had moved to another server.
func TestPBSJobMovesToAnotherServer(t *testing.T) {
	onStandIns(t, []string{"pbs", "pbs-history"}, func(t *testing.T, u *harness.User, server *pbs.Server) {
		setStopped(server, "workq", true)
		run := u.Submit(waiting("stays") + job(`id="moves"`, noted))
		awaitReason(t, u, run, "moves", queueNotStarted)
		server.MoveAway(u.Jobs(run)["moves"].Last.BatchID)
		if server.History {
			awaitReason(t, u, run, "moves", "moved it to workq@peer")
		} else { // it is missing from the listing, and found when asked for alone
			awaitReason(t, u, run, "moves", "has left")
			awaitReason(t, u, run, "moves", queueNotStarted)
		}
		awaitPolls(t, server, 3)
		u.Expect(run, map[string]string{"moves": "queued 1"})
		setStopped(server, "workq", false)
		finishWaiting(t, u, server, run, "moves", "stays")
	})
}

// Rocoto waited for qstat, which took most of a minute.
func TestPBSSlowQstat(t *testing.T) {
	u, server := standInUser(t, withHistory)
	run := u.Submit(waiting("queued") + job(`id="a"`, noted+"; "+gate("go")))
	u.AwaitFile("ledger")
	awaitReason(t, u, run, "queued", queueNotStarted)
	server.SetHealth(pbs.Frozen)
	before := len(server.Calls())
	time.Sleep(3 * pollInterval)
	u.Write("go", "")
	harness.Eventually(t, "a's record was read", func() bool { return u.Jobs(run)["a"].State == "succeeded" })
	if piled := server.Calls()[before:]; len(piled) > 1 {
		t.Errorf("commands piled up: %v", piled)
	}
	server.SetHealth(pbs.Up)
	finishWaiting(t, u, server, run, "a", "queued")
}

// Snakemake overloaded a Torque server by asking about each job, and ERT ran out of
// reserved ports with 160 jobs, since qstat connects once for each id.
func TestPBSQueriesDoNotGrowWithJobs(t *testing.T) {
	onStandIns(t, []string{"pbs", "torque"}, func(t *testing.T, u *harness.User, server *pbs.Server) {
		began := time.Now()
		run := u.Submit(`<foreach var="i" range="1..160">` + job(`id="j${i}" queue="stopped" walltime="${i}m"`, "true") + `</foreach>`)
		for _, id := range []string{"j1", "j160"} {
			awaitReason(t, u, run, id, queueNotStarted)
		}
		awaitPolls(t, server, 2)
		connections := 0
		for _, call := range server.Calls() {
			if call.Name != "qsub" {
				connections += call.Connections
			}
		}
		const forTheOffer, forAPoll = 3, 4
		if most := forTheOffer + forAPoll*(1+int(time.Since(began)/pollInterval)); connections > most {
			t.Errorf("%d connections in %s", connections, time.Since(began))
		}
		u.Exits(0, "cancel", run)
		awaitSettled(t, u, run)
	})
}

// dask-jobqueue wrote select= at a site that wants nodes=:ppn=.
func TestRequestsReachPBS(t *testing.T) {
	onStandIns(t, []string{"pbs", "torque"}, func(t *testing.T, u *harness.User, server *pbs.Server) {
		const show = `(qstat -f "$PBS_JOBID"; echo "cores $NCPUS$PBS_NUM_PPN on" $(sort -u "$PBS_NODEFILE" | wc -l)) > "$SLUICE_JOB"`
		u.Exits(0, "wait", u.Submit(job(`id="small" cores="2" memory="1.5G" walltime="150s" queue="small" account="lab"`, show)+job(`id="wide" nodes="2" cores="3"`, show)))
		contains(t, u.Read("small"), "cores 2 on 1", "1536mb", "walltime = 00:03:00", "queue = small", "Account_Name = lab", "Rerunable = False")
		contains(t, u.Read("wide"), "cores 3 on 2")
		equal(t, "the use of ppn", strings.Contains(u.Read("wide"), "nodes = 2:ppn=3"), server.Torque)
	})
}

// Balsam crashed on a bad escape in qstat's JSON. Non-ASCII text is garbled in every format.
func TestPBSDamagedStatus(t *testing.T) {
	u, server := standInUser(t, withHistory)
	u.Shell(`qsub -h -v 'A=x\y,B=1.,C=é' </dev/null`)
	run := u.Submit(job(`id="j" queue="stopped" account="é\y"`, noted))
	awaitReason(t, u, run, "j", queueNotStarted)
	contains(t, u.Shell(`qstat -f -F json "$1"`, u.Jobs(run)["j"].Last.BatchID), "^\x03^\xe9\\y")
	finishWaiting(t, u, server, run, "j")
}

// Azure's autoscaler stalled on shell functions that qsub -V had put in the status. In 23.06, -V exports nothing.
func TestPBSEnvironmentStaysOutOfTheServer(t *testing.T) {
	t.Parallel()
	onEachPBS(t, func(t *testing.T, u *harness.User) {
		u.Env = append(u.Env, `BASH_FUNC_greet%%=() { echo "hunter, \"$1\"" | sed 's/\./x/'; }`)
		u.Exits(0, "wait", u.Submit(job(`id="j"`, `greet a. > greeting; qstat -f "$PBS_JOBID" | tr -d '\n\t' > status`)))
		equal(t, "the function's output", u.Read("greeting"), "hunter, \"ax\"\n")
		contains(t, u.Read("status"), "PBS_O_WORKDIR")
		equal(t, "that PBS shows the function", strings.Contains(u.Read("status"), "hunter"), false)
	})
}

// ERT met qsub's exit codes 171, 183 and 162 now and then, and pbs_iff out of ports.
func TestQsubMisbehaves(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]pbs.Fault{
		"credential":       {Code: 171, Message: "Invalid credential"},
		"cut off before":   {Code: 183, Message: "Premature end of message"},
		"cut off after":    {Code: 183, Message: "Premature end of message", After: true},
		"cannot connect":   {Code: 162, Message: "cannot connect to server head (errno=15010)"},
		"no reserved port": {Code: 159, Message: "pbs_iff: all reserved ports in use\nNo Permission.\nqsub: cannot connect to server head (errno=15007)"},
	} {
		t.Run(name, func(t *testing.T) {
			u, server := standInUser(t, withoutHistory)
			pending := []*pbs.Fault{&fault}
			server.Disturb(func(call pbs.Call) (next *pbs.Fault) {
				if call.Name == "qsub" && len(pending) > 0 {
					next, pending = pending[0], nil
				}
				return next
			})
			run := u.Submit(waiting("a") + waiting("b"))
			awaitReason(t, u, run, "b", queueNotStarted)
			equal(t, "the number of batch jobs", len(strings.Fields(u.Shell("qselect"))), 1)
			finishWaiting(t, u, server, run, "a", "b")
		})
	}
}

// qbatch's jobs stayed held on Torque when the job that they depended on had already left.
func TestTorqueParentHasLeft(t *testing.T) {
	u, server := standInUser(t, pbs.Config{Torque: true})
	run := u.Submit(job(`id="early"`, noted) + waiting("late") + job(`id="child" after="early late"`, noted))
	u.AwaitFile("ledger")
	early := u.Jobs(run)["early"].Last.BatchID
	harness.Eventually(t, "Torque had dropped the parent", func() bool { return !slices.Contains(strings.Fields(u.Shell("qselect")), early) })
	finishWaiting(t, u, server, run, "child", "early", "late")
}
