package core

import (
	"cmp"
	"slices"
	"time"

	"sluice/internal/processing/place"
	"sluice/internal/workflow"
)

// backfillDepth is how many jobs that do not fit are looked past.
const backfillDepth = 128

// A pool is workers that can run the same jobs: the local one, or those of some pilots.
type pool struct {
	key     workflow.PoolKey
	site    *site
	lanes   []*lane
	workers []*worker
	blocked candidate     // the first job in line, if it does not fit
	recent  time.Duration // a moving mean of how long its jobs run

	pilots     []*pilot
	recruiting bool
	changed    bool // since its pilots were last reviewed
	reviewedAt workflow.Instant
	payer      *Run   // for idle cores: the last to have a use for them
	snag       string // why the last try to recruit failed
	duds       int    // pilots in a row that never got to work
	failure    string
	failedAt   workflow.Instant
}

func (p *pool) local() bool { return p.site.batch == nil }

func (p *pool) join(l *lane) {
	r := l.run
	p.lanes, p.changed = append(p.lanes, l), true
	if l.work > 0 && p.failure != "" && r.core.now.Sub(p.failedAt) < rememberFailure {
		r.unpack(p.failure)
	}
}

// A Start is an order to a worker.
type Start struct {
	Worker   workflow.WorkerID
	Task     workflow.Task
	Capacity workflow.Amount
}

// placeJobs starts ready jobs on the pool's workers.
func (c *Core) placeJobs(p *pool) {
	p.blocked = candidate{}
	if !slices.ContainsFunc(p.lanes, func(l *lane) bool { return l.jobs.len() > 0 }) {
		return
	}
	workers, nodes := p.nodes()
	pass, ahead := place.NewPass(c.now, nodes), lookout{pool: p}
	var passed []candidate
	var tooWide []*Run
	eligible := func(r *Run) bool { return !slices.Contains(tooWide, r) }
	for held := 0; len(workers) > 0 && len(passed) < backfillDepth && (!p.local() || p.site.room() > held); {
		next := pick(p.lanes, eligible)
		if next.lane == nil {
			break
		}
		r, job := next.run, next.run.placeJob(next.job)
		if r.exceedsOwnSize(job.Needs) {
			tooWide = append(tooWide, r)
			continue
		}
		i, ok := pass.Fit(job)
		if !ok && len(passed) == 0 {
			i, ok = ahead.worker(workers, next, job)
		}
		if ok {
			next.jobs.pop()
			pass.Start(i, job)
			r.startOn(workers[i], next.job)
			continue
		}
		if p.blocked.lane == nil {
			p.blocked = next
		}
		if pass.Full() {
			break
		}
		next.jobs.pop()
		if passed = append(passed, next); pass.Reserve(job) {
			// It keeps its place under every limit too, or others could take that for ever.
			held, r.reserved = 1, 1
			r.ready.occupy(next.job, +1)
			defer func() { r.reserved = 0; r.ready.occupy(next.job, -1) }()
		}
	}
	for _, skipped := range passed {
		skipped.jobs.push(skipped.job)
	}
}

// nodes returns the workers that take jobs, as they were before the pass.
func (p *pool) nodes() (workers []*worker, nodes []place.Node) {
	if p.local() {
		p.workers[0].capacity = workflow.Amount{}
		for _, l := range p.lanes {
			p.workers[0].capacity = p.workers[0].capacity.Max(l.run.machine())
		}
	}
	for _, w := range p.workers {
		if w.attached && !w.leaving {
			workers = append(workers, w)
			nodes = append(nodes, place.Node{Free: w.free(), Until: w.until, Running: w.holdings(w.starts)})
		}
	}
	return workers, nodes
}

// machine is the local site at the size that this run was given. The site is as
// large as any live run says.
func (r *Run) machine() workflow.Amount {
	machine := r.spec.Site.Offer.Queues[0].Nodes[0].Amount()
	machine.Cores = cmp.Or(r.record.Overrides.Cores, machine.Cores)
	return machine
}

func (r *Run) exceedsOwnSize(needs workflow.Amount) bool {
	return r.site.batch == nil && r.machine().Cores < r.core.local.capacity.Cores && r.cores+needs.Cores > r.machine().Cores
}

func (r *Run) startOn(w *worker, j workflow.JobIndex) {
	r.served()
	r.begin(j, nil, w.seat)
	w.pool.payer = r
	r.core.actions.Start = append(r.core.actions.Start, Start{w.id, r.task(j), w.capacity})
}
