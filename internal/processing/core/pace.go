package core

import (
	"time"

	"sluice/internal/workflow"
)

// predictedSeconds is a job's length for ranking and forecasts. One of unknown
// length counts as a second, so that a longer chain still goes first.
func (r *Run) predictedSeconds(j workflow.JobIndex) float64 {
	if predicted := r.w.Predicted(j); predicted > 0 || r.w.Jobs[j].Estimated {
		return max(predicted, time.Millisecond).Seconds()
	}
	return 1
}

// pace compares predictions with what happened, in seconds.
type pace struct {
	remaining         float64 // predicted, of the jobs that have not ended
	predicted, actual float64 // of those that succeeded, queue wait included
}

func (p *pace) ended(job *workflow.JobStatus, predicted float64) {
	p.remaining -= predicted
	if job.State == workflow.Succeeded {
		a := job.Last()
		p.predicted += predicted
		p.actual += max(0, a.EndedAt.Sub(a.QueuedAt).Seconds())
	}
}

// timeLeft is the longer of the critical path and of the remaining work at the
// present width, both scaled by how predictions have held so far.
func (r *Run) timeLeft() (time.Duration, bool) {
	if len(r.active) == 0 || r.record.Cancelled || r.tallies.paused.Total() > 0 || r.record.Stall != "" {
		return 0, false
	}
	scale := 1.0
	switch {
	case r.pace.predicted > 0:
		scale = r.pace.actual / r.pace.predicted
	case r.spec.Replay != nil:
		scale = *r.spec.Replay
	case !r.w.Jobs[0].Estimated:
		return 0, false
	}
	path, work := 0.0, r.pace.remaining*scale
	for j := range r.active {
		spent := min(r.core.now.Sub(r.jobs[j].Last().QueuedAt).Seconds(), r.predictedSeconds(j)*scale)
		path, work = max(path, r.ranks[j].Path*scale-spent), work-spent
	}
	// With nothing held back, the run widens when it can and the path decides.
	if r.record.Counts[workflow.Ready] > 0 {
		path = max(path, work/float64(len(r.active)))
	} else if r.site.batch == nil {
		path = max(path, work/float64(r.machine().Cores))
	}
	return time.Duration(min(path, workflow.MaxDuration.Seconds()) * float64(time.Second)), true
}
