package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"sluice/test/cluster"
)

const clusterCores = cluster.Nodes * cluster.CoresPerNode

var (
	submissions = limit{name: "sbatch calls", bound: 10}
	coresUsed   = limit{name: "% of core time used", bound: 90, atLeast: true}
)

func packedBenchmarks() []benchmark {
	const width, length, sleepers = 10_000, 20, 2000
	packed := func(workflow string) contender {
		return sluiceOnCluster(func(f folder) (time.Duration, error) { return f.sluice(withWalltime(workflow), "--site", "slurm") })
	}
	const rounds = (sleepers + clusterCores - 1) / clusterCores
	return []benchmark{{
		name: "packed chain of 20", rounds: 5, files: length, sluice: packed(chainWorkflow(length)),
		baselines: []contender{parsl("chain", length)},
	}, {
		name: "packed fan of 10,000", rounds: 3, files: width + 2, sluice: packed(fanWorkflow(width)),
		baselines: []contender{parsl("fan", width)}, limits: []limit{submissions},
	}, {
		name: "packed 2,000 of 1 s", rounds: 1, files: sleepers,
		sluice:    sluiceOnCluster(func(f folder) (time.Duration, error) { return sleepASecond(f, sleepers) }),
		baselines: []contender{{name: "no overhead", goal: 75.0 / rounds, computed: rounds * time.Second}}, limits: []limit{coresUsed},
	}}
}

// withWalltime has each job declare a minute.
func withWalltime(workflow string) string {
	return strings.Replace(workflow, ">", `><defaults walltime="1m"/>`, 1)
}

// sleepASecond counts only the second itself as used, and not a job's start or end.
func sleepASecond(f folder, jobs int) (time.Duration, error) {
	took, err := f.sluice(withWalltime(fmt.Sprintf(`<workflow name="sleepers"><foreach var="i" range="1..%d">
  <job id="${i}"><command>sleep 1; : > out/$i</command></job>
</foreach></workflow>`, jobs)), "--site", "slurm")
	if err != nil {
		return 0, err
	}
	allocated, err := allocatedCoreSeconds(f)
	f.figures[coresUsed] = 100 * float64(jobs) / allocated
	return took, err
}

var completion = regexp.MustCompile(`StartTime=(\S+) EndTime=(\S+) .* ProcCnt=(\d+)`)

// allocatedCoreSeconds waits for the cluster to empty, and sums Slurm's own record.
func allocatedCoreSeconds(f folder) (sum float64, err error) {
	// Not squeue, whose calls would count as Sluice's.
	const empty = `while [ -n "$(sinfo --noheader --states=allocated,mixed,completing --format=%N)" ]; do sleep 0.5; done`
	if _, err := f.time("timeout", "120", "bash", "-c", empty); err != nil {
		return 0, fmt.Errorf("waiting for the pilots to leave: %w", err)
	}
	record, err := os.ReadFile(f.completions())
	if err != nil {
		return 0, err
	}
	for _, m := range completion.FindAllStringSubmatch(string(record), -1) {
		const layout = "2006-01-02T15:04:05"
		start, err := time.ParseInLocation(layout, m[1], time.Local)
		end, _ := time.ParseInLocation(layout, m[2], time.Local)
		if cores, _ := strconv.ParseFloat(m[3], 64); err == nil { // else it never started
			sum += cores * end.Sub(start).Seconds()
		}
	}
	if sum <= 0 {
		return 0, errors.New("no allocation is in Slurm's record")
	}
	return sum, nil
}
