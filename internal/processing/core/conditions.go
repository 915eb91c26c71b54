package core

import (
	"maps"
	"slices"

	"sluice/internal/workflow"
)

// conditions follows those of one run. Events only stir the gates that they touch,
// and Decide then looks at each of those once.
type conditions struct {
	run      *Run
	revision int32
	gates    map[gateKey]*gate
	users    map[workflow.ConditionIndex][]*gate // by leaf
	counts   map[workflow.Node]*headcount
	stages   []stage                     // by job, as the counts have it
	at       map[workflow.JobIndex]*gate // where a job waits or is watched

	stirred []*gate
	// overturned is set when a job that had succeeded has failed after all.
	overturned bool
	// Jobs whose release is yet to be saved, and those whose release has been.
	unsaved, saved []workflow.JobIndex

	wanted    map[workflow.ConditionIndex]int // by probed leaf: how many gates are probing it
	sightings map[workflow.ConditionIndex]workflow.Sighting
	graceEnds map[workflow.JobIndex]workflow.Instant

	probingGates, timedGates int
	probing                  []*gate // has all those that are, among others
	exampleJob               workflow.JobIndex
}

type gateKey struct {
	root workflow.ConditionIndex
	// forHang marks a gate that stops running jobs, where the others release waiting ones.
	forHang bool
}

// A gate is one condition with all the jobs that have it.
type gate struct {
	gateKey
	jobs    []workflow.JobIndex
	present map[workflow.JobIndex]struct{} // those that nothing else keeps from it
	truth   Truth
	// fickle conditions can cease to hold, so a crash must not forget what they released.
	fickle bool
	// probing and timed say that, for its present jobs, a probe could open it, and that a time is yet to come.
	probing, timed bool
	stirred        bool
}

// newConditions returns nil for a workflow that has none.
func newConditions(r *Run) *conditions {
	if len(r.w.Conditions) == 0 {
		return nil
	}
	c := &conditions{
		run: r, revision: r.record.Revision, gates: map[gateKey]*gate{}, users: map[workflow.ConditionIndex][]*gate{}, counts: map[workflow.Node]*headcount{},
		stages: make([]stage, len(r.jobs)), at: map[workflow.JobIndex]*gate{}, graceEnds: map[workflow.JobIndex]workflow.Instant{},
		wanted: map[workflow.ConditionIndex]int{}, sightings: map[workflow.ConditionIndex]workflow.Sighting{},
	}
	for j, job := range r.eachJob {
		if job.State.Ended() && job.State != workflow.Succeeded && !job.Waived {
			descend(r.graph, j, r.doomed, func(workflow.JobIndex) {})
		}
		for _, key := range [...]gateKey{{r.w.Jobs[j].When, false}, {r.w.Jobs[j].Hung, true}} {
			if key.root == workflow.NoCondition {
				continue
			} else if c.gates[key] == nil {
				c.addGate(key)
			}
			c.gates[key].jobs = append(c.gates[key].jobs, j)
		}
	}
	return c
}

func (c *conditions) addGate(key gateKey) {
	w := c.run.w
	g := &gate{gateKey: key, present: map[workflow.JobIndex]struct{}{}, fickle: fickle(w, key.root)}
	c.gates[key] = g
	c.stir(g)
	for i, leaf := range w.Leaves(key.root) {
		switch c.users[i] = append(c.users[i], g); {
		case len(c.users[i]) > 1:
		case leaf.Kind == workflow.TimeReached:
			c.run.alarms.set(c.when(leaf.At), func() { c.stirUsers(i) })
		case leaf.Kind.OnJobs():
			if c.counts[leaf.Jobs] == nil {
				c.counts[leaf.Jobs] = &headcount{jobs: int32(len(w.Members(leaf.Jobs))), leaves: map[threshold][]workflow.ConditionIndex{}}
			}
			leaves, at := c.counts[leaf.Jobs].leaves, threshold{leaf.Kind, leaf.Need}
			leaves[at] = append(leaves[at], i)
		}
	}
}

func fickle(w *workflow.Workflow, i workflow.ConditionIndex) bool {
	condition := &w.Conditions[i]
	return condition.Kind == workflow.Not || condition.Kind.Probed() ||
		slices.ContainsFunc(condition.Parts, func(part workflow.ConditionIndex) bool { return fickle(w, part) })
}

func (c *conditions) stir(g *gate) {
	if !g.stirred {
		g.stirred, c.stirred = true, append(c.stirred, g)
	}
}

func (c *conditions) stirUsers(leaf workflow.ConditionIndex) {
	for _, g := range c.users[leaf] {
		c.stir(g)
	}
}

// gated reports whether a job has a condition that has yet to release it.
func (r *Run) gated(j workflow.JobIndex) bool {
	return r.w.Jobs[j].When != workflow.NoCondition && !r.jobs[j].Released
}

