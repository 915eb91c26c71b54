package graph

import (
	"slices"

	"sluice/internal/workflow"
)

// Cycles returns cycles that share no job: at least one if the graph has any.
// In each, a job waits for the next, and the last for the first.
func (g *Graph) Cycles() [][]workflow.JobIndex {
	order := g.Order()
	if len(order) == g.Size() {
		return nil
	}
	ordered := make([]bool, g.Size())
	for _, n := range order {
		ordered[g.Slot(n)] = true
	}
	// Each node that Order left out has a parent that it left out too, so a walk
	// through those ends on a node seen before: on this walk, if it found a cycle.
	var cycles [][]workflow.JobIndex
	seen := slices.Clone(ordered)
	for j := range g.w.Jobs {
		var walk []workflow.Node
		n := workflow.JobNode(workflow.JobIndex(j))
		for ; !seen[g.Slot(n)]; n = g.unorderedParent(n, ordered) {
			seen[g.Slot(n)] = true
			walk = append(walk, n)
		}
		if start := slices.Index(walk, n); start >= 0 {
			cycles = append(cycles, jobsAmong(walk[start:]))
		}
	}
	return cycles
}

func (g *Graph) unorderedParent(n workflow.Node, ordered []bool) workflow.Node {
	if n.IsJoin() {
		members := g.w.Joins[n.Join()].Members
		return workflow.JobNode(members[slices.IndexFunc(members, func(j workflow.JobIndex) bool { return !ordered[j] })])
	}
	after := g.parents(n.Job(), nil)
	return after[slices.IndexFunc(after, func(parent workflow.Node) bool { return !ordered[g.Slot(parent)] })]
}

func jobsAmong(nodes []workflow.Node) []workflow.JobIndex {
	var jobs []workflow.JobIndex
	for _, n := range nodes {
		if !n.IsJoin() {
			jobs = append(jobs, n.Job())
		}
	}
	return jobs
}
