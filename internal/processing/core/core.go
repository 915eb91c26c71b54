// Package core makes every scheduling decision. It does no I/O, starts no
// goroutine and reads no clock, so the same code serves live runs and tests.
//
// A driver repeats these steps:
//
//  1. Tick, with the time.
//  2. Any number of events: Add and Steer; Attached, Heard, Detached and Left from
//     workers; Observe from wrappers; Sighted from probes; and the replies to Actions.
//  3. Decide, which returns the Actions to take.
//  4. Save the Changes in one transaction and call Saved, or SaveFailed.
//
// Step 4 may be put off, but it must come before a Submission or a pilot's Start is
// sent, before a Report's source is told to forget it, and before a user is answered.
// What goes to the local worker need not wait for it: that worker claims each attempt
// on disk, and the core adopts an attempt that a crash made it forget.
package core

import (
	"cmp"
	"slices"
	"time"

	"sluice/internal/workflow"
)

// Options are a Core's settings.
type Options struct {
	// AgeingPeriod is how long a run waits to gain one step of priority.
	AgeingPeriod time.Duration
	// Life is a short word that no other Core has had. Tokens are made from it.
	Life string
	// Jitter lengthens poll intervals by this part, so that engines do not keep step.
	Jitter float64
}

// A Core schedules all of one engine's unsettled runs.
type Core struct {
	options  Options
	now      workflow.Instant
	runs     map[workflow.RunID]*Run
	sites    []*site
	began    workflow.Instant
	workers  map[workflow.WorkerID]*worker
	local    *worker
	unsaved  []*Run
	saveErr  string
	closing  bool
	terms    workflow.Terms
	ordered  bool   // an order is not saved yet
	turns    uint64 // counts the times that any run was served
	actions  Actions
	measures Measures
}

// Actions are what the driver must do.
type Actions struct {
	Start    []Start
	Kill     []Kill
	Freeze   []Freeze
	GiveBack []workflow.WorkerID // what they have not started
	Dismiss  []workflow.WorkerID
	Recruit  []Recruit
	Read     []Read                // answer each with JournalRead
	Submit   []workflow.Submission // answer each with Submitted
	Poll     []Poll                // answer each with Listed
	Stop     []Stop                // answer each with Stopped
	Adjust   []Adjust              // answer each with Adjusted
	Look     []Look                // in order
	Probe    []Probe               // answer each with Unclaimed, if it is
}

// New returns a Core with no runs.
func New(options Options) *Core {
	c := &Core{options: options, runs: map[workflow.RunID]*Run{}, workers: map[workflow.WorkerID]*worker{}}
	c.sites = []*site{{config: workflow.Site{Key: workflow.SiteKey{Name: "local"}, Kind: workflow.Local}}}
	c.local = c.worker(workflow.WorkerID{})
	c.local.pool = c.sites[0].pool(workflow.PoolKey{})
	c.local.pool.workers = []*worker{c.local}
	return c
}

// Tick sets the time of the events that follow. Time never runs backwards here.
func (c *Core) Tick(now workflow.Instant) { c.now, c.began = max(c.now, now), cmp.Or(c.began, now) }

// Add takes on a run that is already saved, be it new or from before a restart,
// or a settled one that is to be steered. A site follows its newest run's settings.
func (c *Core) Add(r *Run) {
	s := c.site(r.spec.Site.Key)
	if s == nil {
		s = &site{batch: newBatch(), jitter: c.options.Jitter, ceiling: c.terms.MaxJobs}
		c.sites = append(c.sites, s)
	}
	s.configure(r)
	r.core, r.site, r.waitingSince = c, s, c.now
	c.runs[r.record.ID] = r
	s.add(r)
	r.resume()
}

func (c *Core) site(key workflow.SiteKey) *site {
	if i := slices.IndexFunc(c.sites, func(s *site) bool { return s.config.Key == key }); i >= 0 {
		return c.sites[i]
	}
	return nil
}

// Run returns an unsettled run, or nil.
func (c *Core) Run(id workflow.RunID) *Run { return c.runs[id] }

// Counts returns how many runs have not ended, and how many are not settled.
func (c *Core) Counts() (running, unsettled int) {
	for _, r := range c.runs {
		if r.record.State == workflow.RunRunning && !r.record.Pilots {
			running++
		}
	}
	return running, len(c.runs)
}

// Unfinished returns the runs that have not ended, in no order.
func (c *Core) Unfinished() (runs []*Run) {
	for _, r := range c.runs {
		if !r.record.State.Ended() && !r.record.Pilots {
			runs = append(runs, r)
		}
	}
	return runs
}

