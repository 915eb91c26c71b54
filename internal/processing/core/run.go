package core

import (
	"slices"

	"sluice/internal/processing/graph"
	"sluice/internal/workflow"
)

// A Run is a workflow under way.
type Run struct {
	record  workflow.Run
	spec    *workflow.Spec
	w       *workflow.Workflow
	graph   *graph.Graph
	links   *graph.Graph // graph with the jobs that conditions ask about
	jobs    []workflow.JobStatus
	marks   []workflow.Mark
	tallies tallies

	// By the graph's slots.
	ranks  []graph.Rank
	unmet  []int32 // parents that are not done
	doomed []bool  // follows a job that did not succeed

	direct         *lane
	pooled         []*lane
	laneByTemplate []*lane            // nil where the jobs cannot be packed
	launches       []bool             // by command: it starts tasks of its own
	runtimes       []workflow.Runtime // by command
	allRuntimes    workflow.Runtime
	longestPath    float64

	groupLimits []int
	ready       readyQueue
	readyAt     []workflow.Instant // by job; zero if it has been ready since plannedAt
	delayed     heap[delay]
	conditions  *conditions // nil if it has none
	alarms      alarms
	setbacks    map[workflow.JobIndex]setback
	active      map[workflow.JobIndex]struct{}
	cores       int   // of the active jobs
	reserved    int   // places under its limit that a pass is holding
	blind       bool  // its exit records could not be read at the last listing
	watched     int   // attempts that its batch site is following, and pilots not yet closed
	pending     []int // by join: how many of its first members are known to have succeeded

	core         *Core // nil unless the run was added
	site         *site
	waitingSince workflow.Instant
	plannedAt    workflow.Instant
	turn         uint64
	blockedSince workflow.Instant
	disobeyed    *watch // one that its batch system has failed to adjust
	unstopped    *watch // or to stop
	heard        bool   // of its site, since it was last checked for a stall
	progressed   bool   // a job has succeeded since it was last checked for a stall

	pace     pace
	feed     feed
	dirty    []workflow.JobIndex
	remarked bool
	events   []workflow.Event
	listed   bool // in core.unsaved
}

type delay struct {
	until workflow.Instant
	job   workflow.JobIndex
}

// NewRun prepares a run from what was saved; a new one has no progress. It does the
// work that grows with the run's size, so call it outside the driver's loop.
func NewRun(record workflow.Run, spec *workflow.Spec, progress workflow.Progress) *Run {
	r := &Run{
		record: record, jobs: progress.Jobs, marks: progress.Marks,
		active: map[workflow.JobIndex]struct{}{}, setbacks: map[workflow.JobIndex]setback{},
	}
	r.take(spec)
	r.plan()
	return r
}

func (r *Run) eachJob(yield func(workflow.JobIndex, *workflow.JobStatus) bool) {
	for j := range r.jobs {
		if !yield(workflow.JobIndex(j), &r.jobs[j]) {
			return
		}
	}
}

// resume tells the site of the attempts that it had before a restart.
func (r *Run) resume() {
	for j, job := range r.eachJob {
		if job.State.Active() {
			r.occupy(j, +1)
		}
		r.countQueued(job, job.State, +1)
		r.conditions.note(j) // a watch for hangs starts by the core's clock
		for i := range job.Attempts {
			if a := &job.Attempts[i]; a.Handle != nil && (a.Provisional || a.Outcome.Cause == workflow.NotEnded) {
				r.site.rewatch(r, r.key(j, i+1))
			}
		}
	}
}

func (r *Run) key(j workflow.JobIndex, number int) workflow.AttemptKey {
	return workflow.AttemptKey{Run: r.record.ID, Job: j, Number: int32(number)}
}

func (r *Run) lastKey(j workflow.JobIndex) workflow.AttemptKey {
	return r.key(j, len(r.jobs[j].Attempts))
}

// enqueue puts a job that has not started where it waits, and returns its state.
func (r *Run) enqueue(j workflow.JobIndex) workflow.JobState {
	if r.unmet[j] > 0 || r.gated(j) {
		return workflow.Waiting
	}
	if until := r.retryAt(j); until != 0 {
		r.delayed.push(delay{until, j})
		return workflow.Waiting
	}
	r.ready.push(j)
	return workflow.Ready
}

func (r *Run) endDelays() {
	for r.delayed.len() > 0 && r.delayed.top().until <= r.core.now {
		if d := r.delayed.pop(); r.jobs[d.job].State == workflow.Waiting && r.retryAt(d.job) == d.until {
			r.setState(d.job, workflow.Ready)
			r.ready.push(d.job)
		}
	}
}

// satisfy counts n's success, and calls freed for each job that waited only for it.
func (r *Run) satisfy(n workflow.Node, freed func(workflow.JobIndex)) {
	for _, d := range r.graph.Dependants(n) {
		slot := r.graph.Slot(d)
		switch r.unmet[slot]--; {
		case r.unmet[slot] > 0:
		case d.IsJoin():
			r.satisfy(d, freed)
		case waived(&r.jobs[d.Job()]):
			r.conditions.note(d.Job())
			r.satisfy(d, freed)
		default:
			freed(d.Job())
		}
	}
}

// touch notes that a job must be saved.
func (r *Run) touch(j workflow.JobIndex) {
	r.feed.add(j)
	r.dirty = append(r.dirty, j)
	r.touchRecord()
}

func (r *Run) touchRecord() {
	if !r.listed {
		r.listed = true
		r.core.unsaved = append(r.core.unsaved, r)
	}
}

func (r *Run) changes() workflow.Changes {
	slices.Sort(r.dirty)
	r.dirty = slices.Compact(r.dirty)
	changes := workflow.Changes{Run: r.record, Jobs: make([]workflow.JobChange, len(r.dirty))}
	if changes.Events = r.events; r.remarked {
		changes.Marks = r.marks
	}
	for i, j := range r.dirty {
		changes.Jobs[i] = workflow.JobChange{Job: j, Status: r.jobs[j]}
		if r.onlyMarked(j) {
			changes.Jobs[i].Status = workflow.JobStatus{MayBeQueued: r.jobs[j].MayBeQueued}
		}
	}
	return changes
}

// conclude ends the run once all its jobs have ended. A late verdict can still
// turn success into failure, until the run is settled.
func (r *Run) conclude() {
	counts, was := r.record.Counts, r.record.State
	if counts.Ended() < counts.Total() {
		return
	}
	r.conditions.reviewStirred() // which stops its last probes
	if r.record.State = r.verdict(); r.record.State != was {
		r.note(workflow.Event{Kind: workflow.Completion, Detail: r.record.State.String()})
		r.measureEnd()
	}
	if r.record.Stall = ""; r.record.EndedAt == 0 {
		r.record.EndedAt = r.core.now
		for _, l := range r.pooled {
			l.pool.reviewedAt = 0 // its pilots may go at once
			for _, pilot := range l.pool.pilots {
				pilot.charge()
			}
		}
	}
	// The local worker may have attempts that a crash made the core forget.
	r.record.Settled = r.watched == 0 && (r.site.batch != nil || r.core.local.met || r.record.Settled)
}
