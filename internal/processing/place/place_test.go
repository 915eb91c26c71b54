package place_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sluice/internal/processing/place"
	"sluice/internal/workflow"
)

func job(cores int, memory workflow.Size, length time.Duration) place.Job {
	return place.Job{Needs: workflow.Amount{Cores: cores, Memory: memory}, Expected: length}
}

// simulate runs a queue on equal nodes, with exact predictions, and returns the starts.
func simulate(nodes int, capacity workflow.Amount, queue ...place.Job) []workflow.Instant {
	starts := slices.Repeat([]workflow.Instant{-1}, len(queue))
	running := make([][]place.Holding, nodes)
	for now := workflow.Instant(0); slices.Contains(starts, -1); now++ {
		view := make([]place.Node, nodes)
		for i := range view {
			running[i] = slices.DeleteFunc(running[i], func(h place.Holding) bool { return h.Until <= now })
			view[i] = place.Node{Free: capacity, Until: place.Never, Running: slices.Values(slices.Clone(running[i]))}
			for _, h := range running[i] {
				view[i].Free = view[i].Free.Plus(-1, h.Amount)
			}
			if !view[i].Free.Holds(workflow.Amount{}) || view[i].Free.Memory < 0 || view[i].Free.GPUs < 0 {
				panic("a node is overfull")
			}
		}
		pass := place.NewPass(now, view)
		for j, job := range queue {
			if starts[j] >= 0 {
				continue
			}
			if node, ok := pass.Fit(job); ok {
				pass.Start(node, job)
				starts[j], running[node] = now, append(running[node], place.Holding{Amount: job.Needs, Until: job.End(now)})
			} else {
				pass.Reserve(job)
			}
		}
	}
	return starts
}

func TestWorkedExamples(t *testing.T) {
	for name, c := range map[string]struct {
		got  []workflow.Instant
		want string
	}{
		"EASY protects only the first": {
			simulate(1, workflow.Amount{Cores: 10}, job(6, 0, 10), job(8, 0, 10), job(9, 0, 10), job(2, 0, 25)), "[0 10 25 0]"},
		"a long job must fit in the extra memory too": {
			simulate(1, workflow.Amount{Cores: 8, Memory: 64}, job(4, 16, 10), job(6, 56, 10), job(2, 32, 99), job(2, 8, 99)), "[0 10 20 0]"},
		"a short one need not": {
			simulate(1, workflow.Amount{Cores: 8, Memory: 64}, job(4, 16, 10), job(6, 56, 10), job(2, 32, 10)), "[0 10 0]"},
		"the extra is used up": {
			simulate(1, workflow.Amount{Cores: 8}, job(4, 0, 10), job(6, 0, 10), job(2, 0, 99), job(2, 0, 99)), "[0 10 0 20]"},
		"other nodes are free for anything": {
			simulate(2, workflow.Amount{Cores: 4}, job(3, 0, 5), job(3, 0, 10), job(4, 0, 10), job(1, 0, 99), job(1, 0, 99)), "[0 0 5 0 10]"},
	} {
		if fmt.Sprint(c.got) != c.want {
			t.Errorf("%s: the starts are %v, want %s", name, c.got, c.want)
		}
	}
}

func TestNodeMustLast(t *testing.T) {
	free, none := workflow.Amount{Cores: 1}, slices.Values([]place.Holding(nil))
	pass := place.NewPass(100, []place.Node{{Free: free, Until: 109, Running: none}, {Free: free, Until: 110, Running: none}})
	if node, ok := pass.Fit(place.Job{Needs: free, Stay: 10}); node != 1 || !ok {
		t.Errorf("got node %d, %t", node, ok)
	}
	if long := (place.Job{Needs: free, Stay: 11}); pass.Reserve(long) {
		t.Error("a node was reserved that goes away too soon")
	}
}

// However many smaller jobs follow, the first that has to wait starts just when it
// would have without them.
func TestBackfillNeverDelaysTheFirstInLine(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "2000")
	capacity := workflow.Amount{Cores: 8, GPUs: 2, Memory: 16}
	rapid.Check(t, func(t *rapid.T) {
		nodes := rapid.IntRange(1, 3).Draw(t, "nodes")
		queue := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) place.Job {
			j := job(rapid.IntRange(1, 8).Draw(t, "cores"), workflow.Size(rapid.IntRange(0, 16).Draw(t, "memory")), time.Duration(rapid.IntRange(1, 20).Draw(t, "length")))
			j.Needs.GPUs = rapid.IntRange(0, 2).Draw(t, "gpus")
			return j
		}), 1, 25).Draw(t, "queue")
		starts := simulate(nodes, capacity, queue...)
		if first := slices.IndexFunc(starts, func(at workflow.Instant) bool { return at > 0 }); first >= 0 {
			if alone := simulate(nodes, capacity, queue[:first+1]...); starts[first] != alone[first] {
				t.Fatalf("job %d starts at %d, not %d", first, starts[first], alone[first])
			}
		}
	})
}