// Site returns a site's kind, and the environment of the last run added to it.
func (c *Core) Site(key workflow.SiteKey) (workflow.SiteKind, workflow.Environment) {
	s := c.site(key)
	return s.config.Kind, s.context.Env
}

// NeedsWorker reports whether any run is on the local site.
func (c *Core) NeedsWorker() bool { return len(c.local.pool.lanes) > 0 }

// Close stops anything more from starting, before the driver exits.
func (c *Core) Close() { c.closing = true }

// Decide acts on the events and the time since it was last called.
func (c *Core) Decide() Actions {
	for _, s := range c.sites {
		var stirred []*Run
		for _, r := range s.runs {
			r.endDelays()
			if r.alarms.ringUntil(c.now); r.conditions.due() {
				stirred = append(stirred, r)
			}
		}
		for _, r := range stirred { // this may change s.runs
			r.followConditions()
		}
		for _, p := range s.pools {
			c.closePilots(p)
		}
		c.dispatch(s)
	}
	for _, r := range c.unsaved {
		r.conclude()
	}
	for _, s := range c.sites[1:] {
		for _, p := range s.pools {
			c.review(p)
		}
		s.pools = slices.DeleteFunc(s.pools, func(p *pool) bool {
			return len(p.lanes)+len(p.pilots) == 0 && !p.recruiting && c.now.Sub(p.failedAt) > rememberFailure
		})
		c.dispatch(s)   // a review may have found jobs that are to go direct
		if !c.ordered { // its answer should not wait for these
			c.stopBatchJobs(s)
			c.adjust(s)
		}
		c.poll(s)
	}
	for _, s := range c.sites {
		for _, r := range s.runs {
			r.checkStall()
		}
	}
	for _, r := range c.unsaved {
		r.conclude()
	}
	actions := c.actions
	c.actions = Actions{}
	return actions
}

func (c *Core) dispatch(s *site) {
	if c.halted() || c.ordered {
		return
	}
	for _, p := range s.pools {
		c.placeJobs(p)
	}
	if s.batch != nil {
		c.submit(s)
	}
}

// Deadline is when Decide next has work without an event; zero means never.
func (c *Core) Deadline() workflow.Instant {
	var next workflow.Instant
	consider := func(at workflow.Instant) {
		if at > c.now && (next == 0 || at < next) {
			next = at
		}
	}
	for _, s := range c.sites {
		for _, r := range s.runs {
			if r.delayed.len() > 0 {
				consider(r.delayed.top().until)
			}
			if r.alarms.len() > 0 && !r.record.State.Ended() {
				consider(max(r.alarms.top().at, c.now+1))
			}
			if r.conditions.due() {
				consider(c.now + 1)
			}
			consider(r.stallDue())
		}
		if s.batch != nil && len(s.runs) > 0 {
			consider(s.pollDue())
			consider(s.submitDue())
			consider(s.batch.adjustAt)
			if s.batch.polling {
				consider(s.silentAt())
			}
		}
		for _, p := range s.pools {
			if due := p.reviewDue(); due != 0 {
				consider(max(due, c.now+1))
			}
			for _, pilot := range p.pilots {
				consider(pilot.readAt)
			}
		}
	}
	return next
}

// Unsaved reports whether there are Changes.
func (c *Core) Unsaved() bool { return len(c.unsaved) > 0 }

// Urgent reports whether the Changes end a run, which someone is likely waiting for.
func (c *Core) Urgent() bool {
	return slices.ContainsFunc(c.unsaved, func(r *Run) bool { return r.record.State != workflow.RunRunning && !r.record.Pilots })
}

// Changes returns what has not been saved. It is valid until the next event.
func (c *Core) Changes() []workflow.Changes {
	changes := make([]workflow.Changes, len(c.unsaved))
	for i, r := range c.unsaved {
		changes[i] = r.changes()
	}
	return changes
}

// Saved says that the Changes are on disk. It returns the runs that are now
// settled; the Core lets go of them, and they can still be read.
func (c *Core) Saved() (settled []*Run) {
	for _, r := range c.unsaved {
		r.dirty, r.remarked, r.events, r.listed = r.dirty[:0], false, nil, false
		if held := r.conditions; held != nil {
			held.saved, held.unsaved = append(held.saved, held.unsaved...), nil
		}
		if r.record.Settled {
			delete(c.runs, r.record.ID)
			r.site.remove(r)
			settled = append(settled, r)
		}
	}
	c.unsaved, c.saveErr, c.ordered = nil, "", false
	return settled
}

// SaveFailed says that the Changes could not be saved. Nothing new starts until they are.
func (c *Core) SaveFailed(err error) { c.saveErr, c.ordered = err.Error(), false }
