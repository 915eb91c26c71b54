package graph

import (
	"slices"

	"sluice/internal/workflow"
)

// A Rank is a node's indirect priority.
type Rank struct {
	// Priority is the highest direct priority among the node and all that wait for it.
	Priority int32
	// Path is the longest predicted way from the node's start to the end, in seconds.
	Path float64
}

// Ranks returns every node's rank by slot, given each job's direct priority and its
// length in seconds. The graph must have no cycle.
func (g *Graph) Ranks(priority func(workflow.JobIndex) int32, seconds func(workflow.JobIndex) float64) []Rank {
	ranks := make([]Rank, g.Size())
	for _, n := range slices.Backward(g.Order()) {
		rank := Rank{Priority: -1 << 31}
		for _, d := range g.Dependants(n) {
			below := ranks[g.Slot(d)]
			rank = Rank{max(rank.Priority, below.Priority), max(rank.Path, below.Path)}
		}
		if !n.IsJoin() {
			rank.Priority = max(rank.Priority, priority(n.Job()))
			rank.Path += seconds(n.Job())
		}
		ranks[g.Slot(n)] = rank
	}
	return ranks
}
