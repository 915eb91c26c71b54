// Package graph answers questions about the shape of a workflow.
package graph

import (
	"slices"

	"sluice/internal/workflow"
)

// A Graph is a workflow's links, turned to point from each node to the nodes
// that wait for it.
type Graph struct {
	w          *workflow.Workflow
	conditions bool    // their links count too
	first      []int32 // by slot: where the node's dependants start
	dependants []workflow.Node
}

// New indexes w, which may have cycles, by After alone.
func New(w *workflow.Workflow) *Graph { return index(w, false) }

// WithConditions also has a job follow those that its When asks about.
func (g *Graph) WithConditions() *Graph {
	if len(g.w.Conditions) == 0 {
		return g
	}
	return index(g.w, true)
}

// Unconditional returns w's jobs without their conditions, each after all that its When asked about.
func Unconditional(w *workflow.Workflow) []workflow.Job {
	if len(w.Conditions) == 0 {
		return w.Jobs
	}
	g, jobs := Graph{w: w, conditions: true}, slices.Clone(w.Jobs)
	for j := range jobs {
		jobs[j].After, jobs[j].When, jobs[j].Hung = g.parents(workflow.JobIndex(j), nil), workflow.NoCondition, workflow.NoCondition
	}
	return jobs
}

func index(w *workflow.Workflow, conditions bool) *Graph {
	g := &Graph{w: w, conditions: conditions, first: make([]int32, len(w.Jobs)+len(w.Joins)+1)}
	g.eachLink(func(from, _ workflow.Node) { g.first[g.Slot(from)+1]++ })
	for i := 1; i < len(g.first); i++ {
		g.first[i] += g.first[i-1]
	}
	g.dependants = make([]workflow.Node, g.first[g.Size()])
	next := slices.Clone(g.first)
	g.eachLink(func(from, to workflow.Node) {
		g.dependants[next[g.Slot(from)]] = to
		next[g.Slot(from)]++
	})
	return g
}

func (g *Graph) eachLink(visit func(from, to workflow.Node)) {
	room := make([]workflow.Node, 64)
	for j := range workflow.JobIndex(len(g.w.Jobs)) {
		for _, parent := range g.parents(j, room) {
			visit(parent, workflow.JobNode(j))
		}
	}
	for j := range g.w.Joins {
		for _, member := range g.w.Joins[j].Members {
			visit(workflow.JobNode(member), workflow.JoinNode(workflow.JoinIndex(j)))
		}
	}
}

// parents lists the nodes that job j waits for, each once. It may put them in room, which may be nil.
func (g *Graph) parents(j workflow.JobIndex, room []workflow.Node) []workflow.Node {
	job := &g.w.Jobs[j]
	if !g.conditions || job.When == workflow.NoCondition {
		return job.After
	}
	parents := room[:0]
	parents = append(parents, job.After...)
	for _, leaf := range g.w.Leaves(job.When) {
		if leaf.Kind.OnJobs() {
			parents = append(parents, leaf.Jobs)
		}
	}
	slices.Sort(parents)
	return slices.Compact(parents)
}

// Size counts the nodes.
func (g *Graph) Size() int { return len(g.first) - 1 }

// Slot numbers the nodes from 0 to Size()-1. A job's slot is its index.
func (g *Graph) Slot(n workflow.Node) int {
	if n.IsJoin() {
		return len(g.w.Jobs) + int(n.Join())
	}
	return int(n.Job())
}

// Dependants returns the nodes that wait directly for n.
func (g *Graph) Dependants(n workflow.Node) []workflow.Node {
	slot := g.Slot(n)
	return g.dependants[g.first[slot]:g.first[slot+1]]
}

// ParentCounts returns, by slot, how many nodes each node waits for.
func (g *Graph) ParentCounts() []int32 {
	counts := make([]int32, g.Size())
	for _, n := range g.dependants {
		counts[g.Slot(n)]++
	}
	return counts
}

// Order returns the nodes with parents before their dependants. It leaves out
// those on or after a cycle.
func (g *Graph) Order() []workflow.Node {
	unmet := g.ParentCounts()
	order := make([]workflow.Node, 0, g.Size())
	for j := range g.w.Jobs {
		if unmet[j] == 0 {
			order = append(order, workflow.JobNode(workflow.JobIndex(j)))
		}
	}
	for i := 0; i < len(order); i++ {
		for _, d := range g.Dependants(order[i]) {
			if unmet[g.Slot(d)]--; unmet[g.Slot(d)] == 0 {
				order = append(order, d)
			}
		}
	}
	return order
}
