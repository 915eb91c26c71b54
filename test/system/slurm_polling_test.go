package system_test

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice/test/cluster"
	"sluice/test/harness"
)

func TestSqueueMisbehaves(t *testing.T) {
	t.Parallel()
	const timedOut = `echo "slurm_load_jobs error: Socket timed out on send/recv operation" >&2`
	for name, script := range map[string]string{
		"fails":                    timedOut + "; exit 1",
		"fails and exits with 0":   timedOut + "; exit 0",
		"is killed half way":       `$real "$@" | grep -v waits; kill -KILL $$`,
		"prints in another format": `exec $real --format="%i %j"`,
	} {
		t.Run(name, func(t *testing.T) {
			u := sharedSlurmUser(t)
			counted(t, u, "squeue", `if [ ! -e "$here/mended" ]; then `+script+`; fi; `+passOn)
			counted(t, u, "sbatch", `$real "$@" > "$here/id"; `+sbatchTimedOut) // so that its absence would send it again
			run := u.Submit(heldJob(`id="waits"`, noted))
			awaitListings(t, u, 3)
			u.Expect(run, map[string]string{"waits": "queued 1"})
			contains(t, u.Exits(0, "status", run), "does not answer")
			u.Write("mended", "")
			slurm(t, harness.Slurm(t), "scontrol", "release", u.AwaitFile("id"))
			u.Exits(0, "wait", run)
			equal(t, "the calls of sbatch", callsOf(u, "sbatch"), 1)
		})
	}
}

func TestWorkGoesOnWhileSqueueHangs(t *testing.T) {
	u := sharedSlurmUser(t)
	counted(t, u, "squeue", gate(`"$here/mended"`)+"; "+passOn)
	run := u.Submit(job(`id="a"`, gate("squeue.calls")) + job(`id="b" after="a"`, "sleep 5") + heldJob(`id="held"`, "true"))
	harness.Eventually(t, "b ran", func() bool { return u.Jobs(run)["b"].State == "succeeded" })
	u.Exits(0, "cancel", run, "held")
	u.Exits(1, "wait", run)
	elements, _ := fan(2)
	u.Exits(0, "wait", u.Submit(elements))
	equal(t, "the calls of squeue", callsOf(u, "squeue"), 1)
	u.Write("mended", "")
	awaitLastWord(t, u, run)
	u.Expect(run, map[string]string{"a": "succeeded 1 success", "held": "cancelled 1 cancelled"})
}

// banner prints round a command's output, on both streams.
const banner = `printf '== Cluster 7 | 12 days of quota left ==\n2027\n\n' | tee /dev/stderr; $real "$@"; code=$?; echo "Goodbye"; exit $code`

func TestBannersAndStrangeNamesInListings(t *testing.T) {
	u, c := ownSlurmUser(t)
	for _, command := range []string{"squeue", "sinfo", "scontrol", "scancel"} {
		intercept(t, u, command, banner)
	}
	for _, name := range []string{"a|b|c", "two\nlines|", "caf\xe9"} {
		slurm(t, c, "sbatch", "--hold", "--job-name="+name, "--wrap=true")
	}
	u.Write("flow.xml", "<workflow>"+job(`id="j" queue="gpu"`, "true")+"</workflow>")
	contains(t, u.Exits(2, "submit", "flow.xml"), "its queues are batch, short")
	run := u.Submit(heldJob(`id="held"`, "true") + job(`id="killed"`, "kill -KILL $PPID"))
	awaitReason(t, u, run, "held", "JobHeldUser")
	u.Exits(0, "cancel", run, "held")
	u.Exits(1, "wait", run)
	u.Expect(run, map[string]string{"held": "cancelled 1 cancelled", "killed": "failed 1 signal"})
}

func TestWaitingElementsAreListedAsRanges(t *testing.T) {
	u := sharedSlurmUser(t)
	intercept(t, u, "squeue", `for word; do shift; [ "$word" = --array ] || set -- "$@" "$word"; done; $real "$@" | tee -a "$here/listings"`)
	run := u.Submit(`<foreach var="i" range="0..5">` + heldJob(`id="j${i}"`, "true") + `</foreach>`)
	array, _, _ := strings.Cut(slurmID(t, u, run, "j0"), "_")
	slurm(t, harness.Slurm(t), "scontrol", "update", "jobid="+array, "arraytaskthrottle=2")
	slurm(t, harness.Slurm(t), "scontrol", "release", array+"_2")
	harness.Eventually(t, "a range was listed", func() bool { return strings.Contains(u.Read("listings"), array+"_[0-1,3-5%2]|") })
	for _, id := range []string{"j0", "j1", "j3", "j5"} {
		awaitReason(t, u, run, id, "JobHeldUser")
	}
	slurm(t, harness.Slurm(t), "scontrol", "release", array+"_[0-1,3-5]")
	u.Exits(0, "wait", run)
}

