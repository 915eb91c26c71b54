package core

import "sluice/internal/workflow"

// A readyQueue yields a run's ready jobs by indirect priority, passing over those
// whose group is full. Such a job is parked with that group. While a group has
// room and parked jobs, the best of them is back in the main heap, so no event
// looks at more than a few jobs.
type readyQueue struct {
	run    *Run
	main   heap[workflow.JobIndex]
	active []int // by group
	parked map[workflow.GroupIndex]*heap[workflow.JobIndex]
}

func newReadyQueue(r *Run) readyQueue {
	return readyQueue{
		run:    r,
		main:   heap[workflow.JobIndex]{before: r.outranks},
		active: make([]int, len(r.w.Groups)),
		parked: map[workflow.GroupIndex]*heap[workflow.JobIndex]{},
	}
}

func (r *Run) outranks(a, b workflow.JobIndex) bool {
	x, y := r.ranks[a], r.ranks[b]
	switch {
	case x.Priority != y.Priority:
		return x.Priority > y.Priority
	case x.Path != y.Path:
		return x.Path > y.Path
	}
	return a < b
}

func (q *readyQueue) push(j workflow.JobIndex) { q.main.push(j) }

// best returns the job that should start next. It stays in the queue until it
// is no longer ready, or is taken.
func (q *readyQueue) best() (workflow.JobIndex, bool) {
	for q.main.len() > 0 {
		j := q.main.top()
		if q.run.jobs[j].State != workflow.Ready {
			q.main.pop()
		} else if g := q.fullGroup(j); g != workflow.NoGroup {
			if q.parked[g] == nil {
				q.parked[g] = &heap[workflow.JobIndex]{before: q.main.before}
			}
			q.parked[g].push(q.main.pop())
		} else {
			return j, true
		}
		q.unpark(j)
	}
	return 0, false
}

// take removes the job that best returned.
func (q *readyQueue) take() { q.main.pop() }

func (q *readyQueue) occupy(j workflow.JobIndex, sign int) {
	for g := range q.run.groupsOf(j) {
		q.active[g] += sign
	}
	q.unpark(j)
}

func (q *readyQueue) unpark(j workflow.JobIndex) {
	for g := range q.run.groupsOf(j) {
		if parked := q.parked[g]; parked != nil && parked.len() > 0 && !q.full(g) {
			q.main.push(parked.pop())
		}
	}
}

func (q *readyQueue) full(g workflow.GroupIndex) bool {
	limit := q.run.w.Groups[g].MaxJobs
	return limit > 0 && q.active[g] >= limit
}

// fullGroup returns the outermost full group round a job, or NoGroup.
func (q *readyQueue) fullGroup(j workflow.JobIndex) workflow.GroupIndex {
	outermost := workflow.NoGroup
	for g := range q.run.groupsOf(j) {
		if q.full(g) {
			outermost = g
		}
	}
	return outermost
}

// groupsOf yields a job's groups from the inside out.
func (r *Run) groupsOf(j workflow.JobIndex) func(yield func(workflow.GroupIndex) bool) {
	return func(yield func(workflow.GroupIndex) bool) {
		for g := r.w.Jobs[j].Group; g != workflow.NoGroup && yield(g); {
			g = r.w.Groups[g].Parent
		}
	}
}

// holdsBack reports whether other jobs wait for a place in one of a job's groups.
func (q *readyQueue) holdsBack(j workflow.JobIndex) bool {
	for g := range q.run.groupsOf(j) {
		if parked := q.parked[g]; parked != nil && parked.len() > 0 {
			return true
		}
	}
	return false
}
