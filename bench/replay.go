package main

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sluice/internal/presentation/reader"
	"sluice/internal/processing/graph"
	"sluice/internal/workflow"
)

var graphs = flag.String("graphs", "../shared/data/wfformat", "the folder of WfFormat instances")

func replayBenchmarks() (benchmarks []benchmark) {
	for _, instance := range []string{
		"1000genome-chameleon-2ch-100k-001.json", "blast-chameleon-large-001.json", "epigenomics-chameleon-hep-3seq-100k-001.v1.4.json",
		"seismology-chameleon-1100p-001.json", "montage-chameleon-2mass-05d-001.json", "rnaseq-dirt02-001.json",
	} {
		path, _ := filepath.Abs(filepath.Join(*graphs, instance))
		name, _, _ := strings.Cut(instance, "-")
		b := benchmark{name: "replay of " + name, rounds: 1}
		ideal := contender{name: "list scheduling", goal: 1.1}
		if w, _, err := reader.Load(path, nil); err != nil {
			b.sluice.missing = fmt.Errorf("%s cannot be read from %s", instance, *graphs)
		} else {
			scale := float64(len(w.Jobs)) / graph.Summarize(w).TotalSeconds // the mean job lasts a second
			ideal.computed = time.Duration(listSchedule(w, clusterCores) * scale * float64(time.Second))
			b.sluice = sluiceOnCluster(func(f folder) (time.Duration, error) { return replay(f, path, scale) })
		}
		b.baselines = []contender{ideal}
		benchmarks = append(benchmarks, b)
	}
	return benchmarks
}

// replay times a run from its first job's start to the command's exit.
func replay(f folder, path string, scale float64) (time.Duration, error) {
	if _, err := f.time(*program, "run", path, "--name", "replay", "--site", "slurm", "--replay", fmt.Sprint(scale)); err != nil {
		return 0, err
	}
	ended := time.Now()
	out, err := f.command(*program, "jobs", "replay", "--json").Output()
	var listing struct {
		Jobs []struct {
			Last struct {
				StartedAt time.Time `json:"started_at"`
			} `json:"last_attempt"`
		}
	}
	if err := cmp.Or(err, json.Unmarshal(out, &listing)); err != nil {
		return 0, err
	}
	var took time.Duration
	for _, job := range listing.Jobs {
		took = max(took, ended.Sub(job.Last.StartedAt))
	}
	return took, nil
}

// listSchedule returns the seconds that w takes with no overhead, if a free core
// always gets the ready job with the longest path to the end. Each job takes one.
func listSchedule(w *workflow.Workflow, cores int) (now float64) {
	seconds := func(j workflow.JobIndex) float64 { return w.Predicted(j).Seconds() }
	g := graph.New(w)
	ranks, waitsFor := g.Ranks(func(workflow.JobIndex) int32 { return 0 }, seconds), g.ParentCounts()
	var ready, running []workflow.JobIndex
	for j := range workflow.JobIndex(len(w.Jobs)) {
		if waitsFor[j] == 0 {
			ready = append(ready, j)
		}
	}
	var finish func(workflow.Node)
	finish = func(n workflow.Node) {
		for _, d := range g.Dependants(n) {
			if waitsFor[g.Slot(d)]--; waitsFor[g.Slot(d)] == 0 && d.IsJoin() {
				finish(d)
			} else if waitsFor[g.Slot(d)] == 0 {
				ready = append(ready, d.Job())
			}
		}
	}
	ends := make([]float64, len(w.Jobs))
	for len(ready)+len(running) > 0 {
		slices.SortStableFunc(ready, func(a, b workflow.JobIndex) int { return cmp.Compare(ranks[b].Path, ranks[a].Path) })
		for ; len(ready) > 0 && len(running) < cores; ready = ready[1:] {
			running, ends[ready[0]] = append(running, ready[0]), now+seconds(ready[0])
		}
		slices.SortFunc(running, func(a, b workflow.JobIndex) int { return cmp.Compare(ends[a], ends[b]) })
		for now = ends[running[0]]; len(running) > 0 && ends[running[0]] == now; running = running[1:] {
			finish(workflow.JobNode(running[0]))
		}
	}
	return now
}
