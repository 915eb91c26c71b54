package system_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/test/harness"
)

func TestSlurmMayNotRequeue(t *testing.T) {
	u := sharedSlurmUser(t)
	run := u.Submit(job(`id="j"`, noted+"; "+gate("go")))
	u.AwaitFile("ledger")
	if out, err := harness.Slurm(t).Run("scontrol", "requeue", slurmID(t, u, run, "j")); err == nil {
		t.Error("Slurm requeued the job: ", out)
	}
	u.Write("go", "")
	u.Exits(0, "wait", run)
	ranOnce(t, u, run, []string{"j"})
}

func TestSlurmRequeuesAllTheSame(t *testing.T) {
	u, c := ownSlurmUser(t)
	intercept(t, u, "sbatch", `sed -i '/^#SBATCH --no-requeue/d' "${@: -1}"; `+passOn)
	const command = `echo "$SLUICE_JOB $SLUICE_ATTEMPT" >> "$SLUICE_JOB"; [ "$SLUICE_ATTEMPT" = 2 ] || sleep 600`
	run := u.Submit(job(`id="sturdy"`, command) + job(`id="fragile" restartable="false"`, command) + job(`id="over" cores="2"`, "echo over >> over"))
	var ids []string
	for _, id := range []string{"sturdy", "fragile", "over"} {
		u.AwaitFile(id)
		ids = append(ids, slurmID(t, u, run, id))
	}
	harness.Eventually(t, "a job completed", func() bool { return slurm(t, c, "squeue", "--noheader", "--states=CD") != "" })
	slurm(t, c, "scontrol", "requeue", strings.Join(ids, ","))
	u.Exits(1, "wait", run) // without waiting for them to start again
	slurm(t, c, "scontrol", "update", "jobid="+ids[2], "starttime=now")
	awaitEmptyQueue(t, c)
	u.Expect(run, map[string]string{"sturdy": "succeeded 2 success", "fragile": "failed 1 node_failure", "over": "succeeded 1 success"})
	equal(t, "what ran", u.Read("sturdy")+u.Read("fragile")+u.Read("over"), "sturdy 1\nsturdy 2\nfragile 1\nover\n")
}

func TestPrologFails(t *testing.T) {
	prolog := filepath.Join(t.TempDir(), "prolog")
	must(t, os.WriteFile(prolog, []byte("#!/bin/sh\n[ $SLURM_JOB_ID != 1 ]\n"), 0o755))
	u, _ := ownSlurmUser(t, "Prolog="+prolog)
	run := u.Submit(job(`id="j"`, noted))
	u.Exits(0, "wait", run)
	u.Expect(run, map[string]string{"j": "succeeded 2 success"})
	equal(t, "the ledger", u.Read("ledger"), "j\n")
}

func TestKilledJobLeavesNoExitRecord(t *testing.T) {
	u := sharedSlurmUser(t)
	run := u.Submit(job(`id="j" retries="1"`, noted+"; kill -KILL $PPID") + job(`id="child" after="j"`, noted))
	u.Exits(1, "wait", run)
	u.Expect(run, map[string]string{"j": "failed 2 signal", "child": "skipped"})
	equal(t, "the ledger", u.Read("ledger"), "j\nj\n")
}

// As through a network file system's cache, the records appear only after Slurm has
// called the job completed, and then forgotten it.
func TestRecordsShowUpLate(t *testing.T) {
	u, _ := ownSlurmUser(t, "MinJobAge=2")
	u.Write("cache/keep", "")
	intercept(t, u, "sbatch", `if mkdir "$here/called"; then sed -i 's|local spool=[^ ]*|local spool=cache|' "${@: -1}"; fi; `+passOn)
	counted(t, u, "squeue", passOn)
	run := u.Submit(job(`id="late"`, noted) + job(`id="child" after="late"`, noted))
	awaitReason(t, u, run, "late", "exit record has not appeared")
	awaitReason(t, u, run, "late", "has left")
	awaitListings(t, u, 2)
	u.Expect(run, map[string]string{"child": "waiting"})
	for _, path := range u.Files("cache") {
		must(t, os.Rename(path, filepath.Join(u.Dir, ".sluice", run, "spool", filepath.Base(path))))
	}
	u.Exits(0, "wait", run)
	ranOnce(t, u, run, []string{"late", "child"})
}

