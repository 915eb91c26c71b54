package core

import (
	"time"

	"sluice/internal/processing/graph"
	"sluice/internal/workflow"
)

// A Summary is a run at one instant.
type Summary struct {
	workflow.Run
	TimeLeft *time.Duration
	Frozen   int32 // those of its paused jobs that have started
	Trouble  string
}

// A JobView is a job at one instant. It shares nothing that will change.
type JobView struct {
	Index    workflow.JobIndex
	ID       string
	State    workflow.JobState
	Reason   string
	Attempts []AttemptView
	Rank     graph.Rank
}

// An AttemptView is an attempt with what follows from its job.
type AttemptView struct {
	workflow.Attempt
	Number  int32
	LogPath string
}

// Spec is replaced and never changed, so what it returns may be read outside the driver's loop.
func (r *Run) Spec() *workflow.Spec { return r.spec }

// Record is what is saved about the run as a whole.
func (r *Run) Record() workflow.Run { return r.record }

// Marks is valid until the next order.
func (r *Run) Marks() []workflow.Mark { return r.marks }

// Summary describes the run.
func (r *Run) Summary() Summary {
	summary := Summary{Run: r.record, Trouble: r.Trouble()}
	summary.State = r.Phase()
	summary.Frozen = r.tallies.paused[workflow.Running]
	for state, paused := range r.tallies.paused {
		summary.Counts[state] -= paused
		summary.Counts[workflow.Paused] += paused
	}
	for j := range r.active {
		if !r.mayBeLongOver(j) {
			summary.Used += r.coreSeconds(j, 0, r.core.now)
		}
	}
	if left, ok := r.timeLeft(); ok {
		summary.TimeLeft = &left
	}
	return summary
}

// State returns a job's state as users see it.
func (r *Run) State(j workflow.JobIndex) workflow.JobState {
	if r.paused(j) {
		return workflow.Paused
	}
	return r.jobs[j].State
}

// Job describes a job.
func (r *Run) Job(j workflow.JobIndex) JobView {
	job := &r.jobs[j]
	view := JobView{Index: j, ID: r.w.Jobs[j].ID, State: r.State(j), Reason: r.why(j), Rank: r.ranks[j]}
	for i := range job.Attempts {
		a := &job.Attempts[i]
		view.Attempts = append(view.Attempts, AttemptView{*a, int32(i + 1), r.record.LogPath(view.ID, r.key(j, i+1))})
	}
	return view
}
