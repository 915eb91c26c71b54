package graph

import (
	"cmp"
	"slices"
	"time"

	"sluice/internal/workflow"
)

// A Summary is the size of a workflow. Times come from Workflow.Predicted.
type Summary struct {
	Jobs                int
	Edges               int64 // distinct pairs of jobs
	TotalSeconds        float64
	CriticalPathSeconds float64
}

// Summarize measures w, which must have no cycle. A job counts as following all that its When asks about.
func Summarize(w *workflow.Workflow) Summary {
	// Whole nanoseconds add up without the rounding that fractions of seconds suffer.
	nanoseconds := func(j workflow.JobIndex) float64 { return float64(w.Predicted(j)) }
	var total, longest float64
	g := New(w).WithConditions()
	for j, rank := range g.Ranks(func(workflow.JobIndex) int32 { return 0 }, nanoseconds)[:len(w.Jobs)] {
		total += nanoseconds(workflow.JobIndex(j))
		longest = max(longest, rank.Path)
	}
	return Summary{len(w.Jobs), g.countEdges(), total / float64(time.Second), longest / float64(time.Second)}
}

// countEdges visits the jobs sorted by their joins, largest join first, so that
// a join's members are walked once for all the neighbours that share it.
func (g *Graph) countEdges() int64 {
	w := g.w
	type waiter struct {
		after []workflow.Node
		joins []workflow.Node
	}
	largestFirst := func(a, b workflow.Node) int {
		return cmp.Or(len(w.Joins[b.Join()].Members)-len(w.Joins[a.Join()].Members), cmp.Compare(a, b))
	}
	var edges int64
	var waiters []waiter
	for j := range workflow.JobIndex(len(w.Jobs)) {
		after := g.parents(j, nil)
		if !slices.ContainsFunc(after, workflow.Node.IsJoin) {
			edges += int64(len(after))
			continue
		}
		joins := slices.DeleteFunc(slices.Clone(after), func(n workflow.Node) bool { return !n.IsJoin() })
		slices.SortFunc(joins, largestFirst)
		waiters = append(waiters, waiter{after, joins})
	}
	slices.SortFunc(waiters, func(a, b waiter) int { return slices.Compare(a.joins, b.joins) })

	parents := union{w: w, holders: make([]int32, len(w.Jobs))}
	for _, job := range waiters {
		parents.become(job.joins)
		edges += parents.size
		for _, n := range job.after {
			if !n.IsJoin() && parents.holders[n.Job()] == 0 {
				edges++
			}
		}
	}
	return edges
}

// A union is the set of jobs in a list of joins.
type union struct {
	w       *workflow.Workflow
	joins   []workflow.Node
	holders []int32 // by job: how many of the joins hold it
	size    int64
}

// become changes the list, at no cost for the beginning that stays the same.
func (u *union) become(joins []workflow.Node) {
	same := 0
	for same < min(len(joins), len(u.joins)) && joins[same] == u.joins[same] {
		same++
	}
	u.count(u.joins[same:], -1)
	u.count(joins[same:], +1)
	u.joins = joins
}

func (u *union) count(joins []workflow.Node, change int32) {
	for _, n := range joins {
		for _, member := range u.w.Joins[n.Join()].Members {
			before := u.holders[member]
			if u.holders[member] += change; before == 0 || u.holders[member] == 0 {
				u.size += int64(change)
			}
		}
	}
}
