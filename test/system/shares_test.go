package system_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"sluice/test/harness"
)

// underEachWorker runs a test on local and in pilots.
func underEachWorker(t *testing.T, test func(*testing.T, *harness.User)) {
	t.Parallel()
	t.Run("local", func(t *testing.T) { test(t, localUser(t)) })
	t.Run("packed", func(t *testing.T) { test(t, packedUser(t, harness.Slurm)) })
}

const ownCPUs = `awk '/^Cpus_allowed_list/ {print $2}' /proc/self/status`

// meet waits until n jobs have added a line to a file.
func meet(file string, n int) string {
	return fmt.Sprintf(`; until [ "$(wc -l < %s)" -ge %d ]; do sleep 0.1; done`, file, n)
}

func sortedLines(text string) []string { return slices.Sorted(strings.Lines(text)) }

// hold is a command that holds some MiB and then runs more Perl.
func hold(mebibytes int, then string) string {
	return fmt.Sprintf(`perl -e '$x = q(x); $x x= %d << 20; %s'`, mebibytes, then)
}

func TestJobsGetTheirOwnCPUs(t *testing.T) {
	cores := runtime.NumCPU()
	if cores < 2 {
		harness.Need(t, errors.New("this host has one CPU"))
	}
	u := localUser(t)
	jobs := func(file string) string {
		return fmt.Sprintf(`<foreach var="i" range="1..%d">%s</foreach>`, cores, job(`id="${i}"`, ownCPUs+" >> "+file+meet(file, cores)))
	}
	u.Exits(0, "wait", u.Submit(jobs("pinned"), "--cores", fmt.Sprint(cores)))
	equal(t, "the CPUs in use", len(slices.Compact(sortedLines(u.Read("pinned")))), cores)
	equal(t, "that a job had several", strings.ContainsAny(u.Read("pinned"), ",-"), false)

	u.Exits(0, "wait", u.Submit(job(`id="j"`, "env -u OMP_NUM_THREADS nproc > free"), "--cores", fmt.Sprint(cores+1)))
	equal(t, "the CPUs of a job on an oversubscribed worker", u.Read("free"), fmt.Sprintln(cores))
}

func TestJobsGetTheirOwnGPUs(t *testing.T) {
	u := localUser(t)
	u.Configure("[sites.local]\ngpus = 3\n")
	u.Env = append(u.Env, "CUDA_VISIBLE_DEVICES=GPU-a,GPU-b,GPU-c")
	const show = `echo "$ROCR_VISIBLE_DEVICES" >> `
	u.Exits(0, "wait", u.Submit(job(`id="one" gpus="1"`, show+"both"+meet("both", 2))+job(`id="two" gpus="2"`, show+"both"+meet("both", 2))+
		job(`id="all" gpus="3" after="one two"`, show+"all")+job(`id="none"`, `echo "$CUDA_VISIBLE_DEVICES" > none`)))
	equal(t, "the GPUs of two jobs", strings.Join(sortedLines(strings.ReplaceAll(u.Read("both"), ",", "\n")), ""), "GPU-a\nGPU-b\nGPU-c\n")
	equal(t, "the GPUs of the next", u.Read("all"), "GPU-a,GPU-b,GPU-c\n")
	equal(t, "what a job without GPUs sees", u.Read("none"), "GPU-a,GPU-b,GPU-c\n")
}

func TestAttemptsAreMeasured(t *testing.T) {
	underEachWorker(t, func(t *testing.T, u *harness.User) {
		run := u.Submit(job(`id="big"`, hold(100, "1 until (times)[0] > 0.2")+"; true") + job(`id="small"`, "true"))
		u.Exits(0, "wait", run)
		var listing struct {
			Jobs []struct {
				Last struct {
					Peak int64   `json:"peak_memory_bytes"`
					CPU  float64 `json:"cpu_seconds"`
				} `json:"last_attempt"`
			}
		}
		must(t, json.Unmarshal([]byte(u.Exits(0, "jobs", run, "--json")), &listing))
		big, small := listing.Jobs[0].Last, listing.Jobs[1].Last
		if big.Peak < 100<<20 || big.Peak > 150<<20 || big.CPU < 0.2 || small.Peak > 5<<20 {
			t.Errorf("big measured %+v and small %+v", big, small)
		}
		contains(t, u.Exits(0, "why", run, "big"), "s CPU, ", "M peak")
	})
}

