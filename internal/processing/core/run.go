package core

import (
	"slices"

	"sluice/internal/processing/graph"
	"sluice/internal/workflow"
)

// A Run is a workflow under way.
type Run struct {
	record workflow.Run
	spec   *workflow.Spec
	w      *workflow.Workflow
	graph  *graph.Graph
	jobs   []workflow.JobStatus

	// By the graph's slots.
	ranks  []graph.Rank
	unmet  []int32 // parents that have not succeeded
	doomed []bool  // follows a job that did not succeed

	direct         *lane
	pooled         []*lane
	laneByTemplate []*lane            // nil where the jobs cannot be packed
	launches       []bool             // by command: it starts tasks of its own
	runtimes       []workflow.Runtime // by command
	allRuntimes    workflow.Runtime
	longestPath    float64

	ready    readyQueue
	delayed  heap[delay]
	setbacks map[workflow.JobIndex]setback
	active   map[workflow.JobIndex]struct{}
	cores    int   // of the active jobs
	reserved int   // places under its limit that a pass is holding
	blind    bool  // its exit records could not be read at the last listing
	watched  int   // attempts that its batch site is following, and pilots not yet closed
	pending  []int // by join: how many of its first members are known to have succeeded

	core         *Core // nil unless the run was added
	site         *site
	waitingSince workflow.Instant
	turn         uint64

	pace    pace
	history history
	dirty   []workflow.JobIndex
	listed  bool // in core.unsaved
}

type delay struct {
	until workflow.Instant
	job   workflow.JobIndex
}

// NewRun prepares a run from what was saved; jobs is nil for a new one. It does
// the work that grows with the run's size, so call it outside the driver's loop.
func NewRun(record workflow.Run, spec *workflow.Spec, jobs []workflow.JobStatus) *Run {
	w := spec.Workflow
	if jobs == nil {
		jobs = make([]workflow.JobStatus, len(w.Jobs))
	}
	r := &Run{record: record, spec: spec, w: w, graph: graph.New(w), jobs: jobs}
	r.ranks = r.graph.Ranks(r.predictedSeconds)
	r.unmet = r.graph.ParentCounts()
	r.doomed = make([]bool, r.graph.Size())
	r.pending = make([]int, len(w.Joins))
	r.active = map[workflow.JobIndex]struct{}{}
	r.setbacks = map[workflow.JobIndex]setback{}
	r.ready = newReadyQueue(r)
	r.makeLanes()
	r.runtimes = make([]workflow.Runtime, len(w.Commands))
	for command, seen := range spec.History {
		r.runtimes[command] = seen
	}
	r.delayed.before = func(a, b delay) bool { return a.until < b.until || a.until == b.until && a.job < b.job }

	for j, job := range r.eachJob {
		if job.State == workflow.Succeeded {
			r.satisfy(workflow.JobNode(j), func(workflow.JobIndex) {})
		}
		for i := range job.Attempts {
			r.learn(j, &job.Attempts[i])
		}
	}
	r.record.Counts = workflow.Counts{}
	for j, job := range r.eachJob {
		if job.State.Pending() {
			job.State = r.enqueue(j)
			r.laneOf(j).work += r.predictedSeconds(j)
			r.longestPath = max(r.longestPath, r.ranks[j].Path)
		}
		r.record.Counts[job.State]++
		r.pace.remaining += r.predictedSeconds(j)
		if job.State.Ended() {
			r.pace.ended(job, r.predictedSeconds(j))
		}
	}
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
	if r.unmet[j] > 0 {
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
		default:
			freed(d.Job())
		}
	}
}

// touch notes that a job must be saved.
func (r *Run) touch(j workflow.JobIndex) {
	r.history.add(j)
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
	for i, j := range r.dirty {
		changes.Jobs[i] = workflow.JobChange{Job: j, Status: r.jobs[j]}
	}
	return changes
}

// conclude ends the run once all its jobs have ended. A late verdict can still
// turn success into failure, until the run is settled.
func (r *Run) conclude() {
	counts := r.record.Counts
	switch {
	case counts.Ended() < counts.Total():
		return
	case r.record.Cancelled:
		r.record.State = workflow.RunCancelled
	case counts[workflow.Failed] > 0:
		r.record.State = workflow.RunFailed
	case counts[workflow.Succeeded] < counts.Total():
		r.record.State = workflow.RunCancelled
	default:
		r.record.State = workflow.RunSucceeded
	}
	if r.record.EndedAt == 0 {
		r.record.EndedAt = r.core.now
		for _, l := range r.pooled {
			l.pool.reviewedAt = 0 // its pilots may go at once
			for _, pilot := range l.pool.pilots {
				pilot.charge()
			}
		}
	}
	r.record.Settled = r.watched == 0
}
