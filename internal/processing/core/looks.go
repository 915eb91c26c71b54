package core

import (
	"maps"
	"slices"

	"sluice/internal/workflow"
)

// A Look starts or stops a probe. One that is started is answered with Sighted soon, and at each change.
type Look struct {
	Probe workflow.Probe
	Stop  bool
}

// Sighted takes what probes have found.
func (c *Core) Sighted(sightings []workflow.Sighting) {
	for _, s := range sightings {
		r := c.runs[s.Key.Run]
		if r != nil && r.record.Revision == s.Key.Revision && r.conditions != nil && r.conditions.wanted[s.Key.Condition] > 0 {
			r.conditions.sightings[s.Key.Condition] = s
			r.conditions.stirUsers(s.Key.Condition)
		}
	}
}

// attend has a gate's probes run just while their answers could open it, so that a
// test does not run before the jobs beside it in an "and" are done.
func (c *conditions) attend(g *gate) {
	closed := len(g.present) > 0 && g.truth < Holds
	probing := closed && c.truth(g.root, ifProbesAgree, Holds) >= Holds
	timed := false
	for i, leaf := range c.run.w.Leaves(g.root) {
		timed = timed || leaf.Kind == workflow.TimeReached && c.run.now() < c.when(leaf.At)
		if leaf.Kind.Probed() && probing != g.probing {
			c.want(i, probing)
		}
	}
	timed = timed && closed && c.truth(g.root, givenTime, Holds) >= Holds
	if !g.forHang {
		if probing && !g.probing {
			c.probing = append(c.probing, g)
		}
		c.probingGates += count(probing) - count(g.probing)
		c.timedGates += count(timed) - count(g.timed)
	}
	g.probing, g.timed = probing, timed
}

func count(fact bool) int {
	if fact {
		return 1
	}
	return 0
}

func (c *conditions) want(leaf workflow.ConditionIndex, more bool) {
	if more {
		c.wanted[leaf]++
		_, stale := c.sightings[leaf]
		if stale {
			delete(c.sightings, leaf)
			c.look(leaf, true)
		}
		if stale || c.wanted[leaf] == 1 {
			c.look(leaf, false)
		}
	} else if c.wanted[leaf]--; c.wanted[leaf] == 0 {
		delete(c.wanted, leaf)
		delete(c.sightings, leaf) // it would go stale
		c.look(leaf, true)
	}
}

func (c *conditions) look(leaf workflow.ConditionIndex, stop bool) {
	r := c.run
	probe := workflow.Probe{Key: workflow.ProbeKey{Run: r.record.ID, Revision: c.revision, Condition: leaf}}
	if !stop {
		probe.Condition, probe.Dir, probe.Context = &r.w.Conditions[leaf], r.record.Dir, &r.spec.Context
	}
	r.core.actions.Look = append(r.core.actions.Look, Look{probe, stop})
}

// abandon stops every probe, before the run is planned again.
func (c *conditions) abandon() {
	if c != nil {
		for _, leaf := range slices.Sorted(maps.Keys(c.wanted)) {
			c.look(leaf, true)
		}
	}
}

// awaitsOutside reports whether a file, a test or the clock could let a job start.
func (c *conditions) awaitsOutside() bool {
	return c != nil && c.probingGates+c.timedGates+len(c.unsaved)+len(c.saved) > 0
}
