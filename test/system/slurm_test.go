package system_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"sluice/test/harness"
)

func sharedSlurmUser(t *testing.T) *harness.User {
	t.Parallel()
	return slurmUser(t, harness.Slurm(t))
}

func fan(n int) (elements string, ids []string) {
	for i := 1; i <= n; i++ {
		ids = append(ids, fmt.Sprint("j", i))
	}
	return fmt.Sprintf(`<foreach var="i" range="1..%d">%s</foreach>`, n, job(`id="j${i}"`, `echo "$SLUICE_JOB" >> ledger`)), ids
}

func TestSlurmIsTheDefaultSite(t *testing.T) {
	u := sharedSlurmUser(t)
	u.Write("flow.xml", "<workflow>"+job(`id="j"`, `echo "$SLURM_JOB_ID" > id`)+"</workflow>")
	u.Exits(0, "run", "flow.xml")
	equal(t, "the batch id", u.Jobs("flow")["j"].Last.BatchID+"\n", u.Read("id"))
}

func TestRequestsReachSlurm(t *testing.T) {
	u := sharedSlurmUser(t)
	const comment = `it's "a" $(b) \ #c --exclusive`
	const show = `<command>scontrol show job "$SLURM_JOB_ID" > "$SLUICE_JOB"</command>`
	run := u.Submit(`<param name="c"/>
		<job id="small" cores="2" memory="1.5G" walltime="150s" queue="short" account="lab"><slurm option="comment" value="${c}"/>`+show+`</job>
		<job id="wide" nodes="2" cores="2"><slurm option="ntasks-per-node" value="2"/>`+show+`</job>`, "--set", "c="+comment)
	u.Exits(0, "wait", run)
	contains(t, u.Read("small"), "NumCPUs=2 ", "MinMemoryNode=1.50G", "TimeLimit=00:03:00", "Partition=short", "Account=lab", "Requeue=0", "Comment="+comment, "OverSubscribe=OK")
	contains(t, u.Read("wide"), "NumNodes=2 NumCPUs=4 NumTasks=4 ")
}

func TestSlurmRefusals(t *testing.T) {
	u := sharedSlurmUser(t)
	u.Write("flow.xml", "<workflow>\n"+job(`id="long" queue="short" walltime="1h"`, "true")+job(`id="lost" queue="gpu"`, "true")+
		`<job id="own"><slurm option="job-n" value="x"/><command>true</command></job></workflow>`)
	contains(t, u.Exits(2, "submit", "flow.xml"),
		"flow.xml:2:", "the most is 10m", `set queue="batch"`, "flow.xml:3:", "its queues are batch, short", "flow.xml:4: the option --job-name")

	run := u.Submit(`<job id="picky" retries="2"><slurm option="constraint" value="none"/><command>true</command></job>
		<job id="typo"><slurm option="exclusiv3"/><command>true</command></job>` + job(`id="fine"`, "true"))
	contains(t, u.Exits(1, "wait", run), "Invalid feature", "exclusiv3")
	u.Expect(run, map[string]string{"picky": "failed 1 rejected", "typo": "failed 1 rejected", "fine": "succeeded 1 success"})
}

func TestArraysAndTheQueryBudget(t *testing.T) {
	t.Parallel()
	u := slurmUser(t, harness.OwnSlurm(t, "MaxArraySize=10"))
	u.Configure("")
	for _, command := range []string{"sbatch", "squeue", "sinfo", "sacct"} {
		intercept(t, u, command, `echo >> "$here/${0##*/}.calls"; exec $real "$@"`)
	}
	began := time.Now()
	elements, _ := fan(25)
	var runs []string
	for range 3 {
		runs = append(runs, u.Submit(elements+job(`id="last" after="j*"`, "sleep 6")))
	}
	for _, run := range runs {
		u.Exits(0, "wait", run)
	}
	calls := func(command string) int { return len(u.Read(command + ".calls")) }
	equal(t, "the calls of sbatch", calls("sbatch"), 3*(3+1))
	equal(t, "the calls of sinfo", calls("sinfo"), 1)
	if queries := calls("squeue") + calls("sacct"); queries < 1 || queries > 1+int(time.Since(began)/(30*time.Second)) {
		t.Errorf("%d status queries in %s", queries, time.Since(began))
	}
}

func TestSbatchMisbehaves(t *testing.T) {
	const timedOut = `echo "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation" >&2; exit 1`
	for name, firstCall := range map[string]string{
		"fails after the job was taken": `$real "$@" >/dev/null; ` + timedOut,
		"fails before":                  timedOut,
		"submits twice":                 `$real "$@" >/dev/null; exec $real "$@"`,
		"submits long after failing":    `cp "${@: -1}" "$here/late.sh"; ` + timedOut,
		"prints a banner":               `echo "Welcome to cluster 7"; echo "sbatch: 12 days of quota left" >&2; exec $real "$@"`,
		"meets a limit":                 `echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2; exit 1`,
	} {
		t.Run(name, func(t *testing.T) {
			u := sharedSlurmUser(t)
			intercept(t, u, "sbatch", `if mkdir "$here/called" 2>/dev/null; then `+firstCall+`; fi
				if [ -e "$here/late.sh" ]; then $real "$here/late.sh" >/dev/null; rm "$here/late.sh"; fi
				exec $real "$@"`)
			elements, ids := fan(4)
			run := u.Submit(elements)
			u.Exits(0, "wait", run)
			harness.Eventually(t, "the run was settled", func() bool { return len(u.Files(".sluice")) == 0 })
			ranOnce(t, u, run, ids)
		})
	}
}

