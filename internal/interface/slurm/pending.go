package slurm

import (
	"context"
	"regexp"
	"slices"

	"sluice/internal/workflow"
)

// A pendingJob is a job or array element that has not started.
type pendingJob struct {
	handle         workflow.Handle
	held           bool
	inArraysRecord bool // it has no job id of its own yet
}

var pendingLine = regexp.MustCompile(`(?m)^(\d+)(?:_(\d+))?\|(\d+)\|PENDING\|(\d+)\s*$`)

// pending returns, in order, those of the jobs and of their elements that have not
// started and that keep picks.
func (c Cluster) pending(ctx context.Context, jobs []workflow.Handle, keep func(pendingJob) bool) ([]workflow.Handle, error) {
	if len(jobs) == 0 {
		return nil, nil
	}
	out, err := c.squeue(ctx, "PriorityLong:0")
	wholes, asked := map[string]workflow.Handle{}, map[workflow.Handle]bool{}
	for _, h := range jobs {
		wholes[h.BatchID], asked[h] = h.Whole(), true
	}
	var kept []workflow.Handle
	for _, m := range pendingLine.FindAllStringSubmatch(out, -1) {
		h := wholes[m[1]]
		h.Array, h.Element = m[2] != "", number(m[2])
		if (asked[h] || asked[h.Whole()]) && keep(pendingJob{h, m[4] == "0", h.Array && m[3] == m[1]}) {
			kept = append(kept, h)
		}
	}
	slices.SortFunc(kept, workflow.Handle.Compare)
	return kept, err
}
