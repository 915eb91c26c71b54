package core

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"

	"sluice/internal/processing/admit"
	"sluice/internal/workflow"
)

const (
	// workerMemory is kept back for the worker in a pilot whose jobs state theirs.
	workerMemory = 64 * workflow.MiB
	// pilotMargin covers a pilot's start and end.
	pilotMargin  = time.Minute
	longestPilot = 24 * time.Hour
)

// A lane holds those of a run's ready jobs that go to one place: to a pool of
// workers, or direct to the batch system. So neither kind waits behind the other.
type lane struct {
	run  *Run
	jobs heap[workflow.JobIndex]

	// Unless it is the direct lane.
	key      workflow.PoolKey
	pool     *pool             // set by Add
	nodes    workflow.NodeKind // on which its pilots run, less workerMemory
	walltime time.Duration     // the most that a pilot may have
	work     float64           // predicted seconds of the jobs that were to take it when the run was loaded
}

func (r *Run) newLane() *lane {
	return &lane{run: r, jobs: heap[workflow.JobIndex]{before: r.outranks}}
}

// A command that names one of these has several tasks.
var launcher = regexp.MustCompile(`\b(srun|pbsdsh|pbs_tmrsh|mpirun|mpiexec|mpprun|ibrun|aprun|jsrun)\b`)

// A site option like these is meant for each job, and a pilot would get it only once.
var resourceOption = regexp.MustCompile(`^(mem|gres|gpus|time|cpus-per|ntasks|nodes|mincpus|tmp|licenses|l (select|nodes|procs|ncpus|ngpus|[pv]*mem|walltime|p?cput|file|software)$)`)

// makeLanes finds the pool, if any, that could take each template's jobs.
func (r *Run) makeLanes() {
	site := &r.spec.Site
	r.direct, r.pooled = r.newLane(), nil
	if site.Kind == workflow.Local {
		r.pooled = []*lane{r.newLane()}
		return
	}
	if r.spec.Pack == workflow.PackNever || slices.ContainsFunc(site.Options, func(o workflow.Option) bool { return resourceOption.MatchString(o.Name) }) {
		return
	}
	r.laneByTemplate = make([]*lane, len(r.w.Templates))
	byKey := map[workflow.PoolKey]*lane{}
	options := fmt.Sprint(site.Options, site.Pilots, slices.Sorted(slices.Values(r.spec.Context.Env.BatchVariables())))
	for i := range r.w.Templates {
		t := &r.w.Templates[i]
		if t.Resources.Nodes > 1 || slices.ContainsFunc(t.Options, func(o workflow.Option) bool { return o.System == site.Kind }) {
			continue
		}
		key := workflow.PoolKey{
			Site: site.Key, Queue: cmp.Or(t.Queue, site.Queue), Account: cmp.Or(t.Account, site.Account),
			Options: options, Memory: t.Resources.Memory > 0, GPUs: t.Resources.GPUs > 0,
		}
		if byKey[key] == nil {
			l := r.newLane()
			l.key = key
			l.nodes, l.walltime = admit.PilotNode(t, site)
			l.nodes.Memory = cmp.Or(l.nodes.Memory, workflow.MaxSize) - workerMemory
			l.walltime = min(cmp.Or(l.walltime, longestPilot), longestPilot)
			byKey[key], r.pooled = l, append(r.pooled, l)
		}
		r.laneByTemplate[i] = byKey[key]
	}
	r.launches = make([]bool, len(r.w.Commands))
	for i, command := range r.w.Commands {
		r.launches[i] = r.spec.Replay == nil && launcher.MatchString(command)
	}
}

// laneOf says where a job's next attempt should go. That changes as runtimes are learnt.
func (r *Run) laneOf(j workflow.JobIndex) *lane {
	if r.spec.Site.Kind == workflow.Local {
		return r.pooled[0]
	}
	if r.laneByTemplate == nil || r.record.Unpacked != "" {
		return r.direct
	}
	l, want, length := r.laneByTemplate[r.w.Jobs[j].Template], r.nextResources(j), r.lengthOf(j)
	short := length.longest > 0 && length.longest <= r.spec.Site.Pilots.Short
	switch {
	case l == nil, r.jobs[j].MayBeQueued, r.launches[r.w.Jobs[j].Command], r.spec.Pack == workflow.PackAuto && !short:
	case !l.nodes.Amount().Holds(want.Amount()), r.stay(j)+2*pilotMargin > l.walltime:
	case want.Walltime == 0 && r.w.TemplateOf(j).Retry.NotRestartable: // it could outlast its pilot
	case slices.ContainsFunc(r.tries(j), func(a workflow.Attempt) bool { return a.Outlasted }):
	default:
		return l
	}
	return r.direct
}

// room is how many of the lane's jobs the run's limit allows. One place is kept for
// a better job of another lane, which may be waiting for a pilot.
func (l *lane) room() int {
	r := l.run
	room := r.room()
	if r.record.MaxJobs == 0 || room <= 0 {
		return room
	}
	mine, ok := r.ready.best(l)
	for _, other := range append([]*lane{r.direct}, r.pooled...) {
		if theirs, some := r.ready.best(other); ok && some && r.outranks(theirs, mine) {
			return room - 1
		}
	}
	return room
}

// A candidate is a lane's best job.
type candidate struct {
	*lane    // nil if there is none
	job      workflow.JobIndex
	priority int64 // with ageing
}

// pick returns the job that should start first among the eligible runs. A run
// gains a step of priority for each ageing period in which it started nothing,
// and runs of equal priority take turns.
func pick(lanes []*lane, eligible func(*Run) bool) candidate {
	var best candidate
	for _, l := range lanes {
		r := l.run
		if l.jobs.len() == 0 || !eligible(r) || l.room() <= 0 {
			continue
		}
		j, ok := r.ready.best(l)
		if !ok {
			continue
		}
		priority := int64(r.ranks[j].Priority) + r.age()
		if best.lane == nil || priority > best.priority || priority == best.priority && r.turn < best.run.turn {
			best = candidate{l, j, priority}
		}
	}
	return best
}

func anyRun(*Run) bool { return true }

func (r *Run) age() int64 {
	return int64(r.core.now.Sub(r.waitingSince) / r.core.options.AgeingPeriod)
}

func (r *Run) served() {
	r.core.turns++
	r.turn, r.waitingSince = r.core.turns, r.core.now
}
