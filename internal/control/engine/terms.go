package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"sluice/internal/workflow"
)

// ErrNotAllowed marks a request that the host's administrator does not allow at present.
var ErrNotAllowed = errors.New("no run is taken")

// SetTerms puts an administrator's terms in force.
func (e *Engine) SetTerms(terms workflow.Terms) { e.post(func() { e.core.SetTerms(terms) }) }

func (e *Engine) terms(ctx context.Context) (workflow.Terms, error) {
	return ask(ctx, e, func() (workflow.Terms, error) { return e.core.Terms(), nil })
}

// reserve takes a place for a run that is about to be added or revived, if the terms allow it. It runs in the loop.
func (e *Engine) reserve() (release func(), err error) {
	terms := e.core.Terms()
	if reason := cmp.Or(terms.Barred, terms.Drained); reason != "" {
		return nil, fmt.Errorf("%w: %s", ErrNotAllowed, reason)
	}
	if running, _ := e.core.Counts(); terms.MaxRuns > 0 && running+e.reserved >= terms.MaxRuns {
		return nil, fmt.Errorf("%w: the administrator's limit on unfinished runs is %d; wait for one to end, or cancel one", ErrNotAllowed, terms.MaxRuns)
	}
	e.reserved++
	return func() { e.post(func() { e.reserved-- }) }, nil
}

func (e *Engine) checkSize(ctx context.Context, w *workflow.Workflow) error {
	terms, err := e.terms(ctx)
	if most := terms.MaxWorkflowJobs; most > 0 && len(w.Jobs) > most {
		return refuse(fmt.Sprintf("the workflow has %d jobs, and the administrator's limit is %d", len(w.Jobs), most), "split it")
	}
	return err
}
