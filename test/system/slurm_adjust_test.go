package system_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/procfs"

	adapter "sluice/internal/interface/slurm"
	"sluice/internal/workflow"
	"sluice/test/cluster"
	"sluice/test/harness"
)

// An owner uses the Slurm adapter without privilege, on a cluster of its own.
type owner struct {
	*testing.T
	slurm   adapter.Cluster
	cluster *cluster.Cluster
	user    *harness.User
}

func newOwner(t *testing.T, extra ...string) owner {
	t.Parallel()
	needCommand(t, "setpriv", "--reuid=65534", "true")
	c := harness.OwnSlurm(t, extra...)
	u := harness.NewUser(t)
	for _, command := range []string{"squeue", "scancel", "scontrol"} {
		intercept(t, u, command, `echo >> "$here/calls"; exec setpriv --reuid=65534 $real "${@/--user=0/--user=65534}"`)
	}
	return owner{t, adapter.Cluster{Env: []string{u.Env[len(u.Env)-1], c.Variable()}}, c, u}
}

func (o owner) submit(args ...string) workflow.Handle {
	return workflow.Handle{BatchID: slurm(o.T, o.cluster, append([]string{
		"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "sbatch", "--parsable", "--output=/dev/null", "--chdir=/", "--no-requeue"}, args...)...)}
}

func (o owner) adjust(a workflow.Adjustment, jobs ...workflow.Handle) []workflow.Handle {
	o.Helper()
	a.Jobs = jobs
	recalled, err := o.slurm.Adjust(o.Context(), a)
	must(o.T, err)
	return recalled
}

// waiting gives one of squeue's fields for each pending job, in the order of their ids.
func (o owner) waiting(field string) string {
	var values []string
	listing := slurm(o.T, o.cluster, "squeue", "--noheader", "--array", "--states=PD", "--Format=JobArrayID:0=,"+field)
	for _, line := range slices.Sorted(strings.FieldsSeq(listing)) {
		_, value, _ := strings.Cut(line, "=")
		values = append(values, value)
	}
	return strings.Join(values, " ")
}

// listed names the jobs of which a listing says something.
func (o owner) listed(says func(workflow.Entry) bool) string {
	entries, err := o.slurm.List(o.Context(), nil)
	must(o.T, err)
	var ids []string
	for _, e := range entries {
		if says(e) {
			ids = append(ids, e.Handle.String())
		}
	}
	slices.Sort(ids)
	return strings.Join(ids, " ")
}

func elementsOf(array workflow.Handle, indices ...int) (elements []workflow.Handle) {
	for _, array.Element = range indices {
		array.Array = true
		elements = append(elements, array)
	}
	return elements
}

func TestSlurmAdjustsWaitingJobs(t *testing.T) {
	o := newOwner(t, "PartitionName=other Nodes=ALL State=DOWN", "MessageTimeout=2")
	// Element 0 ends, 1 runs, and the rest wait, as does the plain job.
	array := o.submit("--array=0-4", "--nodes=4", "--exclusive", `--wrap=[ $SLURM_ARRAY_TASK_ID = 0 ] || sleep 600`)
	plain, gone := o.submit("--begin=now+1hour", "--wrap=true"), workflow.Handle{BatchID: "999"}
	harness.Eventually(t, "element 1 ran", func() bool { return o.listed(func(e workflow.Entry) bool { return e.Started }) == "1_1" })
	held, stuck := func(e workflow.Entry) bool { return e.Held }, func(e workflow.Entry) bool { return e.Stuck }
	hold, release := workflow.Adjustment{Change: workflow.Hold}, workflow.Adjustment{Change: workflow.Release}
	some := append(elementsOf(array, 0, 1, 3, 77), gone)

	o.adjust(hold, array, plain, gone)
	equal(t, "the held jobs", o.listed(held), "1_2 1_3 1_4 "+plain.BatchID)
	o.adjust(release, some...)
	equal(t, "the held jobs", o.listed(held), "1_2 1_4 "+plain.BatchID)
	o.adjust(workflow.Adjustment{Change: workflow.Reorder, Level: 2}, array, plain, gone)
	equal(t, "the nice values, which a held job must not get", o.waiting("Nice"), "0 2000 0 0")
	o.adjust(workflow.Adjustment{Change: workflow.Reorder}, some...)
	equal(t, "the nice values", o.waiting("Nice"), "0 0 0 0")

	recalled, err := o.slurm.Adjust(t.Context(), workflow.Adjustment{Change: workflow.Recall, Jobs: elementsOf(array, 1, 4)})
	equal(t, "what was recalled, and whether the running one was refused", fmt.Sprint(recalled, err != nil), "[1_4] true")

	slurm(t, o.cluster, "scontrol", "hold", plain.BatchID)
	o.adjust(release, array, plain)
	equal(t, "the stuck jobs", o.listed(stuck), plain.BatchID)

	o.adjust(workflow.Adjustment{Change: workflow.Redirect, Queue: "other"}, some...)
	equal(t, "the partitions", o.waiting("Partition"), "batch other batch")
	harness.Eventually(t, "the partition was seen to be down", func() bool { return strings.Contains(o.listed(stuck), "1_3") })
	_, err = o.slurm.Adjust(t.Context(), workflow.Adjustment{Change: workflow.Redirect, Queue: "none", Jobs: []workflow.Handle{array}})
	contains(t, fmt.Sprint(err), "Invalid partition")

	must(t, o.slurm.Stop(t.Context(), append(some, array, plain)))
	equal(t, "the waiting jobs", o.waiting("JobID"), "")

	o.cluster.StopController()
	_, err = o.slurm.Adjust(t.Context(), workflow.Adjustment{Change: workflow.Hold, Jobs: some[:1]})
	if stopErr := o.slurm.Stop(t.Context(), some[:1]); err == nil || stopErr == nil {
		t.Errorf("without a controller, holding gave %v and cancelling %v", err, stopErr)
	}
}

func TestSlurmFreezesScriptsAndSteps(t *testing.T) {
	o := newOwner(t)
	mark := strings.TrimPrefix(o.cluster.Variable(), "SLURM_CONF=")
	const sleep = `perl -e 'sleep 600' "$SLURM_CONF"`
	array := o.submit("--array=0-5", "--nodes=4", "--exclusive", "--wrap="+sleep+" & srun --ntasks=2 --nodes=2 "+sleep)
	await := func(want string) {
		t.Helper()
		harness.Eventually(t, "the states of the job's processes were "+want, func() bool {
			states := ""
			all, _ := procfs.AllProcs()
			for _, p := range all {
				if argv, _ := p.CmdLine(); len(argv) == 4 && argv[3] == mark {
					stat, _ := p.Stat()
					states += stat.State
				}
			}
			return states == want
		})
	}
	await("SSS")
	jobs := append(elementsOf(array, 0, 1), workflow.Handle{BatchID: "999"}) // 1 has not started
	for range 2 {
		o.adjust(workflow.Adjustment{Change: workflow.Freeze}, jobs...)
		await("TTT")
	}
	equal(t, "the started jobs", o.listed(func(e workflow.Entry) bool { return e.Started }), "1_0")
	o.adjust(workflow.Adjustment{Change: workflow.Thaw}, jobs...)
	await("SSS")
	o.adjust(workflow.Adjustment{Change: workflow.Freeze}, jobs...)
	must(t, o.slurm.Stop(t.Context(), []workflow.Handle{array}))
	await("")
}

func TestSlurmAdjustsTenThousandInFewRequests(t *testing.T) {
	o := newOwner(t, "MaxJobCount=20000")
	var arrays, some []workflow.Handle
	for range 10 {
		array := o.submit("--array=0-999", "--begin=now+1hour", "--wrap=true")
		arrays = append(arrays, array)
		for i := range 1000 {
			if i < 100 || i%100 == 0 {
				some = append(some, elementsOf(array, i)...)
			}
		}
	}
	few := func(what string, do func()) {
		slurm(t, o.cluster, "sdiag", "--reset")
		o.user.Write("calls", "")
		do()
		count := requests(t, o.cluster, `UPDATE_JOB|KILL_JOB|JOB_\w*INFO`)
		if commands := len(o.user.Read("calls")); commands > 3 || count < len(arrays) || count > len(arrays)+2 {
			t.Errorf("%s took %d commands and %d requests", what, commands, count)
		}
	}
	for _, jobs := range [][]workflow.Handle{arrays, some} {
		for _, change := range []workflow.Change{workflow.Hold, workflow.Release, workflow.Reorder, workflow.Redirect} {
			few(change.String(), func() { o.adjust(workflow.Adjustment{Change: change, Level: 1, Queue: "short"}, jobs...) })
		}
	}
	few("cancelling elements", func() { must(t, o.slurm.Stop(t.Context(), some)) })
	equal(t, "the jobs left", strings.Count(o.waiting("Nice"), "1000"), 10_000-len(some))
	few("cancelling arrays", func() { must(t, o.slurm.Stop(t.Context(), arrays)) })
	equal(t, "the jobs left", o.waiting("Nice"), "")
}
