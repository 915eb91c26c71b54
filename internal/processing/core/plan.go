package core

import (
	"cmp"

	"sluice/internal/processing/graph"
	"sluice/internal/workflow"
)

// plan works out all that follows from a run's spec, marks and jobs' statuses.
func (r *Run) plan() {
	w := r.w
	r.conditions.abandon()
	r.conditions, r.alarms = nil, newAlarms()
	r.unmet = r.graph.ParentCounts()
	r.doomed = make([]bool, r.graph.Size())
	r.pending = make([]int, len(w.Joins))
	r.rank()
	r.applyLimits()
	r.makeLanes()
	r.ready = newReadyQueue(r)
	r.delayed = heap[delay]{before: func(a, b delay) bool { return a.until < b.until || a.until == b.until && a.job < b.job }}
	r.runtimes, r.allRuntimes = make([]workflow.Runtime, len(w.Commands)), workflow.Runtime{}
	for command, seen := range r.spec.History {
		r.runtimes[command] = seen
	}

	for j, job := range r.eachJob {
		r.followMark(j)
		// Satisfy goes on through the other waived jobs by itself.
		if job.State == workflow.Succeeded || waived(job) && len(w.Jobs[j].After) == 0 {
			r.satisfy(workflow.JobNode(j), func(workflow.JobIndex) {})
		}
		for i := range job.Attempts {
			r.learn(j, &job.Attempts[i])
		}
	}
	r.record.Counts, r.tallies, r.pace, r.longestPath = workflow.Counts{}, tallies{}, pace{}, 0
	for j, job := range r.eachJob {
		if job.State.Pending() {
			was := job.State
			if job.State = r.enqueue(j); job.State != was && r.core != nil {
				r.feed.add(j)
			}
			r.laneOf(j).work += r.predictedSeconds(j)
			r.longestPath = max(r.longestPath, r.ranks[j].Path)
		}
		r.tally(j, +1)
		r.pace.remaining += r.predictedSeconds(j)
		if job.State.Ended() {
			r.pace.ended(job, r.predictedSeconds(j))
		}
	}
	r.conditions = newConditions(r)
	r.conditions.noteAll()
	r.setDeadlines()
}

// replan is plan for a run that its site already has.
func (r *Run) replan() {
	r.site.remove(r)
	r.plan()
	for j := range r.active {
		r.ready.occupy(j, +1)
	}
	r.site.add(r)
	r.site.readjust()
}

// take gives the run a spec. Jobs of which nothing is saved are paused if the run is.
func (r *Run) take(spec *workflow.Spec) {
	r.spec, r.w, r.graph = spec, spec.Workflow, graph.New(spec.Workflow)
	r.links = r.graph.WithConditions()
	jobs, marked := len(r.w.Jobs), len(r.marks)
	r.jobs = append(r.jobs, make([]workflow.JobStatus, jobs-len(r.jobs))...)
	r.marks = append(r.marks, make([]workflow.Mark, jobs-marked)...)
	r.readyAt = append(r.readyAt, make([]workflow.Instant, jobs-len(r.readyAt))...)
	for j := marked; j < jobs && r.record.Paused; j++ {
		r.marks[j].Restraint = workflow.Held
	}
}

// onlyMarked reports whether a job is saved as waiting, as its mark says that it was cancelled.
func (r *Run) onlyMarked(j workflow.JobIndex) bool {
	return r.marks[j].Cancelled && r.jobs[j].State == workflow.Cancelled && len(r.jobs[j].Attempts) == 0
}

// followMark repeats a cancellation, which is saved only as a mark.
func (r *Run) followMark(j workflow.JobIndex) {
	switch job := &r.jobs[j]; {
	case !r.marks[j].Cancelled:
	case job.State.Pending():
		job.State = workflow.Cancelled
	case job.State.Active():
		job.StopAs, job.Again = cmp.Or(job.StopAs, workflow.Cancelled), false
	}
}

func (r *Run) rank() {
	r.record.Priority = *cmp.Or(r.record.Overrides.Priority, &r.w.Priority)
	r.ranks = r.links.Ranks(r.DirectPriority, r.predictedSeconds)
}

// DirectPriority is a job's own priority plus its run's.
func (r *Run) DirectPriority(j workflow.JobIndex) int32 { return r.record.Priority + r.ownPriority(j) }

func (r *Run) ownPriority(j workflow.JobIndex) int32 {
	if r.marks[j].Reranked {
		return r.marks[j].Priority
	}
	return r.w.TemplateOf(j).Priority
}

func (r *Run) applyLimits() {
	set := &r.record.Overrides
	r.record.MaxJobs = *cmp.Or(set.MaxJobs, &r.w.MaxJobs)
	r.groupLimits = make([]int, len(r.w.Groups))
	for g, group := range r.w.Groups {
		limit, overridden := set.Groups[group.Name]
		if r.groupLimits[g] = group.MaxJobs; overridden {
			r.groupLimits[g] = limit
		}
	}
}
