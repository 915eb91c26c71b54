package system_test

import (
	"strings"
	"testing"

	"sluice/test/cluster"
	"sluice/test/harness"
)

func accountedUser(t *testing.T, c *cluster.Cluster) *harness.User {
	u := slurmUser(t, c)
	u.Prefix = c.Prefix
	return u
}

// TestAccounting has a real slurmdbd, and a controller that forgets ended jobs at once.
func TestAccounting(t *testing.T) {
	t.Parallel()
	c := harness.AccountedSlurm(t, "MinJobAge=2", "AccountingStorageEnforce=limits,qos")
	for name, test := range map[string]func(*testing.T, *harness.User, *cluster.Cluster){
		"gives the verdicts on purged jobs": accountingGivesVerdicts,
		"shows to the doctor":               accountingShowsToTheDoctor,
		"fails and lags":                    accountingLags,
		"enforces limits":                   accountingEnforcesLimits,
		"leads to another cluster":          accountingLeadsElsewhere,
	} {
		t.Run(name, func(t *testing.T) { t.Parallel(); test(t, accountedUser(t, c), c) })
	}
}

// afterPurge makes squeue fail for as long as the controller remembers a job of the run.
const afterPurge = `! $real --states=all --format=%j | grep -qF "sluice-$(cat "$here/run")" && ` + passOn

func accountingGivesVerdicts(t *testing.T, u *harness.User, c *cluster.Cluster) {
	intercept(t, u, "squeue", afterPurge)
	counted(t, u, "sacct", banner)
	u.Env = append(u.Env, "SACCT_FORMAT=User", "SLURM_TIME_FORMAT=relative")
	run := u.Submit(job(`id="killed"`, "kill -KILL $PPID") + job(`id="cancelled" cores="2"`, `scancel "$SLURM_JOB_ID"; sleep 600`) +
		`<foreach var="i" range="0..59">` + heldJob(`id="e${i}"`, "true") + `</foreach>`)
	u.Write("run", run)
	// What is left is a list of elements that sacct would cut short.
	array, _, _ := strings.Cut(slurmID(t, u, run, "e0"), "_")
	u.Exits(0, "cancel", run, "e*0", "e*2", "e*4", "e*6", "e*8", "e3")
	harness.Eventually(t, "half of the array was left", func() bool {
		return len(strings.Fields(slurm(t, c, "squeue", "--noheader", "--array", "--format=%i", "--jobs="+array))) == 29
	})
	slurm(t, c, "scancel", array)
	u.Exits(1, "wait", run)
	u.Expect(run, map[string]string{"killed": "failed 1 signal", "cancelled": "cancelled 1 cancelled", "e59": "cancelled 1 cancelled"})
	for call := range strings.Lines(u.Read("sacct.calls")) {
		contains(t, call, "--starttime=now-3", "--jobs=") // an hour or so, which reaches past midnight and spares the database
	}
	if n := callsOf(u, "sacct"); n < 1 || n > 5 {
		t.Errorf("sacct was called %d times for 31 jobs", n)
	}
}

func accountingLags(t *testing.T, u *harness.User, _ *cluster.Cluster) {
	intercept(t, u, "squeue", afterPurge)
	counted(t, u, "sacct", `case $(wc -l < "$here/sacct.calls") in
		1) echo "sacct: error: Problem talking to the database: Connection refused" >&2; exit 1 ;;
		2) ;;
		3) $real "$@" | sed -E 's/FAILED/RUNNING/; p; s/RUNNING/CANCELLED/; s/sluice-/sluice-older-/' ;; # and a past holder of the id
		*) `+passOn+` ;;
		esac`)
	u.Configure(strings.Replace(briskPolling, "2s", "1s", 1))
	run := u.Submit(job(`id="j"`, noted+"; kill -KILL $PPID"))
	u.Write("run", run)
	u.Exits(1, "wait", run)
	u.Expect(run, map[string]string{"j": "failed 1 signal"})
	equal(t, "the ledger", u.Read("ledger"), "j\n")
}

func accountingEnforcesLimits(t *testing.T, u *harness.User, c *cluster.Cluster) {
	slurm(t, c, "sacctmgr", "--immediate", "add", "qos", "tight", "MaxSubmitJobsPerUser=4", "MaxWall=10", "Flags=DenyOnLimit")
	slurm(t, c, "sacctmgr", "--immediate", "modify", "user", "root", "set", "qos+=tight")
	var other string
	harness.Eventually(t, "the user's other jobs filled the limit", func() bool {
		var err error
		other, err = c.Run("sbatch", "--parsable", "--qos=tight", "--hold", "--array=1-4", "--wrap=true")
		return err == nil
	})
	u.Configure(briskPolling + `options = ["--qos=tight"]`)
	elements, ids := fan(8)
	run := u.Submit(elements)
	awaitReason(t, u, run, "j1", "QOSMaxSubmitJobPerUserLimit")
	slurm(t, c, "scancel", other+"_[1-3]")
	u.Exits(0, "wait", run)
	ranOnce(t, u, run, ids)

	run = u.Submit(job(`id="long" walltime="1h" retries="1"`, "true"))
	contains(t, u.Exits(1, "wait", run), "QOSMaxWallDurationPerJobLimit")
	u.Expect(run, map[string]string{"long": "failed 1 rejected"})
}

func accountingLeadsElsewhere(t *testing.T, u *harness.User, c *cluster.Cluster) {
	far := harness.SiblingSlurm(t, c)
	intercept(t, u, "sbatch", `if grep -q job-name=far "${@: -1}"; then to=far; else to=sluice; fi; exec $real --clusters=$to "$@"`)
	counted(t, u, "squeue", passOn)
	run := u.Submit(heldJob(`id="near"`, "true") + heldJob(`id="far" cores="2"`, "true") + job(`id="far-killed"`, "kill -KILL $PPID"))
	awaitReason(t, u, run, "near", "JobHeldUser")
	awaitReason(t, u, run, "far", "JobHeldUser")
	awaitReason(t, u, run, "far-killed", "signal 9")
	u.KillEngine()
	u.Exits(0, "cancel", run)
	u.Exits(1, "wait", run)
	equal(t, "the jobs cancelled far away", slurm(t, far, "squeue", "--noheader", "--states=CA", "--format=%i"), slurmID(t, u, run, "far"))
	calls := u.Read("squeue.calls")
	if all, remote := callsOf(u, "squeue"), strings.Count(calls, "--clusters=far"); remote == 0 || all > 2*remote+2 || strings.Contains(calls, "=sluice") {
		t.Errorf("squeue was called with:\n%s", calls)
	}

	// With sbatch's reply lost, only the job can say where it runs.
	intercept(t, u, "sbatch", `mkdir "$here/called" && $real --clusters=far "$@" >/dev/null; `+sbatchTimedOut)
	run = u.Submit(job(`id="unheard"`, "kill -KILL $PPID"))
	u.Exits(1, "wait", run)
	u.Expect(run, map[string]string{"unheard": "failed 1 signal"})
}
