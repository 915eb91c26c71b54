package core

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"sluice/internal/workflow"
)

const (
	// horizon is how soon a job must be ready for a pilot to be got or kept for it.
	horizon = 5 * time.Second
	// foresightJobs bounds the cost of looking ahead; it is more than pilots can hold.
	foresightJobs = 4096
	instant       = 50 * time.Millisecond
)

// A demand is what a pool's jobs could use within the horizon, with no lack of room.
type demand struct {
	peak workflow.Amount
	lane *lane // one that has jobs to start; nil if none has

	// Of the jobs that have yet to start.
	biggest   workflow.Amount
	narrowest int
	densest   workflow.Size // memory for each core
	stay      time.Duration
	unbounded bool // one's length is unknown
}

func (p *pool) demand() (d demand) {
	for _, l := range p.lanes {
		if l.run.record.State == workflow.RunRunning {
			l.run.ready.best(l) // so that jobs which no longer belong here move on
			(&foresight{lane: l, demand: &d}).play()
		}
	}
	return d
}

// A foresight plays a run forward, from its active and ready jobs.
type foresight struct {
	*lane
	demand *demand

	ends      heap[ending]
	seen      map[workflow.JobIndex]bool
	met       map[workflow.Node]int32
	inGroup   map[workflow.GroupIndex]int
	jobs      int
	use, peak workflow.Amount
}

type ending struct {
	at     time.Duration
	job    workflow.JobIndex
	inLane bool
}

func (f *foresight) play() {
	r := f.run
	f.ends.before = func(a, b ending) bool { return a.at < b.at }
	f.seen, f.met, f.inGroup = map[workflow.JobIndex]bool{}, map[workflow.Node]int32{}, map[workflow.GroupIndex]int{}
	// A pilot for a place that is kept for another lane's job could take the site's last place from that job.
	if r.site.room() <= 1 {
		f.jobs = r.room() - f.room()
	}
	for _, j := range slices.Sorted(maps.Keys(r.active)) {
		w := r.core.workerOf(r.jobs[j].Last())
		f.begin(ending{r.timeToEnd(j), j, w != nil && w.pool == f.pool})
	}
	for _, l := range append([]*lane{f.lane}, r.pooled...) {
		for _, j := range l.jobs.items[:min(l.jobs.len(), foresightJobs)] {
			if r.jobs[j].State == workflow.Ready {
				f.offer(j, 0)
			}
		}
	}
	for f.ends.len() > 0 && f.ends.top().at <= horizon {
		now := f.ends.top().at
		var freed []workflow.JobIndex
		for f.ends.len() > 0 && f.ends.top().at == now {
			e := f.ends.pop()
			f.count(e, -1)
			freed = f.satisfy(workflow.JobNode(e.job), freed)
		}
		for _, j := range freed {
			f.offer(j, now)
		}
	}
	f.demand.peak = f.demand.peak.Plus(1, f.peak)
}

// offer starts a job if it is to be packed and no limit is in the way.
func (f *foresight) offer(j workflow.JobIndex, at time.Duration) {
	r := f.run
	if f.seen[j] || r.paused(j) || len(f.seen) >= foresightJobs+len(r.active) || room(r.record.MaxJobs, f.jobs) <= 0 {
		return
	}
	for g := range r.groupsOf(j) {
		if room(r.groupLimits[g], f.inGroup[g]) <= 0 {
			return
		}
	}
	l := r.laneOf(j)
	// What follows a job that waits for another pilot must not take that pilot's place.
	if l == r.direct || l != f.lane && !slices.ContainsFunc(l.pool.workers, func(w *worker) bool { return w.attached && !w.leaving }) {
		return
	}
	f.begin(ending{at + r.guess(j), j, l == f.lane})
	if d, job := f.demand, r.placeJob(j); l == f.lane {
		d.lane, d.biggest, d.narrowest = l, d.biggest.Max(job.Needs), min(cmp.Or(d.narrowest, job.Needs.Cores), job.Needs.Cores)
		d.densest = max(d.densest, job.Needs.Memory/workflow.Size(job.Needs.Cores))
		d.stay, d.unbounded = max(d.stay, job.Stay), d.unbounded || job.Expected == 0
	}
}

func (f *foresight) begin(e ending) {
	f.seen[e.job] = true
	f.ends.push(e)
	f.count(e, +1)
}

func (f *foresight) count(e ending, sign int) {
	f.jobs += sign
	for g := range f.run.groupsOf(e.job) {
		f.inGroup[g] += sign
	}
	if e.inLane {
		f.use = f.use.Plus(sign, f.run.needs(e.job))
		f.peak = f.peak.Max(f.use)
	}
}

func (f *foresight) satisfy(n workflow.Node, freed []workflow.JobIndex) []workflow.JobIndex {
	r := f.run
	dependants := r.graph.Dependants(n)
	for _, d := range dependants[:min(len(dependants), foresightJobs)] {
		switch f.met[d]++; {
		case f.met[d] != r.unmet[r.graph.Slot(d)]:
		case d.IsJoin() || waived(&r.jobs[d.Job()]):
			freed = f.satisfy(d, freed)
		case r.jobs[d.Job()].State == workflow.Waiting && !r.gated(d.Job()):
			freed = append(freed, d.Job())
		}
	}
	return freed
}

// guess is a job's likely length. A walltime is only a bound, and often far off.
func (r *Run) guess(j workflow.JobIndex) time.Duration {
	if length := r.lengthOf(j); !length.onlyLimit {
		return length.usual
	}
	return max(instant, r.allRuntimes.Total/time.Duration(max(1, r.allRuntimes.Count)))
}

// timeToEnd expects a job that is late to be as late again.
func (r *Run) timeToEnd(j workflow.JobIndex) time.Duration {
	a := r.jobs[j].Last()
	if a.Handle != nil && a.StartedAt == 0 || r.paused(j) {
		return workflow.MaxDuration // it is in the batch system's queue, or frozen
	}
	expected := r.guess(j)
	if a.Handle != nil { // it is direct because it is long, or nobody knows
		expected = cmp.Or(r.lengthOf(j).usual, workflow.MaxDuration)
	}
	return max(instant, (expected - r.core.now.Sub(cmp.Or(a.StartedAt, a.QueuedAt))).Abs())
}
