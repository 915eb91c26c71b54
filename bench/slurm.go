package main

import (
	"fmt"
	"log"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"sluice/test/cluster"
)

// Waiting by looking for the last file gives Slurm alone the earliest possible end.
const native = `submit() { sbatch --parsable --output=/dev/null "${@:2}" --wrap "` + shell + ` '$1'"; }
%s
until [ -e out/%s ]; do sleep 0.02; done`

func slurmBenchmarks() []benchmark {
	const width, length = 300, 20
	direct := func(workflow string) contender {
		return sluiceOnCluster(func(f folder) (time.Duration, error) {
			return f.sluice(workflow, "--site", "slurm", "--pack", "never")
		})
	}
	sbatch := func(name, script, last string) []contender {
		return []contender{{name: name, goal: 1.1, run: onCluster(func(f folder) (time.Duration, error) {
			return f.time("bash", "-e", "-c", fmt.Sprintf(native, script, last))
		})}}
	}
	return []benchmark{{
		name: "Slurm chain of 20", rounds: 1, files: length, sluice: direct(chainWorkflow(length)),
		baselines: sbatch("--dependency", fmt.Sprintf(
			`for i in {1..%d}; do id=$(submit "touch out/$i" ${id:+--dependency=afterok:$id}); done`, length), fmt.Sprint(length)),
	}, {
		name: "Slurm fan of 300", rounds: 5, files: width + 2, sluice: direct(fanWorkflow(width)),
		baselines: sbatch("native array", fmt.Sprintf(`first=$(submit 'touch out/first')
array=$(submit 'touch out/$SLURM_ARRAY_TASK_ID' --array=1-%d --dependency=afterok:$first)
submit 'touch out/last' --dependency=afterok:$array`, width), "last"),
	}}
}

// onCluster gives each contender a new cluster with Slurm's default scheduling.
func onCluster(run func(folder) (time.Duration, error)) func(folder) (time.Duration, error) {
	return func(f folder) (time.Duration, error) {
		c, err := cluster.Start(filepath.Join(f.path, "slurm"), "JobCompType=jobcomp/filetxt", "JobCompLoc="+f.completions())
		if err != nil {
			return 0, err
		}
		defer c.Stop()
		// Slurm starts batch jobs every three seconds, counted from its own start. Each
		// round begins at another point of that cycle, the same for every contender.
		time.Sleep(4*time.Second + time.Duration(f.round)*600*time.Millisecond)
		f.env = append(f.env, c.Variable())
		return run(f)
	}
}

// completions is where Slurm records each job that ends.
func (f folder) completions() string { return filepath.Join(f.path, "slurm", "completions") }

// sluiceOnCluster counts submissions, and fails if the controller was asked for
// jobs' status more than once in 30 seconds.
func sluiceOnCluster(run func(folder) (time.Duration, error)) contender {
	return contender{name: "sluice", missing: cluster.Unavailable(), run: onCluster(func(f folder) (time.Duration, error) {
		began := time.Now()
		took, err := run(f)
		if err != nil {
			return 0, err
		}
		stats, err := f.command("sdiag").Output()
		queries, submitted := calls(stats, `JOB_(?:USER_)?INFO\w*`), calls(stats, "SUBMIT_BATCH_JOB")
		f.figures[submissions] = float64(submitted)
		log.Printf("  the controller saw %d submissions and %d status queries", submitted, queries)
		if elapsed := time.Since(began); queries > 1+int(elapsed/(30*time.Second)) {
			return 0, fmt.Errorf("%d status queries in %s", queries, elapsed)
		}
		return took, err
	})}
}

// calls sums what sdiag has counted of the requests that match a pattern.
func calls(stats []byte, request string) (sum int) {
	for _, m := range regexp.MustCompile(`REQUEST_`+request+`\s.*count:(\d+)`).FindAllSubmatch(stats, -1) {
		n, _ := strconv.Atoi(string(m[1]))
		sum += n
	}
	return sum
}
