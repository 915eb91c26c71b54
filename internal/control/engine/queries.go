package engine

import (
	"context"
	"fmt"
	"slices"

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

// Runs lists runs, newest first. The first page starts at 0.
func (e *Engine) Runs(ctx context.Context, start, size int) (Page[core.Summary], error) {
	return ask(ctx, e, func() (page Page[core.Summary], _ error) {
		records := e.runs.records
		if start > 0 {
			records = records[:min(start, len(records))]
		}
		page.Next = max(0, len(records)-size)
		for _, record := range slices.Backward(records[page.Next:]) {
			page.Items = append(page.Items, e.summary(record.ID))
		}
		return page, nil
	})
}

// LiveRuns counts the runs that need an engine.
func (e *Engine) LiveRuns(ctx context.Context) (running, unsettled int, err error) {
	counts, err := ask(ctx, e, func() ([2]int, error) {
		running, unsettled := e.core.Counts()
		return [2]int{running, unsettled}, nil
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
		err = checkPatterns(run.Spec().Workflow, filter.Patterns)
	}
	if err != nil {
		return Page[core.JobView]{}, err
	}
	most := scanPerPage
	if len(filter.States) == 0 {
		most = size
	}
	candidates := matching(run.Spec().Workflow, filter.Patterns, start, most+1)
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

func checkPatterns(w *workflow.Workflow, patterns []string) error {
	for _, pattern := range patterns {
		if len(matching(w, []string{pattern}, 0, 1)) == 0 {
			return notFound("no job matches %q", pattern)
		}
	}
	return nil
}

func matching(w *workflow.Workflow, patterns []string, start, limit int) (jobs []workflow.JobIndex) {
	for j := start; j < len(w.Jobs) && len(jobs) < limit; j++ {
		if len(patterns) == 0 || slices.ContainsFunc(patterns, func(p string) bool { return workflow.Match(p, w.Jobs[j].ID) }) {
			jobs = append(jobs, workflow.JobIndex(j))
		}
	}
	return jobs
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
	w := run.Spec().Workflow
	return ask(ctx, e, func() (JobDetail, error) {
		return JobDetail{run.Job(j), w.CommandOf(j), w.Priority + w.TemplateOf(j).Priority}, nil
	})
}

// An Explanation is why a run's jobs are as they are.
type Explanation struct {
	Run     core.Summary
	Reasons []core.Reason
}

// Why explains a job or, if none is named, a run.
func (e *Engine) Why(ctx context.Context, ref, job string) (Explanation, error) {
	if job != "" {
		run, j, err := e.openJob(ctx, ref, job)
		if err != nil {
			return Explanation{}, err
		}
		return ask(ctx, e, func() (Explanation, error) { return Explanation{run.Summary(), []core.Reason{run.Reason(j)}}, nil })
	}
	run, err := e.open(ctx, ref)
	if err != nil {
		return Explanation{}, err
	}
	return ask(ctx, e, func() (Explanation, error) { return Explanation{run.Summary(), run.Reasons()}, nil })
}

// A Cancellation is what Cancel did.
type Cancellation struct {
	Run  core.Summary
	Jobs int
}

// Cancel stops the jobs that match, or the whole run if there are no patterns.
// On a full disk it still stops them, since they may be what is filling it.
func (e *Engine) Cancel(ctx context.Context, ref string, patterns []string) (Cancellation, error) {
	run, err := e.open(ctx, ref)
	if err != nil {
		return Cancellation{}, err
	}
	var jobs []workflow.JobIndex
	if w := run.Spec().Workflow; len(patterns) > 0 {
		if err := checkPatterns(w, patterns); err != nil {
			return Cancellation{}, err
		}
		jobs = matching(w, patterns, 0, len(w.Jobs))
	}
	return ask(ctx, e, func() (Cancellation, error) {
		n := e.core.Cancel(run.Record().ID, jobs)
		if e.flush(); e.saving.err != nil {
			return Cancellation{}, fmt.Errorf("%w (%w): the jobs are being stopped, but cancel again if the engine restarts before it can", ErrCannotSave, e.saving.err)
		}
		return Cancellation{run.Summary(), n}, nil
	})
}
