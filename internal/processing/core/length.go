package core

import (
	"cmp"
	"slices"
	"time"

	"sluice/internal/processing/place"
	"sluice/internal/workflow"
)

// trustedAfter is how many of a command's jobs must have ended for its history to count.
const trustedAfter = 3

// A length is how long a job is expected to run. Zero means unknown.
type length struct {
	usual, longest time.Duration
	onlyLimit      bool // nothing is known but its walltime
}

// lengthOf goes by a job's estimate, else its command's history, else its walltime.
func (r *Run) lengthOf(j workflow.JobIndex) length {
	job, last := &r.w.Jobs[j], r.lastTry(j)
	switch seen := r.runtimes[job.Command]; {
	case r.spec.Replay != nil:
		scaled := time.Duration(min(float64(job.Estimate)**r.spec.Replay, float64(workflow.MaxDuration)))
		return length{usual: max(scaled, time.Millisecond), longest: max(scaled, time.Millisecond)}
	case last != nil && last.Outcome.Cause == workflow.Timeout: // the others have proved wrong
	case job.Estimated:
		return length{usual: max(job.Estimate, time.Millisecond), longest: max(job.Estimate, time.Millisecond)}
	case seen.Count >= trustedAfter:
		return length{usual: max(seen.Total/time.Duration(seen.Count), 1), longest: max(seen.Longest, 1)}
	}
	walltime := r.nextResources(j).Walltime
	return length{walltime, walltime, true}
}

// stay is how much time a pilot must have left to start a job.
func (r *Run) stay(j workflow.JobIndex) time.Duration {
	walltime, longest := r.nextResources(j).Walltime, r.lengthOf(j).longest
	if r.w.TemplateOf(j).Retry.NotRestartable {
		return walltime
	}
	return min(2*cmp.Or(longest, pilotMargin), cmp.Or(walltime, workflow.MaxDuration))
}

func (r *Run) placeJob(j workflow.JobIndex) place.Job {
	return place.Job{Needs: r.needs(j), Expected: r.lengthOf(j).usual, Stay: r.stay(j)}
}

// learn adds an attempt to its command's history. One that was cut short still
// shows that such jobs can take that long, if a worker saw its end.
func (r *Run) learn(j workflow.JobIndex, a *workflow.Attempt) {
	whole := a.Outcome.Cause == workflow.Success
	if a.StartedAt == 0 || a.Frozen || !whole && a.Outcome.Cause != workflow.Timeout && (!a.Outlasted || a.Usage == workflow.Usage{}) {
		return
	}
	took := max(0, a.EndedAt.Sub(a.StartedAt))
	for _, seen := range []*workflow.Runtime{&r.runtimes[r.w.Jobs[j].Command], &r.allRuntimes} {
		if seen.Longest = max(seen.Longest, took); whole {
			seen.Count, seen.Total = seen.Count+1, seen.Total+took
		}
	}
}

// History is what an earlier run says of w's jobs, matched by their commands. It
// is nil unless that was the same work, as far as its parameters show.
func History(w *workflow.Workflow, earlier *workflow.Spec, jobs []workflow.JobStatus) map[workflow.CommandIndex]workflow.Runtime {
	if earlier.Replay != nil || !slices.Equal(w.Scopes[0].Vars, earlier.Workflow.Scopes[0].Vars) {
		return nil
	}
	r := &Run{w: earlier.Workflow, runtimes: make([]workflow.Runtime, len(earlier.Workflow.Commands))}
	for j := range jobs {
		for i := range jobs[j].Attempts {
			r.learn(workflow.JobIndex(j), &jobs[j].Attempts[i])
		}
	}
	byText := map[string]workflow.Runtime{}
	for i, seen := range r.runtimes {
		if seen.Count > 0 {
			byText[r.w.Commands[i]] = workflow.Runtime{Count: trustedAfter, Total: seen.Total / time.Duration(seen.Count) * trustedAfter, Longest: seen.Longest}
		}
	}
	history := map[workflow.CommandIndex]workflow.Runtime{}
	for i, command := range w.Commands {
		if seen, ok := byText[command]; ok {
			history[workflow.CommandIndex(i)] = seen
		}
	}
	return history
}
