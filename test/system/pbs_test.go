package system_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"sluice/test/harness"
	"sluice/test/pbs"
)

const (
	pollInterval    = 2 * time.Second // of briskPolling
	queueNotStarted = "Queue not started"
)

type standInTest func(*testing.T, *harness.User, *pbs.Server)

func onStandIns(t *testing.T, kinds []string, test standInTest) {
	t.Parallel()
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			u, server := standInUser(t, pbsKinds[kind])
			test(t, u, server)
		})
	}
}

func onEachStandIn(t *testing.T, test standInTest) {
	onStandIns(t, slices.Collect(maps.Keys(pbsKinds)), test)
}

// waiting is a job in the queue that runs nothing. That its reason is PBS's shows that a listing has had it.
func waiting(id string) string { return job(`id="`+id+`" queue="stopped"`, noted) }

// finishWaiting starts that queue, and expects each job to run once.
func finishWaiting(t *testing.T, u *harness.User, server *pbs.Server, run string, ids ...string) {
	t.Helper()
	setStopped(server, "stopped", false)
	u.Exits(0, "wait", run)
	ranOnce(t, u, run, ids)
}

// awaitSettled waits until the engine follows no job of a run, and so has removed its saved environment.
func awaitSettled(t *testing.T, u *harness.User, run string) {
	t.Helper()
	harness.Eventually(t, "the run was settled", func() bool { return u.Read(".sluice/"+run+"/environment") == "" })
}

// awaitPolls waits until the engine has asked for some more listings of jobs.
func awaitPolls(t *testing.T, server *pbs.Server, count int) {
	t.Helper()
	before := len(server.Calls())
	harness.Eventually(t, "the engine had polled", func() bool {
		return len(slices.DeleteFunc(server.Calls()[before:], func(c pbs.Call) bool { return c.Name != "qstat" || !slices.Contains(c.Args, "-t") })) >= count
	})
}

func TestPBSIsTheDefaultSiteWithoutSlurm(t *testing.T) {
	onStandIns(t, []string{"pbs", "torque"}, func(t *testing.T, u *harness.User, server *pbs.Server) {
		u.Shell(`mkdir bin; ln -s "$(command -v bash)" "$(command -v sh)" bin`)
		u.Env = append(u.Env, "PATH="+server.Bin()+":"+u.Dir+"/bin")
		u.Write("flow.xml", `<workflow><foreach var="i" range="0..1">`+job(`id="${i}"`, `echo "$PBS_JOBID" > "$SLUICE_JOB"`)+"</foreach></workflow>")
		contains(t, u.Exits(0, "run", "flow.xml", "--dry-run"), map[bool]string{false: "#PBS -J 0-1", true: "#PBS -t 0-1"}[server.Torque])
		u.Exits(0, "run", "flow.xml")
		equal(t, "the batch id", u.Jobs("flow")["1"].Last.BatchID+"\n", u.Read("1"))
	})
}

func TestPBSRefusals(t *testing.T) {
	onStandIns(t, []string{"pbs", "torque"}, func(t *testing.T, u *harness.User, server *pbs.Server) {
		u.Write("flow.xml", "<workflow>\n"+job(`id="long" queue="small" walltime="1h"`, "true")+job(`id="lost" queue="gpu"`, "true")+"</workflow>")
		contains(t, u.Exits(2, "submit", "flow.xml", "--site", "pbs"), "flow.xml:2:", "the most is 10m", "flow.xml:3:", "workq")

		server.EditQueue("small", func(q *pbs.Queue) { q.Disabled = true })
		run := u.Submit(`<job id="picky" retries="2"><pbs option="l" value="bogus=1"/><command>true</command></job>` + job(`id="later" queue="small"`, "true"))
		awaitReason(t, u, run, "later", "not enabled")
		server.EditQueue("small", func(q *pbs.Queue) { q.Disabled = false })
		contains(t, u.Exits(1, "wait", run), "Unknown resource")
		u.Expect(run, map[string]string{"picky": "failed 1 rejected", "later": "succeeded 1 success"})
	})
}

func TestPBSSubmitLimits(t *testing.T) {
	for name, limit := range map[string]func(*pbs.Queue){
		"of a user": func(q *pbs.Queue) { q.MaxQueued = 4 },
		"of all":    func(q *pbs.Queue) { q.MaxQueuable = 4 },
	} {
		t.Run(name, func(t *testing.T) {
			onStandIns(t, []string{"pbs", "torque"}, func(t *testing.T, u *harness.User, server *pbs.Server) {
				server.EditQueue("workq", limit)
				elements, ids := fan(9)
				run := u.Submit(elements)
				u.Exits(0, "wait", run)
				ranOnce(t, u, run, ids)
			})
		})
	}
}

