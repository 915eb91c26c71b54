package core

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"sluice/internal/workflow"
)

const (
	// A pool's pilots are reviewed soon after a change, and now and then without one.
	reviewAfterChange = 250 * time.Millisecond
	reviewAnyway      = time.Second
	reviewWhileQueued = 5 * time.Second

	// An idle pilot is kept briefly if others could do its work, and else a while.
	briefIdle, longestIdle = 2 * time.Second, 3 * horizon
	// scoutAfter is how long large pilots may wait before a small one is tried too.
	scoutAfter = 10 * time.Second
	// cutOffAfter is when a worker that is out of reach no longer counts.
	cutOffAfter = 20 * time.Second

	shortestPilot, usualPilot = 10 * time.Minute, time.Hour
)

// reviewDue is when the pool's pilots should next be looked at; zero if never.
func (p *pool) reviewDue() workflow.Instant {
	switch {
	case p.local() || p.recruiting:
		return 0
	case p.changed:
		return p.reviewedAt.Add(reviewAfterChange)
	case p.site.jobs > p.site.queued:
		return p.reviewedAt.Add(reviewAnyway)
	case len(p.pilots) > 0:
		return p.reviewedAt.Add(reviewWhileQueued)
	}
	return 0
}

// review matches the pool's pilots to its work.
func (c *Core) review(p *pool) {
	if due := p.reviewDue(); due == 0 || c.now < due {
		return
	}
	p.reviewedAt, p.changed = c.now, false
	d := p.demand()
	if d.lane != nil && (p.payer == nil || p.payer.record.State != workflow.RunRunning) {
		p.payer = d.lane.run
	}
	over := c.terms.Drained != "" || !slices.ContainsFunc(p.lanes, func(l *lane) bool { return l.run.record.State == workflow.RunRunning })
	for _, pilot := range slices.Backward(p.pilots) {
		pilot.charge()
		switch {
		case pilot.job().State.Ended() || pilot.job().StopAs.Ended():
		case !pilot.idle():
			pilot.freeStranded()
		case pilot.live() && (over || pilot.spare(d) || pilot.job().State.Pending() && pilot.orphaned()):
			pilot.release()
		case pilot.hopeless() && pilot.cores() <= d.biggest.Cores:
			p.fail(c.now, "even the smallest pilot cannot start: "+pilot.run.why(pilot.index), anyRun)
		}
	}
	if d.lane != nil && !c.halted() {
		c.recruitFor(p, d)
	}
}

// spare reports whether an idle pilot is not worth keeping.
func (p *pilot) spare(d demand) bool {
	// One that is queued cannot stand in for one that has started, or may start sooner.
	started, idle := p.job().State == workflow.Running, p.run.core.now.Sub(p.usedAt)
	others := p.pool.supply(d, func(other *pilot) bool {
		return other != p && (other.job().State == workflow.Running || !started && other.cores() <= p.cores())
	})
	useless := p.pool.supply(d, func(other *pilot) bool { return other == p }).cores == 0
	if unneeded := useless || others.covers(d); started {
		return unneeded && idle >= briefIdle || p.seen && idle >= longestIdle
	} else if !unneeded {
		p.usedAt = p.run.core.now
		return false
	}
	// A place in the queue is worth more the longer it took to get.
	return idle >= min(max(briefIdle, p.usedAt.Sub(p.run.record.SubmittedAt)/2), lostAfter)
}

// A supply is what some pilots offer to a demand.
type supply struct {
	cores       int // that such jobs can use, given the memory and GPUs
	fitsBiggest bool
}

func (s supply) covers(d demand) bool {
	return s.cores >= d.peak.Cores && (s.fitsBiggest || d.lane == nil)
}

func (p *pool) supply(d demand, counts func(*pilot) bool) (s supply) {
	for _, w := range p.workers {
		now := w.pilot.run.core.now
		lasts := w.pilot.end().Sub(now) >= d.stay+pilotMargin/2
		cutOff := w.absentSince != 0 && now.Sub(w.absentSince) > cutOffAfter
		switch {
		case !counts(w.pilot):
		case !w.pilot.live() || w.leaving || !lasts || cutOff:
			s.cores += w.used.Cores
		default:
			s.cores += max(d.usableCores(w.capacity), min(w.used.Cores, w.capacity.Cores))
			s.fitsBiggest = s.fitsBiggest || w.capacity.Holds(d.biggest)
		}
	}
	return s
}

// usableCores is how many of a node's cores the demand's jobs can keep busy.
func (d demand) usableCores(node workflow.Amount) int {
	share := float64(node.Cores)
	if d.peak.Memory > 0 {
		share = min(share, float64(node.Memory)/float64(d.peak.Memory)*float64(d.peak.Cores))
	}
	if d.peak.GPUs > 0 {
		share = min(share, float64(node.GPUs)/float64(d.peak.GPUs)*float64(d.peak.Cores))
	}
	cores := int(share + 1e-6)
	if d.narrowest > 0 && d.narrowest == d.biggest.Cores {
		cores -= cores % d.narrowest
	}
	if node.Holds(d.biggest) {
		return max(cores, d.biggest.Cores)
	}
	return cores
}

