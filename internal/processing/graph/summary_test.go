package graph_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sluice/internal/processing/graph"
	"sluice/internal/workflow"
)

// drawWorkflow makes jobs with overlapping joins. Only with cycles may a job wait for a later one.
func drawWorkflow(t *rapid.T, cycles bool) *workflow.Workflow {
	w := &workflow.Workflow{Templates: []workflow.Template{{Resources: workflow.Resources{Walltime: time.Minute}}}}
	jobs := rapid.Int32Range(1, 15).Draw(t, "jobs")
	for j := range jobs {
		job := workflow.Job{Estimate: time.Duration(rapid.IntRange(0, 9).Draw(t, "seconds")) * time.Second, Estimated: rapid.Bool().Draw(t, "estimated")}
		last := j - 1
		if cycles {
			last = jobs - 1
		}
		if last >= 0 {
			var members []workflow.JobIndex
			for _, member := range rapid.SliceOfNDistinct(rapid.Int32Range(0, last), 1, -1, rapid.ID).Draw(t, "members") {
				members = append(members, workflow.JobIndex(member))
			}
			slices.Sort(members)
			w.Joins = append(w.Joins, workflow.Join{Members: members})
			for _, n := range rapid.SliceOfNDistinct(rapid.Int32Range(-int32(len(w.Joins)), last), 0, 4, rapid.ID).Draw(t, "after") {
				job.After = append(job.After, workflow.Node(n))
			}
		}
		w.Jobs = append(w.Jobs, job)
	}
	return w
}

func parentsOf(w *workflow.Workflow, j workflow.JobIndex) map[workflow.JobIndex]bool {
	parents := map[workflow.JobIndex]bool{}
	for _, n := range w.Jobs[j].After {
		members := []workflow.JobIndex{n.Job()}
		if n.IsJoin() {
			members = w.Joins[n.Join()].Members
		}
		for _, member := range members {
			parents[member] = true
		}
	}
	return parents
}

func TestSummarizeAgreesWithBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorkflow(t, false)
		want := graph.Summary{Jobs: len(w.Jobs)}
		ends := make([]float64, len(w.Jobs))
		for j := range workflow.JobIndex(len(w.Jobs)) {
			for parent := range maps.Keys(parentsOf(w, j)) {
				want.Edges++
				ends[j] = max(ends[j], ends[parent])
			}
			ends[j] += w.Predicted(j).Seconds()
			want.TotalSeconds += w.Predicted(j).Seconds()
		}
		want.CriticalPathSeconds = slices.Max(ends)
		if got := graph.Summarize(w); got != want {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}

func TestSummarizeCountsLayersWithoutListingTheirEdges(t *testing.T) {
	const n = 100_000
	w := &workflow.Workflow{Jobs: make([]workflow.Job, 2*n), Templates: make([]workflow.Template, 1), Joins: make([]workflow.Join, 2)}
	for j := range workflow.JobIndex(n) {
		w.Joins[j%2].Members = append(w.Joins[j%2].Members, j)
		w.Joins = append(w.Joins, workflow.Join{Members: []workflow.JobIndex{j}})
		w.Jobs[n+j].After = []workflow.Node{workflow.JoinNode(workflow.JoinIndex(j + 2)), workflow.JoinNode(0), workflow.JoinNode(1)}
	}
	if got := graph.Summarize(w).Edges; got != n*n {
		t.Errorf("there are %d edges", got)
	}
}

func TestCyclesAreRealAndFoundWheneverThereIsOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorkflow(t, rapid.Bool().Draw(t, "cycles"))
		g := graph.New(w)
		cycles := g.Cycles()
		if (len(cycles) == 0) != (len(g.Order()) == g.Size()) {
			t.Fatalf("the cycles are %v, the order is %v", cycles, g.Order())
		}
		for _, cycle := range cycles {
			for i, j := range cycle {
				if !parentsOf(w, j)[cycle[(i+1)%len(cycle)]] {
					t.Fatalf("in %v, job %d does not wait for the next", cycle, j)
				}
			}
		}
	})
}