func TestKilledQsubSubmitsNothing(t *testing.T) {
	u, server := standInUser(t, withoutHistory)
	run := u.Submit(job(`id="a"`, noted+"; "+gate("go")) + job(`id="b" after="a" queue="stopped"`, noted))
	u.AwaitFile("ledger")
	server.SetHealth(pbs.Frozen)
	before := len(server.Calls())
	u.Write("go", "")
	var qsub pbs.Call
	harness.Eventually(t, "qsub waited", func() bool {
		return slices.ContainsFunc(server.Calls()[before:], func(c pbs.Call) bool { qsub = c; return c.Name == "qsub" })
	})
	u.KillEngine()
	awaitDeath(t, []int{qsub.PID})
	server.SetHealth(pbs.Up)
	equal(t, "what the killed qsub left", u.Shell("qselect -q stopped"), "")
	awaitReason(t, u, run, "b", queueNotStarted)
	finishWaiting(t, u, server, run, "a", "b")
}

func TestPBSRunsAJobTwice(t *testing.T) {
	onEachStandIn(t, func(t *testing.T, u *harness.User, server *pbs.Server) {
		run := u.Submit(job(`id="j"`, noted+`; echo "$PBS_JOBID" > id; `+gate("go")))
		server.RunAgain(u.AwaitFile("id"))
		awaitPolls(t, server, 2)
		u.Write("go", "")
		u.Exits(0, "wait", run)
		ranOnce(t, u, run, []string{"j"})
	})
}

// A subjob without a record of its own shows the exit status of whichever ended last.
func TestPBSSubjobsKeepTheirOwnOutcomes(t *testing.T) {
	onEachStandIn(t, func(t *testing.T, u *harness.User, server *pbs.Server) {
		// Four fill the cluster. When the bad one ends, one of the last two is still queued.
		run := u.Submit(`<foreach var="i" values="good bad c d e f g">` +
			job(`id="${i}" cores="8"`, `case $i in good) ;; bad) sleep 1; exit 3 ;; *) `+gate("go")+` ;; esac`) + `</foreach>`)
		harness.Eventually(t, "the bad job failed", func() bool { return u.Jobs(run)["bad"].State == "failed" })
		awaitPolls(t, server, 2)
		u.Expect(run, map[string]string{"good": "succeeded 1 success", "g": "queued 1"})
		u.Write("go", "")
		u.Exits(1, "wait", run)
		awaitSettled(t, u, run)
		u.Expect(run, map[string]string{"good": "succeeded 1 success", "bad": "failed 1 exit_code", "g": "succeeded 1 success"})
	})
}

func TestPBSHistoryIsSwitchedOff(t *testing.T) {
	u, server := standInUser(t, withHistory)
	run := u.Submit(waiting("j"))
	awaitReason(t, u, run, "j", queueNotStarted)
	server.SetHistory(false)
	server.HoldAsSystem(u.Jobs(run)["j"].Last.BatchID, true)
	awaitReason(t, u, run, "j", "hold")
	server.HoldAsSystem(u.Jobs(run)["j"].Last.BatchID, false)
	finishWaiting(t, u, server, run, "j")
}

func TestPBSReusesAnID(t *testing.T) {
	onEachStandIn(t, func(t *testing.T, u *harness.User, server *pbs.Server) {
		run := u.Submit(waiting("j"))
		awaitReason(t, u, run, "j", queueNotStarted)
		id := u.Jobs(run)["j"].Last.BatchID
		u.Exits(0, "stop")
		server.Lose(id)
		server.Renumber(0)
		equal(t, "the stranger's id", u.Shell("qsub -N stranger <<<true"), id)
		u.Exits(0, "status")
		awaitPolls(t, server, 3)
		if state := u.Jobs(run)["j"].State; state == "succeeded" || state == "running" {
			t.Errorf("a job that never ran is %s", state)
		}
		u.Exits(0, "cancel", run)
		u.Exits(1, "wait", run)
	})
}

