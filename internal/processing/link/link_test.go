package link

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sluice/internal/processing/graph"
	"sluice/internal/workflow"
)

func withIDs(ids ...string) *workflow.Workflow {
	w := &workflow.Workflow{Groups: make([]workflow.Group, 1)}
	for _, id := range ids {
		w.Jobs = append(w.Jobs, workflow.Job{ID: id})
	}
	return w
}

func parents(w *workflow.Workflow, j int) []workflow.Node {
	var nodes []workflow.Node
	for _, n := range w.Jobs[j].After {
		if !n.IsJoin() {
			nodes = append(nodes, n)
			continue
		}
		for _, member := range w.Joins[n.Join()].Members {
			nodes = append(nodes, workflow.JobNode(member))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(nodes)))
}

func TestResolveAgreesWithMatch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ids := rapid.SliceOfNDistinct(rapid.StringMatching("[ab]{1,5}"), 1, 12, rapid.ID).Draw(t, "ids")
		got, want := withIDs(ids...), withIDs(ids...)
		var plan Plan
		var unmatched []int
		for i := range rapid.IntRange(1, 5).Draw(t, "waits") {
			j := workflow.JobIndex(rapid.IntRange(0, len(ids)-1).Draw(t, "job"))
			wait := Wait{Span{j, j + 1}, rapid.StringMatching(`[ab*]{1,6}`).Draw(t, "for")}
			plan.Waits = append(plan.Waits, wait)
			before := len(want.Jobs[j].After)
			for other, id := range ids {
				if workflow.Match(wait.For, id) && (other != int(j) || !strings.Contains(wait.For, "*")) {
					want.Jobs[j].After = append(want.Jobs[j].After, workflow.Node(other))
				}
			}
			if len(want.Jobs[j].After) == before {
				unmatched = append(unmatched, i)
			}
		}

		_, faults, err := Resolve(got, plan)
		if err != nil || !slices.Equal(faults.Unmatched, unmatched) {
			t.Fatalf("unmatched are %v, want %v; error %v", faults.Unmatched, unmatched, err)
		}
		cyclic := graph.New(want).Cycles() != nil
		if cycles := graph.New(got).Cycles(); (cycles != nil) != cyclic {
			t.Fatalf("the cycles are %v", cycles)
		}
		for j := range ids {
			if !cyclic && !slices.Equal(parents(got, j), parents(want, j)) {
				t.Fatalf("job %d waits for %v, want %v", j, parents(got, j), parents(want, j))
			}
		}
	})
}

func TestEqualPatternsShareAJoin(t *testing.T) {
	w := withIDs("a1", "a2", "x", "y")
	_, _, err := Resolve(w, Plan{Waits: []Wait{{Span{2, 3}, "a*"}, {Span{2, 3}, "a*"}, {Span{3, 4}, "a**"}}})
	only := []workflow.Node{workflow.JoinNode(0)}
	if err != nil || len(w.Joins) != 1 || !slices.Equal(w.Jobs[2].After, only) || !slices.Equal(w.Jobs[3].After, only) {
		t.Errorf("got %+v, %v", w, err)
	}
}

func TestMatchingCostsTheSameForManyPatterns(t *testing.T) {
	const n = 20_000
	index := newTrie()
	for i := range n {
		for _, form := range []string{"call-%d-*", "*-of-%d", "*-%d-*", "call-*-of-%d"} {
			index.add(fmt.Sprintf(form, i))
		}
	}
	for i := range n {
		index.offer(workflow.JobIndex(i), fmt.Sprintf("call-%d-x-of-%d", i, i))
	}
	if index.matches != 4*n || index.steps > 150*n {
		t.Errorf("%d matches took %d steps", index.matches, index.steps)
	}
}
