package core

import (
	"fmt"
	"maps"
	"slices"

	"sluice/internal/workflow"
)

// WorkerAttached takes the local worker's account of every attempt whose end it
// has not been told to forget. Any other never reached it, and is sent again.
func (c *Core) WorkerAttached(reports []workflow.Report) {
	known := map[workflow.AttemptKey]bool{}
	for _, report := range reports {
		known[report.Key] = true
		c.Observe(report)
	}
	for _, r := range c.local.runs {
		for _, j := range slices.Sorted(maps.Keys(r.active)) {
			switch key := r.lastKey(j); {
			case known[key] && r.jobs[j].StopAs.Ended():
				c.actions.Kill = append(c.actions.Kill, key)
			case known[key]:
			case r.jobs[j].State == workflow.Running:
				r.finish(j, c.now, workflow.Outcome{Cause: workflow.Lost, Detail: "the worker has no record of it"})
			default:
				r.withdraw(j)
			}
		}
	}
	c.local.attached, c.local.workerErr = true, ""
}

// WorkerDetached says that the local worker is out of reach, and why if that is
// known. No job changes state.
func (c *Core) WorkerDetached(reason string) {
	c.local.attached, c.local.workerErr = false, reason
}

// startLocal starts jobs in strict order, so that small ones never starve a
// large one. Only a run that was given a larger site may pass.
func (c *Core) startLocal(s *site) {
	s.blocked = candidate{}
	blockedSize := 0
	for s.room() > 0 {
		next := s.next(func(r *Run) bool { return r.Machine().Cores > blockedSize })
		r := next.run
		if r == nil {
			return
		}
		if r.lacks(next.job) != enough && !s.mayGoAhead(next) {
			s.blocked, blockedSize = next, r.Machine().Cores
			continue
		}
		r.ready.take()
		r.served()
		r.begin(next.job, nil)
		c.actions.Start = append(c.actions.Start, r.task(next.job))
	}
}

// Machine is the local site at the size that this run was given.
func (r *Run) Machine() workflow.NodeKind { return r.spec.Site.Offer.Queues[0].Nodes[0] }

type shortage uint8

const (
	enough shortage = iota
	fewCores
	littleMemory
	fewGPUs
)

// lacks says what the local site is short of for a job's next attempt.
func (r *Run) lacks(j workflow.JobIndex) shortage {
	want, used, machine := r.nextResources(j), r.site.used, r.Machine()
	switch {
	case used.cores+want.Cores > machine.Cores:
		return fewCores
	case want.Memory > 0 && used.memory+want.Memory > machine.Memory:
		return littleMemory
	case want.GPUs > 0 && used.gpus+want.GPUs > machine.GPUs:
		return fewGPUs
	}
	return enough
}

func (r *Run) whyNotStartedLocally(j workflow.JobIndex) string {
	want, used, machine := r.nextResources(j), r.site.used, r.Machine()
	switch r.lacks(j) {
	case fewCores:
		return fmt.Sprintf("waits for cores on site local: it needs %d, and %d of %d are in use", want.Cores, used.cores, machine.Cores)
	case littleMemory:
		return fmt.Sprintf("waits for memory on site local: it needs %s, and %s of %s are taken", want.Memory, used.memory, machine.Memory)
	case fewGPUs:
		return fmt.Sprintf("waits for GPUs on site local: it needs %d, and %d of %d are in use", want.GPUs, used.gpus, machine.GPUs)
	case enough:
	}
	if first := r.site.blocked; first.run != nil {
		return fmt.Sprintf("waits behind job %s of run %s, which comes first and does not fit yet",
			first.run.w.Jobs[first.job].ID, first.run.record.ID)
	}
	return "is about to start"
}
