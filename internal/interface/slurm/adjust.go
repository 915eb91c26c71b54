package slurm

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"sluice/internal/workflow"
)

// nicePerLevel outweighs the few points by which a user's jobs otherwise differ.
const nicePerLevel = 1000

// Stop cancels jobs. Those that are already over do not make it fail.
func (c Cluster) Stop(ctx context.Context, jobs []workflow.Handle) error {
	return c.each(ctx, jobs, func(c Cluster, jobs []workflow.Handle) error { return c.scancel(ctx, jobs) })
}

// Adjust makes one change to many jobs. Only Recall deletes any.
func (c Cluster) Adjust(ctx context.Context, a workflow.Adjustment) (recalled []workflow.Handle, err error) {
	err = c.each(ctx, a.Jobs, func(c Cluster, jobs []workflow.Handle) error {
		switch a.Change {
		case workflow.Hold:
			return c.scontrol(ctx, jobs, "uhold") // an operator's plain hold would be an administrator's
		case workflow.Release:
			return c.scontrol(ctx, jobs, "release")
		case workflow.Freeze:
			return c.signal(ctx, jobs, "STOP")
		case workflow.Thaw:
			return c.signal(ctx, jobs, "CONT")
		case workflow.Reorder:
			return c.reorder(ctx, jobs, a.Level)
		case workflow.Redirect:
			return c.scontrol(ctx, jobs, "update", "partition="+a.Queue)
		case workflow.Recall:
			deleted, err := c.recall(ctx, jobs)
			recalled = append(recalled, deleted...)
			return err
		}
		return fmt.Errorf("unknown change %d", a.Change)
	})
	return recalled, err
}

// reorder leaves out held jobs: under priority/basic, a new nice value starts them.
func (c Cluster) reorder(ctx context.Context, jobs []workflow.Handle, level int) error {
	free, err := c.pending(ctx, jobs, func(p pendingJob) bool { return !p.held })
	if err != nil {
		return err
	}
	return c.scontrol(ctx, free, "update", fmt.Sprint("nice=", level*nicePerLevel))
}

// recall deletes the jobs that are still held, and so have not started.
func (c Cluster) recall(ctx context.Context, jobs []workflow.Handle) ([]workflow.Handle, error) {
	held, err := c.pending(ctx, jobs, func(p pendingJob) bool { return p.held })
	if err == nil {
		err = c.scancel(ctx, held)
	}
	if err != nil {
		return nil, err
	}
	if len(held) < len(jobs) {
		err = errors.New("some of the jobs are no longer held")
	}
	return held, err
}

// signal takes two commands, because --full reaches only the script's process
// group, and its absence only the steps. The script comes first, so that it starts
// no step meanwhile.
func (c Cluster) signal(ctx context.Context, jobs []workflow.Handle, name string) error {
	if err := c.splitArrays(ctx, jobs); err != nil {
		return err
	}
	// For a job in any other state, scancel would keep trying for 95 seconds.
	steps := []string{"--state=RUNNING", "--signal=" + name}
	return errors.Join(c.scancel(ctx, jobs, append(steps, "--full")...), c.scancel(ctx, jobs, steps...))
}

// splitArrays gives each waiting element of these jobs' arrays a record of its own.
// While any share one, Slurm answers a signal to a running element with "try again
// later", and scancel spends 95 seconds on each ten.
func (c Cluster) splitArrays(ctx context.Context, jobs []workflow.Handle) error {
	var arrays []workflow.Handle
	for _, h := range jobs {
		if h.Array {
			arrays = append(arrays, h.Whole())
		}
	}
	// To update all that share a record splits nothing, so one is left out.
	spared := map[string]bool{}
	shared, err := c.pending(ctx, slices.Compact(arrays), func(p pendingJob) bool {
		split := p.inArraysRecord && spared[p.handle.BatchID]
		spared[p.handle.BatchID] = spared[p.handle.BatchID] || p.inArraysRecord
		return split
	})
	if err != nil {
		return err
	}
	return c.scontrol(ctx, shared, "update", "requeue=0") // as they were submitted
}
