// Package place decides which node runs which job: in order of priority, with
// EASY backfill. It knows nothing of runs or workers, so a simulator can drive it.
package place

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"time"

	"sluice/internal/workflow"
)

// Never is the end of a job of unknown length.
const Never = workflow.Instant(math.MaxInt64)

// A Node is a place to run jobs.
type Node struct {
	Free  workflow.Amount
	Until workflow.Instant // when it goes away, or Never
	// Running yields what its jobs hold, and when they are expected to end.
	Running iter.Seq[Holding]
}

// A Holding is part of a node, taken until a time.
type Holding struct {
	workflow.Amount
	Until workflow.Instant
}

// A Job is what placement needs to know of one.
type Job struct {
	Needs    workflow.Amount
	Expected time.Duration // 0: unknown
	Stay     time.Duration // how long its node must last
}

// End is when a job that starts at a time is expected to be over.
func (j Job) End(start workflow.Instant) workflow.Instant {
	if j.Expected == 0 {
		return Never
	}
	return start.Add(j.Expected)
}

// A Pass places jobs at one instant. Offer them in order of priority: Start each
// that Fits, and Reserve for each that does not.
type Pass struct {
	now     workflow.Instant
	nodes   []Node
	started [][]Holding

	// The first job that did not fit has this node from the shadow time on, less extra.
	reserved int
	shadow   workflow.Instant
	extra    workflow.Amount
}

const nobody = -1

// NewPass starts a pass, which changes the nodes' Free as it goes.
func NewPass(now workflow.Instant, nodes []Node) *Pass {
	return &Pass{now: now, nodes: nodes, started: make([][]Holding, len(nodes)), reserved: nobody}
}

// Full reports whether no job at all can start.
func (p *Pass) Full() bool {
	return !slices.ContainsFunc(p.nodes, func(n Node) bool { return n.Free.Cores > 0 })
}

// Fit returns a node on which a job can start now without delaying the reservation.
// It takes the fullest, which leaves the others free for wide jobs or to be given back.
func (p *Pass) Fit(job Job) (node int, ok bool) {
	for i, n := range p.nodes {
		fits := n.Free.Holds(job.Needs) && p.now.Add(job.Stay) <= n.Until && (!p.delays(i, job) || p.extra.Holds(job.Needs))
		if fits && (!ok || n.Free.Cores < p.nodes[node].Free.Cores) {
			node, ok = i, true
		}
	}
	return node, ok
}

// delays reports whether a job would still be there when the reservation begins.
// If nobody knows when that is, it may be at any moment.
func (p *Pass) delays(node int, job Job) bool {
	return node == p.reserved && (p.shadow == Never || job.End(p.now) > p.shadow)
}

// Start puts a job on a node.
func (p *Pass) Start(node int, job Job) {
	if p.delays(node, job) {
		p.extra = p.extra.Plus(-1, job.Needs)
	}
	p.nodes[node].Free = p.nodes[node].Free.Plus(-1, job.Needs)
	p.started[node] = append(p.started[node], Holding{job.Needs, job.End(p.now)})
}

// Reserve keeps the earliest place for a job, unless an earlier job has the one
// reservation or no node will ever do. It reports whether it did.
func (p *Pass) Reserve(job Job) bool {
	if p.reserved != nobody {
		return false
	}
	for i, n := range p.nodes {
		holdings := slices.AppendSeq(slices.Clone(p.started[i]), n.Running)
		slices.SortFunc(holdings, func(a, b Holding) int { return cmp.Compare(a.Until, b.Until) })
		free, at := n.Free, p.now
		for _, h := range holdings {
			if free.Holds(job.Needs) && h.Until > at {
				break
			}
			free, at = free.Plus(1, h.Amount), max(at, h.Until)
		}
		lasts := p.now.Add(job.Stay) <= n.Until && (at == Never || at.Add(job.Stay) <= n.Until)
		if free.Holds(job.Needs) && lasts && (p.reserved == nobody || at < p.shadow) {
			p.reserved, p.shadow, p.extra = i, at, free.Plus(-1, job.Needs)
		}
	}
	return p.reserved != nobody
}