func TestDeletedFromPBSBySomeoneElse(t *testing.T) {
	onEachStandIn(t, func(t *testing.T, u *harness.User, server *pbs.Server) {
		run := u.Submit(job(`id="j"`, `echo "$PBS_JOBID" > id; sleep 600`) + job(`id="child" after="j"`, noted))
		u.Shell(`qdel "$1"`, u.AwaitFile("id"))
		u.Exits(1, "wait", run)
		awaitSettled(t, u, run)
		u.Expect(run, map[string]string{"child": "skipped"})
		if server.History && !server.Torque { // the others do not say why a job was killed
			u.Expect(run, map[string]string{"j": "cancelled 1 cancelled"})
		}
		run = u.Submit(waiting("queued"))
		awaitReason(t, u, run, "queued", queueNotStarted)
		u.Shell(`qdel "$1"`, u.Jobs(run)["queued"].Last.BatchID)
		u.Exits(1, "wait", run)
		u.Expect(run, map[string]string{"queued": "cancelled 1 cancelled"})
	})
}

func TestPBSEndsAJobAtItsWalltime(t *testing.T) {
	onStandIns(t, []string{"pbs-history", "torque"}, func(t *testing.T, u *harness.User, server *pbs.Server) {
		run := u.Submit(job(`id="j" walltime="1h"`, `trap 'exit 0' TERM; echo "$PBS_JOBID" > id; sleep 600 & wait`))
		server.Expire(u.AwaitFile("id"))
		contains(t, u.Exits(1, "wait", run), "time")
		u.Expect(run, map[string]string{"j": "failed 1 timeout"})
	})
}

// PBS queues the elements of an array again when their node fails, since it insists that they be rerunnable.
func TestPBSNodeFailure(t *testing.T) {
	u, server := standInUser(t, withHistory)
	run := u.Submit(`<foreach var="i" values="a b">` + job(`id="${i}"`, `[ "$SLUICE_ATTEMPT" = 2 ] || { cat "$PBS_NODEFILE" > "$SLUICE_JOB"; sleep 600; }`) + `</foreach>`)
	equal(t, "the node of b", u.AwaitFile("b"), u.AwaitFile("a"))
	server.FailNode(u.AwaitFile("a"))
	u.Exits(0, "wait", run)
	u.Expect(run, map[string]string{"a": "succeeded 2 success", "b": "succeeded 2 success"})
}

func TestPBSPilotOfSeveralNodes(t *testing.T) {
	onStandIns(t, []string{"pbs", "torque"}, func(t *testing.T, u *harness.User, _ *pbs.Server) {
		u.Configure("[sites.pbs]\npilot_cores = 4\npilot_nodes = 2\nmax_pilot_nodes = 2\n")
		u.Pack = "always"
		u.Exits(0, "wait", u.Submit(`<foreach var="i" range="1..8">`+job(`id="${i}" walltime="2m"`, `echo "$PPID" >> workers`+meet("workers", 8))+`</foreach>`))
		equal(t, "the number of workers", len(slices.Compact(sortedLines(u.Read("workers")))), 2)
	})
}

// A third of all commands fail, before or after they take effect, and the engine is killed at random.
func TestPBSChaos(t *testing.T) {
	onEachStandIn(t, func(t *testing.T, u *harness.User, server *pbs.Server) {
		const depth, kills = 5, 15
		faults, dice := 0, rand.New(rand.NewPCG(3, 4))
		server.Disturb(func(pbs.Call) *pbs.Fault {
			if dice.IntN(3) > 0 {
				return nil
			}
			faults++
			if server.Torque {
				return &pbs.Fault{Code: 185, Message: "Batch protocol error", After: dice.IntN(2) == 0}
			}
			return &pbs.Fault{Code: 183, Message: "Premature end of message", After: dice.IntN(2) == 0}
		})
		elements, ids := layers(depth, map[bool]int{false: 100, true: 12}[server.History])
		run := u.Submit(elements)
		random := rand.New(rand.NewPCG(1, 2))
		for killed := range kills {
			u.Write(fmt.Sprint("go-", killed*(depth-1)/kills), "") // the last layer stays shut
			time.Sleep(time.Duration(random.Int64N(int64(2 * time.Second))))
			u.KillEngine()
			u.Exits(0, "status")
		}
		u.Write(fmt.Sprint("go-", depth-1), "")
		u.Exits(0, "wait", run)
		ranOnce(t, u, run, ids)
		server.Disturb(nil)
		if faults == 0 {
			t.Error("no command failed")
		}
	})
}