func TestNodeFailure(t *testing.T) {
	u, c := ownSlurmUser(t)
	const command = `[ "$SLUICE_ATTEMPT" = 2 ] || { echo "$SLURMD_NODENAME" > "$SLUICE_JOB"; sleep 600; }`
	run := u.Submit(job(`id="sturdy" cores="8"`, command) + job(`id="fragile" cores="8" restartable="false" retries="1"`, command))
	_, err := c.Run("scontrol", "update", "nodename="+u.AwaitFile("sturdy")+","+u.AwaitFile("fragile"), "state=down", "reason=test")
	must(t, err)
	u.Exits(1, "wait", run)
	u.Expect(run, map[string]string{"sturdy": "succeeded 2 success", "fragile": "failed 1 node_failure"})
}

func TestCancelledFromOutside(t *testing.T) {
	u := sharedSlurmUser(t)
	run := u.Submit(job(`id="runs" retries="2"`, `echo "$SLURM_JOB_ID" > id; sleep 600`) + heldJob(`id="waits" cores="2" retries="2"`, "true") +
		`<foreach var="i" values="spared element">` + heldJob(`id="${i}"`, "true") + `</foreach>`)
	awaitReason(t, u, run, "element", "JobHeldUser")
	slurm(t, harness.Slurm(t), "scancel", u.AwaitFile("id"), slurmID(t, u, run, "waits"), slurmID(t, u, run, "element"))
	awaitReason(t, u, run, "element", "outside")
	slurm(t, harness.Slurm(t), "scontrol", "release", slurmID(t, u, run, "spared"))
	u.Exits(1, "wait", run)
	const cancelled = "cancelled 1 cancelled"
	u.Expect(run, map[string]string{"runs": cancelled, "waits": cancelled, "element": cancelled, "spared": "succeeded 1 success"})
	contains(t, u.Jobs(run)["runs"].Reason, "outside")
}

// The cluster has no cgroups, so Slurm's verdict is changed on its way to the engine.
func TestOutOfMemoryVerdicts(t *testing.T) {
	u := sharedSlurmUser(t)
	intercept(t, u, "squeue", `[ -e "$here/tell" ] || exit 1
		$real "$@" | sed -E '/\|(liar|hungry)\./ s/\|(COMPLETED|FAILED)\|/|OUT_OF_MEMORY|/'`)
	run := u.Submit(job(`id="liar"`, "true") + job(`id="child" after="liar"`, "echo $$ > child; sleep 600") +
		job(`id="hungry" memory="100M" retries="1"`, `echo "$SLURM_MEM_PER_NODE" >> asked; kill -KILL $$`))
	child := pidsIn(t, u.AwaitFile("child"))
	u.Write("tell", "")
	u.Exits(1, "wait", run)
	awaitDeath(t, child)
	u.Expect(run, map[string]string{"liar": "failed 1 out_of_memory", "child": "skipped 1 cancelled", "hungry": "failed 2 out_of_memory"})
	equal(t, "the memory asked for", u.Read("asked"), "100\n200\n")
}

func TestJobsWaitOutAFullWorkDisk(t *testing.T) {
	u := sharedSlurmUser(t)
	filler := smallFolder(t, u)
	run := u.Submit(`<job id="j"><slurm option="hold"/><command>echo once >> ledger</command></job>`)
	harness.Eventually(t, "Slurm had the job", func() bool { return u.Jobs(run)["j"].Last.BatchID != "" })
	_ = os.WriteFile(filler, make([]byte, 2<<20), 0o600)
	_, err := harness.Slurm(t).Run("scontrol", "release", u.Jobs(run)["j"].Last.BatchID)
	must(t, err)
	harness.Eventually(t, "the job had tried to write", func() bool { return len(u.Files(".sluice/"+run+"/spool")) > 0 })
	must(t, os.Remove(filler))
	u.Exits(0, "wait", run)
	equal(t, "the ledger", u.Read("ledger"), "once\n")
}

func TestCancellingTheRestOfAnArraySparesItsFirstElement(t *testing.T) {
	t.Parallel()
	u := slurmUser(t, harness.OwnSlurm(t))
	intercept(t, u, "squeue", `$real "$@" | tee -a "$here/listings"`)
	run := u.Submit(`<foreach var="i" values="runs waits1 waits2">` + job(`id="${i}" nodes="4" cores="8"`, "echo > here; "+gate("go")) + `</foreach>`)
	u.AwaitFile("here")
	u.Exits(0, "cancel", run, "waits*")
	harness.Eventually(t, "the engine had seen that twice", func() bool { return strings.Count(u.Read("listings"), "CANCELLED") > 1 })
	u.Write("go", "")
	u.Exits(1, "wait", run)
	u.Expect(run, map[string]string{"runs": "succeeded 1 success", "waits2": "cancelled 1 cancelled"})
}
