package core

import "sluice/internal/workflow"

// historyLength bounds how far a watcher may fall behind.
const historyLength = 1 << 16

// A Cursor is a place in a run's history of changes.
type Cursor int64

// history lists the jobs that changed lately, in order.
type history struct {
	dropped Cursor
	jobs    []workflow.JobIndex
}

func (h *history) add(j workflow.JobIndex) {
	if len(h.jobs) == 2*historyLength {
		h.jobs = h.jobs[:copy(h.jobs, h.jobs[historyLength:])]
		h.dropped += historyLength
	}
	h.jobs = append(h.jobs, j)
}

// Cursor is the place after the latest change.
func (r *Run) Cursor() Cursor { return r.history.dropped + Cursor(len(r.history.jobs)) }

// Changed returns up to limit jobs that changed after from, and where to go on.
// It reports false if from is not in the history.
func (r *Run) Changed(from Cursor, limit int) (jobs []workflow.JobIndex, next Cursor, ok bool) {
	if from < r.history.dropped || from > r.Cursor() {
		return nil, r.Cursor(), false
	}
	seen := map[workflow.JobIndex]bool{}
	for next = from; next < r.Cursor() && len(jobs) < limit; next++ {
		if j := r.history.jobs[next-r.history.dropped]; !seen[j] {
			seen[j] = true
			jobs = append(jobs, j)
		}
	}
	return jobs, next, true
}