// note follows a change in a job's state or in what it waits for. It may be repeated.
func (c *conditions) note(j workflow.JobIndex) {
	if c == nil {
		return
	}
	r, job := c.run, &c.run.jobs[j]
	if was, now := c.stages[j], r.stageOf(j); was != now {
		c.stages[j] = now
		c.recount(workflow.JobNode(j), was, now)
		for _, d := range r.graph.Dependants(workflow.JobNode(j)) {
			if d.IsJoin() {
				c.recount(d, was, now)
			}
		}
	}
	watched := job.State == workflow.Running && r.w.Jobs[j].Hung != workflow.NoCondition && !job.Stopping() && r.marks[j].Restraint != workflow.Frozen
	if !watched {
		delete(c.graceEnds, j)
	}
	switch {
	case watched:
		c.watchForHang(j)
	case job.State == workflow.Waiting && r.unmet[j] == 0 && r.gated(j) && !r.paused(j):
		c.place(j, c.gates[gateKey{root: r.w.Jobs[j].When}])
	default:
		c.place(j, nil)
	}
}

// noteAll follows a change in any number of jobs.
func (c *conditions) noteAll() {
	for j := 0; c != nil && j < len(c.stages); j++ {
		c.note(workflow.JobIndex(j))
	}
}

func (c *conditions) recount(n workflow.Node, was, now stage) {
	h := c.counts[n]
	if h == nil {
		return
	}
	before := *h
	h.add(was, -1)
	h.add(now, +1)
	for kind := workflow.JobsSucceeded; kind.OnJobs(); kind++ {
		had, might := before.progress(kind)
		have, may := h.progress(kind)
		for _, step := range [...][2]int32{{had, have}, {had + might, have + may}} {
			if step[0] != step[1] { // by one job
				for _, i := range h.leaves[threshold{kind, max(step[0], step[1])}] {
					c.stirUsers(i)
				}
			}
		}
	}
}

// place makes a job present at a gate, or at none.
func (c *conditions) place(j workflow.JobIndex, g *gate) {
	old := c.at[j]
	if old == g {
		return
	} else if old != nil {
		delete(old.present, j)
		delete(c.at, j)
		c.stir(old)
	}
	if g != nil {
		g.present[j], c.at[j] = struct{}{}, g
		c.stir(g)
	}
}

func (c *conditions) due() bool {
	return c != nil && (len(c.stirred)+len(c.saved) > 0 || c.overturned)
}

// followConditions acts on all that has been stirred, and on what that stirs in turn.
func (r *Run) followConditions() {
	if r.conditions.overturned {
		r.overturn()
	}
	c := r.conditions
	for _, j := range c.saved {
		r.letGo(j)
	}
	c.saved = nil
	c.reviewStirred()
	r.heard = true
}

func (c *conditions) reviewStirred() {
	if c == nil {
		return
	}
	for i := 0; i < len(c.stirred); i++ {
		c.stirred[i].stirred = false
		c.review(c.stirred[i])
	}
	c.stirred = c.stirred[:0]
}

func (c *conditions) review(g *gate) {
	r, was := c.run, g.truth
	view := asItIs
	if !g.probing { // what others have seen may be from before its jobs were due
		view = unprobed
	}
	g.truth = c.truth(g.root, view, Holds)
	present := func() []workflow.JobIndex { return slices.Sorted(maps.Keys(g.present)) }
	switch {
	case g.truth >= Holds:
		for _, j := range present() {
			if g.forHang {
				r.cutShort(j, workflow.Hung)
			} else {
				c.release(j, g)
			}
		}
	case g.truth == Never && !g.forHang:
		affected := g.jobs
		if was == Never {
			affected = present() // the rest have been dealt with
		}
		for _, j := range affected {
			if job := &r.jobs[j]; job.State == workflow.Waiting && r.gated(j) {
				job.Untaken = true
				r.end(j, workflow.Skipped)
			}
		}
	}
	c.attend(g)
}

func (c *conditions) release(j workflow.JobIndex, g *gate) {
	r := c.run
	if r.jobs[j].Released = true; !g.fickle {
		r.letGo(j)
		return
	}
	c.place(j, nil)
	c.unsaved = append(c.unsaved, j)
	r.touch(j)
}

func (r *Run) letGo(j workflow.JobIndex) {
	if r.jobs[j].State == workflow.Waiting {
		r.setState(j, r.enqueue(j))
	}
}

// overturn takes back what conditions made of a success that has become a failure.
func (r *Run) overturn() {
	c := r.conditions
	if c.overturned = false; r.record.Cancelled {
		return
	}
	for _, g := range c.stirred {
		if g.forHang || g.truth != Always || c.truth(g.root, asItIs, Holds) == Always {
			continue
		}
		for _, j := range g.jobs {
			if !r.jobs[j].Fate().Ended() {
				r.reopen(j)
			}
		}
	}
	r.goOn(nil, new(Effect))
}
