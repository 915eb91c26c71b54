package core

import (
	"math"
	"time"

	"sluice/internal/workflow"
)

// A site is shared by the runs that were submitted to it.
type site struct {
	config  workflow.Site
	context workflow.Context
	runs    []*Run
	used    usage
	queued  int

	batch *batch // nil for the local site

	// For the local site.
	attached  bool
	workerErr string
	blocked   candidate     // the first job in line, if it does not fit
	recent    time.Duration // a moving mean of how long jobs run
}

// usage is what a site's queued and running jobs hold.
type usage struct {
	jobs, cores, gpus int
	memory            workflow.Size
}

func (u *usage) add(r workflow.Resources, sign int) {
	u.jobs += sign
	u.cores += sign * r.Cores
	u.gpus += sign * r.GPUs
	u.memory += workflow.Size(sign) * r.Memory
}

// room is how many more jobs a limit allows.
func room(limit, used int) int {
	if limit == 0 {
		return math.MaxInt
	}
	return limit - used
}

func (s *site) room() int { return room(s.config.MaxJobs, s.used.jobs) }

func (r *Run) room() int { return room(r.w.MaxJobs, len(r.active)) }

// A candidate is a run's best ready job.
type candidate struct {
	run      *Run // nil if there is none
	job      workflow.JobIndex
	priority int64 // with ageing
}

// next returns the job that should start first among the eligible runs. A run
// gains a step of priority for each ageing period in which it started nothing,
// and runs of equal priority take turns.
func (s *site) next(eligible func(*Run) bool) candidate {
	var best candidate
	for _, r := range s.runs {
		if r.room() <= 0 || !eligible(r) {
			continue
		}
		j, ok := r.ready.best()
		if !ok {
			continue
		}
		priority := int64(r.ranks[j].Priority) + r.age()
		if best.run == nil || priority > best.priority || priority == best.priority && r.turn < best.run.turn {
			best = candidate{r, j, priority}
		}
	}
	return best
}

func (r *Run) age() int64 {
	return int64(r.core.now.Sub(r.waitingSince) / r.core.options.AgeingPeriod)
}

func (r *Run) served() {
	r.core.turns++
	r.turn, r.waitingSince = r.core.turns, r.core.now
}
