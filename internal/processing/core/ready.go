package core

import "sluice/internal/workflow"

// A readyQueue yields a run's ready jobs by indirect priority, lane by lane, passing
// over those whose group is full. Such a job is parked with that group. While a group
// has room and parked jobs, the best of them is back in its lane, so no event looks at
// more than a few jobs.
type readyQueue struct {
	run    *Run
	active []int // by group
	parked map[workflow.GroupIndex]*heap[workflow.JobIndex]
}

func newReadyQueue(r *Run) readyQueue {
	return readyQueue{run: r, active: make([]int, len(r.w.Groups)), parked: map[workflow.GroupIndex]*heap[workflow.JobIndex]{}}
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

func (q *readyQueue) push(j workflow.JobIndex) {
	if q.run.marks[j].Restraint != workflow.Unpaused {
		return
	}
	l := q.run.laneOf(j)
	if l.jobs.push(j); l.pool != nil {
		l.pool.changed = true
	}
}

// refill starts afresh, after a change of ranks, limits or pauses.
func (q *readyQueue) refill() {
	clear(q.parked)
	for _, l := range append([]*lane{q.run.direct}, q.run.pooled...) {
		l.jobs.items = l.jobs.items[:0]
	}
	for j, job := range q.run.eachJob {
		if job.State == workflow.Ready {
			q.push(j)
		}
	}
}

// best returns the job of a lane that should start next, and leaves it on top.
func (q *readyQueue) best(l *lane) (workflow.JobIndex, bool) {
	for l.jobs.len() > 0 {
		j := l.jobs.top()
		if q.run.jobs[j].State != workflow.Ready {
			l.jobs.pop()
		} else if g := q.fullGroup(j); g != workflow.NoGroup {
			if q.parked[g] == nil {
				q.parked[g] = &heap[workflow.JobIndex]{before: l.jobs.before}
			}
			q.parked[g].push(l.jobs.pop())
		} else if q.run.laneOf(j) != l {
			q.push(l.jobs.pop())
			continue
		} else {
			return j, true
		}
		q.unpark(j)
	}
	return 0, false
}

func (q *readyQueue) occupy(j workflow.JobIndex, sign int) {
	for g := range q.run.groupsOf(j) {
		q.active[g] += sign
	}
	q.unpark(j)
}

func (q *readyQueue) unpark(j workflow.JobIndex) {
	for g := range q.run.groupsOf(j) {
		if parked := q.parked[g]; parked != nil && parked.len() > 0 && !q.full(g) {
			q.push(parked.pop())
		}
	}
}

func (q *readyQueue) full(g workflow.GroupIndex) bool {
	limit := q.run.groupLimits[g]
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