func TestSilenceIsNotFailure(t *testing.T) {
	t.Parallel()
	c := harness.OwnSlurm(t, "MessageTimeout=2")
	u := slurmUser(t, c)
	run := u.Submit(job(`id="a"`, "echo a >> ledger; "+gate("go")) + job(`id="stays"`, "echo > here; "+gate("end")) + job(`id="b" after="a"`, "echo b >> ledger"))
	u.AwaitFile("ledger")
	u.AwaitFile("here")
	c.StopController()
	harness.Eventually(t, "the run said what is wrong", func() bool { return strings.Contains(u.Exits(0, "status", run), "does not answer") })
	u.Write("go", "")
	harness.Eventually(t, "a's record was read", func() bool { return u.Jobs(run)["a"].State == "succeeded" })
	harness.Eventually(t, "b had a reason", func() bool { return strings.Contains(u.Jobs(run)["b"].Reason, "Unable to contact") })
	u.Expect(run, map[string]string{"stays": "running 1"})
	other := slurmUser(t, c)
	other.Write("flow.xml", "<workflow>"+job(`id="j" cores="999"`, "true")+"</workflow>")
	contains(t, other.Exits(1, "validate", "flow.xml", "--site", "slurm"), "not checked")
	must(t, c.StartController())
	u.Write("end", "")
	u.Exits(0, "wait", run)
	equal(t, "the ledger", u.Read("ledger"), "a\nb\n")
}

func TestNodeFailure(t *testing.T) {
	t.Parallel()
	c := harness.OwnSlurm(t)
	u := slurmUser(t, c)
	const command = `[ "$SLUICE_ATTEMPT" = 2 ] || { echo "$SLURMD_NODENAME" > "$SLUICE_JOB"; sleep 600; }`
	run := u.Submit(job(`id="sturdy" cores="8"`, command) + job(`id="fragile" cores="8" restartable="false" retries="1"`, command))
	_, err := c.Run("scontrol", "update", "nodename="+u.AwaitFile("sturdy")+","+u.AwaitFile("fragile"), "state=down", "reason=test")
	must(t, err)
	u.Exits(1, "wait", run)
	u.Expect(run, map[string]string{"sturdy": "succeeded 2 success", "fragile": "failed 1 node_failure"})
}

func TestCancelledFromOutside(t *testing.T) {
	u := sharedSlurmUser(t)
	run := u.Submit(job(`id="j" retries="2"`, `echo "$SLURM_JOB_ID" > id; sleep 600`) + `<job id="held"><slurm option="hold"/><command>true</command></job>`)
	harness.Eventually(t, "Slurm's reason was shown", func() bool { return strings.Contains(u.Jobs(run)["held"].Reason, "JobHeld") })
	_, err := harness.Slurm(t).Run("scancel", u.AwaitFile("id"))
	must(t, err)
	u.Exits(0, "cancel", run, "held")
	u.Exits(1, "wait", run)
	u.Expect(run, map[string]string{"j": "cancelled 1 cancelled", "held": "cancelled 1 cancelled"})
	contains(t, u.Jobs(run)["j"].Reason, "outside")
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

func TestDryRun(t *testing.T) {
	u := sharedSlurmUser(t)
	elements, _ := fan(3)
	u.Write("flow.xml", "<workflow>"+elements+job(`id="last" after="j*" memory="2G" walltime="36m"`, "echo last")+"</workflow>")
	contains(t, u.Exits(0, "run", "flow.xml", "--dry-run"), "#SBATCH --array=0-2", "#SBATCH --mem=2048M", "#SBATCH --time=00:36:00", "'echo last'")
	entries, err := os.ReadDir(u.Dir)
	must(t, err)
	equal(t, "the files in the directory", len(entries), 1)
}

func TestDrainedQueueHoldsUpOnlyItsJobs(t *testing.T) {
	t.Parallel()
	c := harness.OwnSlurm(t)
	u := slurmUser(t, c)
	_, err := c.Run("scontrol", "update", "partitionname=short", "state=drain")
	must(t, err)
	run := u.Submit(job(`id="first" queue="short" priority="1"`, "true") + job(`id="other"`, "echo > other"))
	u.AwaitFile("other")
	harness.Eventually(t, "the job had a reason", func() bool { return strings.Contains(u.Jobs(run)["first"].Reason, "partition not available") })
	_, err = c.Run("scontrol", "update", "partitionname=short", "state=up")
	must(t, err)
	u.Exits(0, "wait", run)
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
