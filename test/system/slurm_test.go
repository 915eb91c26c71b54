package system_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"sluice/test/cluster"
	"sluice/test/harness"
)

func sharedSlurmUser(t *testing.T) *harness.User {
	t.Parallel()
	return slurmUser(t, harness.Slurm(t))
}

func ownSlurmUser(t *testing.T, extra ...string) (*harness.User, *cluster.Cluster) {
	t.Parallel()
	c := harness.OwnSlurm(t, extra...)
	return slurmUser(t, c), c
}

// heldJob stays queued until the test releases it.
func heldJob(attributes, command string) string {
	return fmt.Sprintf(`<job %s><slurm option="hold"/><command><![CDATA[%s]]></command></job>`, attributes, command)
}

// slurmID waits until the engine knows a job's id.
func slurmID(t *testing.T, u *harness.User, run, id string) string {
	t.Helper()
	harness.Eventually(t, "Slurm had "+id, func() bool { return u.Jobs(run)[id].Last.BatchID != "" })
	return u.Jobs(run)[id].Last.BatchID
}

// counted is intercept, and notes each call's arguments in the file COMMAND.calls.
func counted(t *testing.T, u *harness.User, command, script string) {
	intercept(t, u, command, `echo "$*" >> "$here/${0##*/}.calls"; `+script)
}

const passOn = `exec $real "$@"`

func callsOf(u *harness.User, command string) int {
	return strings.Count(u.Read(command+".calls"), "\n")
}

// awaitListings waits until the engine has taken in n more answers of a counted squeue.
func awaitListings(t *testing.T, u *harness.User, n int) {
	t.Helper()
	before := callsOf(u, "squeue")
	harness.Eventually(t, "squeue was called again", func() bool { return callsOf(u, "squeue") > before+n })
}

// awaitLastWord waits for Slurm's last word on every job of a run.
func awaitLastWord(t *testing.T, u *harness.User, run string) {
	t.Helper()
	harness.Eventually(t, "the run was settled", func() bool { return len(u.Files(".sluice/"+run+"/claims")) == 0 })
}

func fan(n int) (elements string, ids []string) {
	for i := 1; i <= n; i++ {
		ids = append(ids, fmt.Sprint("j", i))
	}
	return fmt.Sprintf(`<foreach var="i" range="1..%d">%s</foreach>`, n, job(`id="j${i}"`, noted)), ids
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

func TestDryRun(t *testing.T) {
	u := sharedSlurmUser(t)
	elements, _ := fan(3)
	u.Write("flow.xml", "<workflow>"+elements+job(`id="last" after="j*" memory="2G" walltime="36m"`, "echo last")+"</workflow>")
	contains(t, u.Exits(0, "run", "flow.xml", "--dry-run"), "#SBATCH --array=0-2", "#SBATCH --mem=2048M", "#SBATCH --time=00:36:00", "'echo last'")
	entries, err := os.ReadDir(u.Dir)
	must(t, err)
	equal(t, "the files in the directory", len(entries), 1)
}
