package engine

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"sluice/internal/processing/core"
	"sluice/internal/workflow"
)

// scanPerPage bounds how many jobs the loop looks at for one page.
const scanPerPage = 100_000

// Run describes a run, named by id or name.
func (e *Engine) Run(ctx context.Context, ref string) (core.Summary, error) {
	return ask(ctx, e, func() (core.Summary, error) {
		id, err := e.resolve(ref)
		if err != nil {
			return core.Summary{}, err
		}
		return e.summary(id), nil
	})
}

// A Page is part of a list. Next is where the following one starts, or 0.
type Page[T any] struct {
	Items []T
	Next  int
}

// Runs lists runs, newest first. The first page starts at 0, and the others before a time
// of submission, which runs that come and go do not shift.
func (e *Engine) Runs(ctx context.Context, start, size int) (Page[core.Summary], error) {
	return ask(ctx, e, func() (page Page[core.Summary], _ error) {
		records := e.runs.records
		if start > 0 {
			records = records[:sort.Search(len(records), func(i int) bool { return int(records[i].SubmittedAt) >= start })]
		}
		for i, record := range slices.Backward(records) {
			if len(page.Items) >= size && record.SubmittedAt != records[i+1].SubmittedAt {
				page.Next = int(records[i+1].SubmittedAt)
				break
			}
			page.Items = append(page.Items, e.summary(record.ID))
		}
		return page, nil
	})
}

// Unfinished lists the runs that have not ended, newest first.
func (e *Engine) Unfinished(ctx context.Context, start, size int) (Page[core.Summary], error) {
	return ask(ctx, e, func() (page Page[core.Summary], _ error) {
		runs := e.core.Unfinished()
		slices.SortFunc(runs, func(a, b *core.Run) int {
			return cmp.Or(cmp.Compare(b.Record().SubmittedAt, a.Record().SubmittedAt), cmp.Compare(a.Record().ID, b.Record().ID))
		})
		if runs = runs[min(start, len(runs)):]; len(runs) > size {
			runs, page.Next = runs[:size], start+size
		}
		for _, run := range runs {
			page.Items = append(page.Items, run.Summary())
		}
		return page, nil
	})
}

// LiveRuns counts the runs that need an engine. One with hooks to fire counts as unsettled.
func (e *Engine) LiveRuns(ctx context.Context) (running, unsettled int, err error) {
	counts, err := ask(ctx, e, func() ([2]int, error) {
		running, unsettled := e.core.Counts()
		return [2]int{running, unsettled + len(e.hooks.busy())}, nil
	})
	return counts[0], counts[1], err
}

// A JobFilter selects jobs. An empty list selects all.
type JobFilter struct {
	Patterns []string
	States   []workflow.JobState
}

// Jobs lists a run's jobs in document order. A page may be short.
func (e *Engine) Jobs(ctx context.Context, ref string, filter JobFilter, start, size int) (Page[core.JobView], error) {
	run, err := e.open(ctx, ref)
	if err == nil && start == 0 {
		err = checkPatterns(run.spec.Workflow, filter.Patterns)
	}
	if err != nil {
		return Page[core.JobView]{}, err
	}
	most := scanPerPage
	if len(filter.States) == 0 {
		most = size
	}
	candidates := matching(run.spec.Workflow, filter.Patterns, start, most+1)
	return ask(ctx, e, func() (page Page[core.JobView], _ error) {
		for i, j := range candidates {
			if len(page.Items) == size || i == most {
				page.Next = int(j)
				break
			}
			if len(filter.States) == 0 || slices.Contains(filter.States, run.State(j)) {
				page.Items = append(page.Items, run.Job(j))
			}
		}
		return page, nil
	})
}

// A JobDetail is a job with what its workflow says of it.
type JobDetail struct {
	core.JobView
	Command        string
	DirectPriority int32
}

// Job describes one job.
func (e *Engine) Job(ctx context.Context, ref, id string) (JobDetail, error) {
	run, j, err := e.openJob(ctx, ref, id)
	if err != nil {
		return JobDetail{}, err
	}
	return ask(ctx, e, func() (JobDetail, error) {
		return JobDetail{run.Job(j), run.Spec().Workflow.CommandOf(j), run.DirectPriority(j)}, nil
	})
}

// An Explanation is why a run's jobs are as they are.
type Explanation struct {
	Run       core.Summary
	Reasons   []core.Reason
	Condition []core.Part // of one job
	ForHang   bool
}

// Why explains a job or, if none is named, a run.
func (e *Engine) Why(ctx context.Context, ref, job string) (Explanation, error) {
	if job != "" {
		run, j, err := e.openJob(ctx, ref, job)
		if err != nil {
			return Explanation{}, err
		}
		return ask(ctx, e, func() (Explanation, error) {
			parts, forHang := run.Condition(j)
			return Explanation{run.Summary(), []core.Reason{run.Reason(j)}, parts, forHang}, nil
		})
	}
	run, err := e.open(ctx, ref)
	if err != nil {
		return Explanation{}, err
	}
	return ask(ctx, e, func() (Explanation, error) { return Explanation{Run: run.Summary(), Reasons: run.Reasons()}, nil })
}
