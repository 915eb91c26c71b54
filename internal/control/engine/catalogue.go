package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"sluice/internal/processing/core"
	"sluice/internal/workflow"
)

// keepSettled is how long a settled run stays in memory after it was last read.
const keepSettled = 30 * time.Second

// A catalogue knows every run. Only the core has the latest on an unsettled one.
type catalogue struct {
	records   []workflow.Run // oldest first
	byID      map[workflow.RunID]int
	byRequest map[string]workflow.RunID
	settled   map[workflow.RunID]*cached
}

type cached struct {
	run    *core.Run
	expiry *time.Timer
}

func newCatalogue() catalogue {
	return catalogue{byID: map[workflow.RunID]int{}, byRequest: map[string]workflow.RunID{}, settled: map[workflow.RunID]*cached{}}
}

func (c *catalogue) add(records ...workflow.Run) {
	from := len(c.records)
	c.records = append(c.records, records...)
	byAge := func(a, b workflow.Run) int { return cmp.Compare(a.SubmittedAt, b.SubmittedAt) }
	if !slices.IsSortedFunc(c.records[max(0, from-1):], byAge) {
		slices.SortStableFunc(c.records, byAge)
		from = 0
	}
	c.index(from)
}

func (c *catalogue) index(from int) {
	for i := from; i < len(c.records); i++ {
		c.byID[c.records[i].ID], c.byRequest[c.records[i].RequestID] = i, c.records[i].ID
	}
}

func (e *Engine) drop(records []workflow.Run) {
	c := &e.runs
	for i := range records {
		e.uncache(records[i].ID)
		delete(c.byID, records[i].ID)
		delete(c.byRequest, records[i].RequestID)
	}
	c.records = slices.DeleteFunc(c.records, func(record workflow.Run) bool { _, kept := c.byID[record.ID]; return !kept })
	c.index(0)
}

func (e *Engine) retire(run *core.Run) {
	record := run.Record()
	if record.Pilots {
		go e.discardPilots(record)
		return
	}
	e.runs.records[e.runs.byID[record.ID]] = record
	e.cache(run)
	e.spools.Settle(record)
	for _, l := range e.links {
		l.Forget(record.ID)
	}
}

func (e *Engine) cache(run *core.Run) {
	id := run.Record().ID
	e.runs.settled[id] = &cached{run, time.AfterFunc(keepSettled, func() { e.post(func() { e.uncache(id) }) })}
}

func (e *Engine) uncache(id workflow.RunID) {
	if c := e.runs.settled[id]; c != nil {
		c.expiry.Stop()
		delete(e.runs.settled, id)
	}
}

// inMemory returns a run unless it has to be loaded.
func (e *Engine) inMemory(id workflow.RunID) *core.Run {
	if c := e.runs.settled[id]; c != nil {
		c.expiry.Reset(keepSettled)
		return c.run
	}
	return e.core.Run(id)
}

func (e *Engine) summary(id workflow.RunID) core.Summary {
	if run := e.core.Run(id); run != nil {
		return run.Summary()
	}
	return core.Summary{Run: e.runs.records[e.runs.byID[id]]}
}

// resolve takes an id, or a name for the live run of that name, else the newest.
func (e *Engine) resolve(ref string) (workflow.RunID, error) {
	if _, ok := e.runs.byID[workflow.RunID(ref)]; ok {
		return workflow.RunID(ref), nil
	}
	var newest workflow.RunID
	var live []string
	for i := range e.runs.records {
		if record := &e.runs.records[i]; record.Name == ref {
			newest = record.ID
			if run := e.core.Run(record.ID); run != nil && run.Record().State == workflow.RunRunning {
				live = append(live, string(record.ID))
			}
		}
	}
	switch {
	case len(live) > 1:
		return "", refuse(fmt.Sprintf("%d live runs are named %q", len(live), ref), "name one by its id: "+strings.Join(live, ", "))
	case len(live) == 1:
		return workflow.RunID(live[0]), nil
	case newest == "":
		return "", notFound("no run has the id or name %q%s", ref, suggestion(ref, e.runs.records, func(r *workflow.Run) string { return r.Name }))
	}
	return newest, nil
}

// An opened is a run with what may be read of it outside the loop.
type opened struct {
	*core.Run // nil unless in memory
	record    workflow.Run
	spec      *workflow.Spec
}

func (e *Engine) look(id workflow.RunID) opened {
	if run := e.inMemory(id); run != nil {
		return opened{run, run.Record(), run.Spec()}
	}
	return opened{record: e.runs.records[e.runs.byID[id]]}
}

func (e *Engine) find(ctx context.Context, ref string) (opened, error) {
	return ask(ctx, e, func() (opened, error) {
		id, err := e.resolve(ref)
		if err != nil {
			return opened{}, err
		}
		return e.look(id), nil
	})
}

// open returns a run, loading it if need be.
func (e *Engine) open(ctx context.Context, ref string) (opened, error) {
	found, err := e.find(ctx, ref)
	if err != nil || found.Run != nil {
		return found, err
	}
	id := found.record.ID
	run, err := e.load(id)
	if err != nil && e.store.Has(id) {
		return opened{}, err
	}
	// If it was steered meanwhile, it is in memory, and newer there.
	return ask(ctx, e, func() (opened, error) {
		if _, known := e.runs.byID[id]; !known || run == nil {
			return opened{}, notFound("run %s has been removed", id)
		} else if e.inMemory(id) == nil {
			e.cache(run)
		}
		return e.look(id), nil
	})
}

// openJob returns a run and one of its jobs.
func (e *Engine) openJob(ctx context.Context, ref, id string) (*core.Run, workflow.JobIndex, error) {
	run, err := e.open(ctx, ref)
	if err != nil {
		return nil, 0, err
	}
	jobs := run.spec.Workflow.Jobs
	j := slices.IndexFunc(jobs, func(job workflow.Job) bool { return job.ID == id })
	if j < 0 {
		return nil, 0, notFound("run %s has no job %q%s", ref, id, suggestion(id, jobs, jobID))
	}
	return run.Run, workflow.JobIndex(j), nil
}

// suggestion offers the nearest of the last few thousand names, if one is near.
func suggestion[T any](typed string, items []T, name func(*T) string) (text string) {
	const most = 5000
	least := 1 + min(2, len(typed)/3)
	for i := max(0, len(items)-most); i < len(items) && len(typed) < 256; i++ {
		if distance := levenshtein.ComputeDistance(typed, name(&items[i])); distance < least {
			least, text = distance, fmt.Sprintf("; did you mean %q?", name(&items[i]))
		}
	}
	return text
}

func refuse(cause, fix string) error { return workflow.Problems{{Cause: cause, Fix: fix}} }

type notFoundError struct{ error }

func (notFoundError) Is(target error) bool { return target == ErrNotFound }

func notFound(format string, args ...any) error { return notFoundError{fmt.Errorf(format, args...)} }