// squeue --array leaves out the last of evenly spaced elements.
func TestEveryOtherElementIsCancelled(t *testing.T) {
	u := sharedSlurmUser(t)
	run := u.Submit(`<foreach var="i" range="0..15">` + heldJob(`id="j${i}"`, "true") + `</foreach>`)
	array, _, _ := strings.Cut(slurmID(t, u, run, "j0"), "_")
	slurm(t, harness.Slurm(t), "scancel", array+"_[0,2,4,6,8,10,12,14]")
	awaitReason(t, u, run, "j14", "outside")
	contains(t, u.Jobs(run)["j15"].Reason, "JobHeldUser")
	u.Exits(0, "cancel", run)
}

func TestHiddenPartition(t *testing.T) {
	needCommand(t, "setpriv", "--reuid=65534", "true")
	u, c := ownSlurmUser(t, "PartitionName=hidden Nodes=ALL Hidden=YES")
	intercept(t, u, "squeue", `exec setpriv --reuid=65534 $real "$@"`) // nothing is hidden from root
	run := u.Submit(heldJob(`id="j" queue="hidden"`, "kill -KILL $PPID"))
	awaitReason(t, u, run, "j", "JobHeldUser")
	slurm(t, c, "scontrol", "release", slurmID(t, u, run, "j"))
	u.Exits(1, "wait", run)
	u.Expect(run, map[string]string{"j": "failed 1 signal"})
}

func TestJobsArePurgedBetweenPollsWithoutAccounting(t *testing.T) {
	u, c := ownSlurmUser(t, "MinJobAge=2")
	intercept(t, u, "squeue", gate(`"$here/purged"`)+"; "+passOn)
	counted(t, u, "sacct", passOn)
	run := u.Submit(job(`id="good"`, noted) + job(`id="bad" cores="2"`, "exit 3"))
	u.Exits(1, "wait", run)
	harness.Eventually(t, "Slurm forgot the jobs", func() bool { return slurm(t, c, "squeue", "--noheader", "--states=all") == "" })
	u.Write("purged", "")
	awaitLastWord(t, u, run)
	u.Expect(run, map[string]string{"good": "succeeded 1 success", "bad": "failed 1 exit_code"})
	equal(t, "the calls of sacct", callsOf(u, "sacct"), 0)
}

// A controller that loses its state gives out the same ids again.
func TestIDsAreReused(t *testing.T) {
	u, c := ownSlurmUser(t)
	counted(t, u, "squeue", passOn)
	run := u.Submit(heldJob(`id="first" priority="1"`, "true") + heldJob(`id="second" cores="2"`, "true"))
	equal(t, "the ids", slurmID(t, u, run, "first")+slurmID(t, u, run, "second"), "12")
	must(t, c.WipeController())
	awaitReason(t, u, run, "second", "has left")
	slurm(t, c, "sbatch", "--wrap=true")
	slurm(t, c, "sbatch", "--hold", "--wrap=true")
	harness.Eventually(t, "a stranger completed", func() bool { return slurm(t, c, "squeue", "--noheader", "--states=CD") != "" })
	awaitListings(t, u, 1)
	for _, job := range u.Jobs(run) {
		contains(t, job.Reason, "has left")
	}
	u.Exits(0, "cancel", run)
	u.Exits(1, "wait", run)
	equal(t, "the other stranger's state", slurm(t, c, "squeue", "--noheader", "--jobs=2", "--states=all", "--format=%T"), "PENDING")
}

func TestArraysAndTheQueryBudget(t *testing.T) {
	u, c := ownSlurmUser(t, "MaxArraySize=10")
	u.Configure("")
	for _, command := range []string{"sbatch", "squeue", "sinfo", "sacct"} {
		counted(t, u, command, passOn)
	}
	slurm(t, c, "sdiag", "--reset")
	began := time.Now()
	elements, _ := fan(25)
	var runs []string
	for range 3 {
		runs = append(runs, u.Submit(elements+job(`id="last" after="j*"`, "sleep 6")))
	}
	for _, run := range runs {
		u.Exits(0, "wait", run)
	}
	equal(t, "the calls of sbatch", callsOf(u, "sbatch"), 3*(3+1))
	equal(t, "the calls of sinfo", callsOf(u, "sinfo"), 1)
	if queries := callsOf(u, "squeue") + callsOf(u, "sacct"); queries < 1 || queries > 1+int(time.Since(began)/(30*time.Second)) {
		t.Errorf("%d status queries in %s", queries, time.Since(began))
	}
	// Sites limit requests of every kind, and a step for each job would be one more.
	if n := requests(t, c, `SUBMIT|JOB_\w*INFO|STEP_CREATE|NODE_INFO|PARTITION_INFO|BUILD_INFO`); n > 25 {
		t.Errorf("%d requests for 78 jobs", n)
	}
}

// requests is how many the controller has had, since sdiag --reset, of the kinds that a pattern matches.
func requests(t *testing.T, c *cluster.Cluster, kinds string) (count int) {
	for _, m := range regexp.MustCompile(`REQUEST_\w*(?:`+kinds+`)\w* .*count:(\d+)`).FindAllStringSubmatch(slurm(t, c, "sdiag"), -1) {
		n, _ := strconv.Atoi(m[1])
		count += n
	}
	return count
}

func TestControllerRestarts(t *testing.T) {
	u, c := ownSlurmUser(t, "MessageTimeout=2")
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
