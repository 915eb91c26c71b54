package system_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/test/harness"
)

const (
	sbatchFailed   = `echo "sbatch: error: Batch job submission failed: `
	sbatchTimedOut = sbatchFailed + `Socket timed out on send/recv operation" >&2; exit 1`
)

// The jobs have no retries, so no fault here may cost one.
func TestSbatchMisbehaves(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		times       int
		script      string
		submissions int
	}{
		"fails after the job was taken":     {1, `$real "$@" >/dev/null; ` + sbatchTimedOut, 1},
		"fails before":                      {1, sbatchTimedOut, 2},
		"is killed after the job was taken": {1, `$real "$@" >/dev/null; kill -KILL $$`, 1},
		"submits twice":                     {1, `$real "$@" >/dev/null; ` + passOn, 1},
		"submits long after failing":        {1, `cp "${@: -1}" "$here/late.sh"; ` + sbatchTimedOut, 2},
		"meets an overloaded controller":    {2, sbatchFailed + `Unexpected message received" >&2; exit 1`, 3},
		"fails in words never seen":         {1, `echo "the filter is out to lunch" >&2; exit 9`, 2},
		"prints a banner":                   {1, `echo "Welcome to cluster 7"; echo 12 >&2; ` + passOn, 1},
		"prints a number before the id":     {1, `echo 99999; ` + passOn, 1},
		"ignores parsable":                  {1, `exec $real "${@: -1}"`, 1},
		"prints no id":                      {1, `exec $real --quiet "$@"`, 1},
	} {
		t.Run(name, func(t *testing.T) {
			u := sharedSlurmUser(t)
			counted(t, u, "sbatch", fmt.Sprintf(`if (($(wc -l < "$here/sbatch.calls") <= %d)); then %s; fi
				if [ -e "$here/late.sh" ]; then $real "$here/late.sh" >/dev/null; rm "$here/late.sh"; fi
				%s`, c.times, c.script, passOn))
			elements, ids := fan(3)
			run := u.Submit(elements)
			u.Exits(0, "wait", run)
			awaitLastWord(t, u, run)
			ranOnce(t, u, run, ids)
			equal(t, "the calls of sbatch", callsOf(u, "sbatch"), c.submissions)
		})
	}
}

func TestJobIsPurgedBeforeSbatchFails(t *testing.T) {
	u, _ := ownSlurmUser(t, "MinJobAge=2")
	counted(t, u, "sbatch", `id=$($real "$@"); while scontrol show job "$id" &>/dev/null; do sleep 1; done; `+sbatchTimedOut)
	run := u.Submit(job(`id="j"`, noted))
	u.Exits(0, "wait", run)
	awaitLastWord(t, u, run)
	ranOnce(t, u, run, []string{"j"})
	equal(t, "the calls of sbatch", callsOf(u, "sbatch"), 1)
}

// Without an accounting database, any command that is given the name fails.
func TestSbatchNamesTheLocalCluster(t *testing.T) {
	u := sharedSlurmUser(t)
	intercept(t, u, "sbatch", `id=$($real "$@") && echo "$id;sluice"`)
	counted(t, u, "squeue", passOn)
	run := u.Submit(heldJob(`id="j"`, "true"))
	awaitReason(t, u, run, "j", "JobHeldUser")
	u.Exits(0, "cancel", run)
	u.Exits(1, "wait", run)
	contains(t, slurm(t, harness.Slurm(t), "scontrol", "show", "job", slurmID(t, u, run, "j")), "JobState=CANCELLED")
	equal(t, "that squeue was given a cluster", strings.Contains(u.Read("squeue.calls"), "--clusters"), false)
}

