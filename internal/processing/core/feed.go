package core

import "sluice/internal/workflow"

// feedLength bounds how far a watcher may fall behind.
const feedLength = 1 << 16

// A Cursor is a place in a run's feed of changes.
type Cursor int64

// A feed lists the jobs that changed lately, in order.
type feed struct {
	dropped Cursor
	jobs    []workflow.JobIndex
}

func (h *feed) add(j workflow.JobIndex) {
	if len(h.jobs) == 2*feedLength {
		h.jobs = h.jobs[:copy(h.jobs, h.jobs[feedLength:])]
		h.dropped += feedLength
	}
	h.jobs = append(h.jobs, j)
}

// Cursor is the place after the latest change.
func (r *Run) Cursor() Cursor { return r.feed.dropped + Cursor(len(r.feed.jobs)) }

// Changed returns up to limit jobs that changed after from, and where to go on.
// It reports false if from is not in the feed.
func (r *Run) Changed(from Cursor, limit int) (jobs []workflow.JobIndex, next Cursor, ok bool) {
	if from < r.feed.dropped || from > r.Cursor() {
		return nil, r.Cursor(), false
	}
	seen := map[workflow.JobIndex]bool{}
	for next = from; next < r.Cursor() && len(jobs) < limit; next++ {
		if j := r.feed.jobs[next-r.feed.dropped]; !seen[j] {
			seen[j] = true
			jobs = append(jobs, j)
		}
	}
	return jobs, next, true
}