func TestOnlyTheGreedyJobDies(t *testing.T) {
	underEachWorker(t, func(t *testing.T, u *harness.User) {
		run := u.Submit(job(`id="modest" memory="60M"`, `until [ "$(cat /proc/self/oom_score_adj)" = 1000 ]; do sleep 0.1; done; echo > up; `+gate("go")) +
			job(`id="greedy" memory="60M"`, gate("up")+"; "+hold(150, "sleep 600")) +
			job(`id="sudden" memory="60M"`, hold(80, "undef $x; kill 9, $$")+"; true") +
			job(`id="shot" memory="60M"`, "kill -9 $$"))
		harness.Eventually(t, "greedy failed", func() bool { return u.Jobs(run)["greedy"].State == "failed" })
		u.Write("go", "")
		u.Exits(1, "wait", run)
		u.Expect(run, map[string]string{
			"modest": "succeeded 1 success", "greedy": "failed 1 out_of_memory", "sudden": "failed 1 out_of_memory", "shot": "failed 1 signal",
		})
	})
}

// hidden puts commands in a script, since a job that names a launcher is not packed.
func hidden(u *harness.User, commands string) string {
	u.Write("script", "#!/bin/bash -e\n"+commands)
	return "./script"
}

func TestHiddenSrunStaysWithinItsShare(t *testing.T) {
	u := packedUser(t, harness.Slurm)
	const show = `sh -c 'echo "$SLURM_JOB_ID $SLURM_CPUS_PER_TASK"'`
	run := u.Submit(job(`id="j" cores="2"`, hidden(u, `! env | grep -E '^SLURMD?_(JOB|NODE|STEP)' > identity
		srun `+show+` > one; srun -uln2 --exclusive -J name `+show+` > two
		cpu=$(`+ownCPUs+` | grep -o '[0-9]*$'); [ "$(taskset -c "$cpu" srun `+ownCPUs+`)" = "$cpu" ]
		for greedy in '-n 3' '-n2 --cpus-per-task=2' -N2 --gres=gpu:1 '--jobid 1'; do ! srun $greedy touch ran 2>> refusals; done; [ ! -e ran ]`)))
	u.Exits(0, "wait", run)
	pilot := strings.TrimSuffix(u.Read("one"), " 2\n")
	equal(t, "what the job saw of its pilot", u.Read("identity"), "")
	equal(t, "the tasks", strings.Join(sortedLines(u.Read("two")), ""), fmt.Sprintf("0: %s 1\n1: %[1]s 1\n", pilot))
	contains(t, u.Read("refusals"), "3 tasks and the job has 2", "4 CPUs and the job has 2", "2 nodes and the job has 1", "1 GPUs and the job has 0", "--jobid")
	contains(t, u.Exits(0, "why", run, "j"), "[pilot ")
	contains(t, u.Exits(0, "status", run), "allocated, ")
}

func TestHiddenSrunEndsWithItsJob(t *testing.T) {
	u := packedUser(t, harness.Slurm)
	// Killing srun outright leaves its tasks to nobody; the other job keeps the pilot up.
	run := u.Submit(job(`id="keeper" memory="60M"`, gate("go")) +
		job(`id="j" memory="60M"`, hidden(u, `srun sh -c 'echo $$ > task; exec sleep 600' & `+gate("task")+"; "+hold(150, "sleep 600"))))
	awaitDeath(t, pidsIn(t, u.AwaitFile("task")))
	u.Write("go", "")
	u.Exits(1, "wait", run)
	u.Expect(run, map[string]string{"keeper": "succeeded 1 success", "j": "failed 1 out_of_memory"})
}

func TestHiddenMpirunStaysWithinItsShare(t *testing.T) {
	t.Parallel()
	for _, mpirun := range []string{"mpirun.openmpi", "mpirun.mpich"} {
		t.Run(mpirun, func(t *testing.T) {
			// Launchers listen on every interface, so they get a network of their own.
			needCommand(t, "unshare", "--net", "sh", "-c", "ip link set lo up && "+mpirun+" --version")
			u := packedUser(t, harness.Slurm)
			u.Env = append(u.Env, "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1")
			u.Exits(0, "wait", u.Submit(job(`id="j" cores="3"`, hidden(u, ownCPUs+` | grep -o '[0-9]*$' > cpu
				taskset -c "$(< cpu)" unshare --net sh -c 'ip link set lo up && exec "$@"' sh `+mpirun+" "+ownCPUs+" > ranks"))))
			equal(t, "the ranks' CPUs", u.Read("ranks"), strings.Repeat(u.Read("cpu"), 3))
		})
	}
}