func (c *Core) recruitFor(p *pool, d demand) {
	settings, nodes := d.lane.run.spec.Site.Pilots, d.lane.nodes
	perNode := max(d.usableCores(nodes.Amount()), d.biggest.Cores)
	have := p.supply(d, func(*pilot) bool { return true })
	lack := min(d.peak.Cores, perNode*min(settings.MaxNodes, nodes.Count)) - have.cores
	switch scouts := p.scoutsWanted(d); {
	case lack > have.cores/8: // less is not worth a submission
	case !have.fitsBiggest:
		lack = d.biggest.Cores
	case scouts > 0:
		lack, perNode = scouts*d.biggest.Cores, d.biggest.Cores
	default:
		return
	}
	nodeCount := ceilDiv(lack, perNode)
	cores := min(perNode, ceilDiv(ceilDiv(lack, nodeCount), d.biggest.Cores)*d.biggest.Cores)
	part := float64(cores) / float64(d.peak.Cores)
	shape := workflow.Resources{
		Nodes: min(settings.Nodes, nodes.Count), Cores: cores, Walltime: p.walltime(d, have.cores+lack),
		GPUs: min(nodes.GPUs, max(d.biggest.GPUs, int(math.Ceil(part*float64(d.peak.GPUs)-1e-6)))),
	}
	if p.key.Memory {
		memory := workflow.Size(math.Ceil(part*float64(d.peak.Memory.Mebibytes())-1e-6)) * workflow.MiB
		// Unequal jobs pack badly into the mean, and the cores' fair share of the node is free.
		memory = max(memory, workflow.Size(cores)*min(d.densest, nodes.Memory/workflow.Size(nodes.Cores)))
		shape.Memory = min(nodes.Memory, max(d.biggest.Memory, memory)) + workerMemory
	}
	c.recruit(p, d.lane.run, shape, ceilDiv(nodeCount, shape.Nodes))
}

// scoutsWanted is how many pilots for one job each to try while larger ones wait in
// the queue. More follow for as long as they all get in.
func (p *pool) scoutsWanted(d demand) int {
	const first, most = 16, 64
	running, scouts, waiting := 0, 0, false
	for _, pilot := range p.pilots {
		small := pilot.cores() <= d.biggest.Cores
		switch age := pilot.run.core.now.Sub(pilot.run.record.SubmittedAt); {
		case !pilot.live():
		case pilot.job().State == workflow.Running:
			if running += pilot.cores() * len(pilot.workers); small {
				scouts++
			}
		case small || age <= scoutAfter:
			return 0
		default:
			waiting = true
		}
	}
	if !waiting {
		return 0
	}
	allowed := d.lane.run.spec.Site.Pilots.MaxNodes * d.lane.nodes.Cores
	return min(max(first, 3*scouts), most, (min(d.peak.Cores, allowed)-running)/d.biggest.Cores)
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// walltime is ample for the work that is left, and no more: a short pilot starts sooner.
func (p *pool) walltime(d demand, cores int) time.Duration {
	if d.unbounded {
		return d.lane.walltime
	}
	var work, path float64
	for _, l := range p.lanes {
		scale := *cmp.Or(l.run.spec.Replay, new(1.0))
		left := scale * min(l.work, l.run.pace.remaining)
		work, path = work+left, max(path, min(left, scale*l.run.longestPath))
	}
	enough := time.Duration(min(2*max(path, work/float64(cores)), usualPilot.Seconds())) * time.Second
	return min(max(enough, shortestPilot, 3*d.stay+pilotMargin), d.lane.walltime).Truncate(time.Minute)
}

// A Recruit asks for a run of pilots. The driver gives its one command, saves it
// and calls Add, or else calls NotRecruited.
type Recruit struct {
	Run  workflow.Run
	Spec *workflow.Spec
}

func (c *Core) recruit(p *pool, like *Run, shape workflow.Resources, count int) {
	c.turns++
	id := workflow.RunID(fmt.Sprint("pilot-", c.options.Life, "-", c.turns))
	w := &workflow.Workflow{
		Name: "pilot", Priority: math.MaxInt32, Commands: []string{""}, Scopes: []workflow.Scope{{}}, Groups: []workflow.Group{{}},
		Templates: []workflow.Template{{Resources: shape, Queue: p.key.Queue, Account: p.key.Account, Retry: workflow.Retry{NotRestartable: true}}},
	}
	for element := range count {
		w.Jobs = append(w.Jobs, workflow.Job{ID: strconv.Itoa(element)})
	}
	p.recruiting = true
	c.actions.Recruit = append(c.actions.Recruit, Recruit{
		workflow.Run{ID: id, Name: w.Name, Dir: like.record.Dir, Folder: filepath.Join(filepath.Dir(like.record.Folder), string(id)), Site: like.record.Site, SubmittedAt: c.now, Pilots: true, Lender: like.record.ID},
		&workflow.Spec{Workflow: w, Site: like.spec.Site, Context: like.spec.Context, Pool: &p.key},
	})
}

// NotRecruited says that a Recruit came to nothing. If that may pass, it is tried
// again; otherwise its jobs run direct.
func (c *Core) NotRecruited(order Recruit, reason string, passing bool) {
	p := c.site(order.Spec.Site.Key).pool(*order.Spec.Pool)
	p.recruiting, p.changed, p.reviewedAt, p.snag = false, true, c.now.Add(reviewAnyway), reason
	if !passing {
		p.fail(c.now, reason, anyRun)
	}
}