func TestSmallArrayLimits(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		setting string
		hidden  bool
	}{
		"small":            {"MaxArraySize=3", false},
		"arrays off":       {"MaxArraySize=0", false},
		"small and untold": {"MaxArraySize=3", true},
	} {
		t.Run(name, func(t *testing.T) {
			u, _ := ownSlurmUser(t, c.setting)
			if c.hidden {
				intercept(t, u, "scontrol", "exit 1")
			}
			intercept(t, u, "sbatch", `$real "$@" || { echo >> "$here/refused"; exit 1; }`)
			elements, ids := fan(8)
			run := u.Submit(elements)
			u.Exits(0, "wait", run)
			ranOnce(t, u, run, ids)
			equal(t, "that Slurm refused an array", u.Read("refused") != "", c.hidden)
		})
	}
}

func TestLogFolderIsMissingWhenTheJobStarts(t *testing.T) {
	u := sharedSlurmUser(t)
	run := u.Submit(heldJob(`id="j"`, "echo said"))
	id := slurmID(t, u, run, "j")
	must(t, os.RemoveAll(filepath.Join(u.Dir, ".sluice", run, "logs")))
	slurm(t, harness.Slurm(t), "scontrol", "release", id)
	u.Exits(0, "wait", run)
	equal(t, "the log", u.Exits(0, "logs", run, "j"), "said\n")
}

func TestSlurmExpandsNothingInTheDirectory(t *testing.T) {
	u := sharedSlurmUser(t)
	u.Dir = filepath.Join(u.Dir, "é %A_%a %% \\n|\n#SBATCH --hold")
	run := u.Submit(`<foreach var="i" range="1..2">` + job(`id="j${i}"`, "pwd") + `</foreach>`)
	u.Exits(0, "wait", run)
	equal(t, "the log", u.Exits(0, "logs", run, "j2"), u.Dir+"\n")
}

// The cluster is found only by SLURM_CONF, so that is seen to stay.
func TestEngineInsideAJobWithSlurmVariablesSet(t *testing.T) {
	u := sharedSlurmUser(t)
	u.Configure(briskPolling + `keep_env = ["SBATCH_ACCOUNT"]`)
	u.Env = append(u.Env, "SBATCH_ACCOUNT=kept",
		"SLURM_JOB_ID=999999", "SLURM_ARRAY_JOB_ID=999999", "SLURM_MEM_PER_CPU=1", "SLURM_MEM_PER_GPU=1", "SLURM_CLUSTERS=none", "SRUN_CPUS_PER_TASK=99",
		"SBATCH_PARTITION=none", "SBATCH_ARRAY_INX=5-6", "SBATCH_JOB_NAME=mine", "SBATCH_EXPORT=NONE", "SBATCH_WAIT=1",
		"SQUEUE_FORMAT=%j", "SQUEUE_PARTITION=short", "SQUEUE_NAMES=mine", "SCANCEL_PARTITION=short", "SINFO_PARTITION=short")
	run := u.Submit(job(`id="steps" memory="100M" queue="batch"`, `srun printenv SLURM_JOB_ACCOUNT > account; echo "$SLURM_JOB_ID" > id`) + heldJob(`id="held"`, "true"))
	equal(t, "the account", u.AwaitFile("account"), "kept")
	equal(t, "the batch id", u.AwaitFile("id"), slurmID(t, u, run, "steps"))
	awaitReason(t, u, run, "held", "JobHeldUser")
	u.Exits(0, "cancel", run, "held")
	u.Exits(1, "wait", run)
	u.Expect(run, map[string]string{"steps": "succeeded 1 success"})
	contains(t, slurm(t, harness.Slurm(t), "scontrol", "show", "job", slurmID(t, u, run, "held")), "JobState=CANCELLED")
}

func TestDrainedQueueHoldsUpOnlyItsJobs(t *testing.T) {
	u, c := ownSlurmUser(t)
	_, err := c.Run("scontrol", "update", "partitionname=short", "state=drain")
	must(t, err)
	run := u.Submit(job(`id="first" queue="short" priority="1"`, "true") + job(`id="other"`, "echo > other"))
	u.AwaitFile("other")
	harness.Eventually(t, "the job had a reason", func() bool { return strings.Contains(u.Jobs(run)["first"].Reason, "partition not available") })
	_, err = c.Run("scontrol", "update", "partitionname=short", "state=up")
	must(t, err)
	u.Exits(0, "wait", run)
}
