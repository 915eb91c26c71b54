package engine

import (
	"context"
	"fmt"
	"slices"

	"sluice/internal/processing/core"
	"sluice/internal/workflow"
)

// A Target is the run and the jobs that an order is for, and who gives it.
type Target struct {
	Run       string
	Patterns  []string
	Who       string
	RequestID string // makes repeating it safe; may be empty
}

// A Change is what an order did.
type Change struct {
	Run core.Summary
	core.Effect
}

// Steer carries out an order and saves it. On a full disk it still takes effect, since
// the jobs that it stops may be what is filling the disk.
func (e *Engine) Steer(ctx context.Context, target Target, order core.Order) (Change, error) {
	return e.steer(ctx, target, core.KindOf(order), func(run opened) (core.Order, core.Choice, error) {
		chosen, err := choose(run.spec.Workflow, target.Patterns)
		if limit, ok := order.(core.Limit); ok {
			err = checkLimit(limit, run.spec)
		}
		return order, chosen, err
	})
}

func checkLimit(limit core.Limit, spec *workflow.Spec) error {
	w, name := spec.Workflow, func(g *workflow.Group) string { return g.Name }
	switch {
	case limit.Group != "" && !slices.ContainsFunc(w.Groups, func(g workflow.Group) bool { return g.Name == limit.Group }):
		return notFound("the run has no group %q%s", limit.Group, suggestion(limit.Group, w.Groups, name))
	case limit.Cores == 0:
	case spec.Site.Kind != workflow.Local:
		return refuse(fmt.Sprintf("only site local has a number of cores to set, and the run is on %s", spec.Site.Key.Name), "limit its jobs instead")
	default:
		for j := range workflow.JobIndex(len(w.Jobs)) {
			if cores := w.TemplateOf(j).Resources.Cores; cores > limit.Cores {
				return refuse(fmt.Sprintf("job %q asks for %d cores, so it could not run on %d", w.Jobs[j].ID, cores, limit.Cores), "")
			}
		}
	}
	return nil
}

// steer gives a run one order at a time, so that what prepare sees is what the order meets.
func (e *Engine) steer(ctx context.Context, target Target, kind workflow.EventKind, prepare func(opened) (core.Order, core.Choice, error)) (Change, error) {
	f, err := e.find(ctx, target.Run)
	if err != nil {
		return Change{}, err
	}
	id := f.record.ID
	defer e.steering.lock(id)()
	run, err := e.open(ctx, string(id))
	if err != nil {
		return Change{}, err
	}
	switch earlier, err := e.store.Requested(id, target.RequestID); {
	case err != nil:
		return Change{}, err
	case earlier == nil:
	case earlier.Kind != kind || !slices.Equal(earlier.Patterns, target.Patterns):
		return Change{}, refuse(fmt.Sprintf("the request_id %q was used for another request, a %s", target.RequestID, earlier.Kind), "give each its own")
	default:
		summary, err := e.Run(ctx, string(id))
		return Change{summary, core.Effect{Jobs: earlier.Jobs, Changed: earlier.Changed}}, err
	}
	if err := checkHost(run.record); err != nil && (kind == workflow.Rerun || kind == workflow.Skip) {
		return Change{}, err
	}
	order, chosen, err := prepare(run)
	if err != nil {
		return Change{}, err
	}
	event := workflow.Event{Who: target.Who, Patterns: target.Patterns, RequestID: target.RequestID}
	// The lock must outlast the order, even if its caller has gone.
	return ask(context.WithoutCancel(ctx), e, func() (Change, error) {
		live := e.revive(run.Run)
		effect := live.Steer(order, chosen, event)
		if revision := run.record.Revision; live.Record().Revision != revision {
			e.afterSave(func() { go e.store.Discard(id, revision) })
		}
		if e.flush(); e.saving.err != nil {
			e.core.SaveFailed(e.saving.err)
			return Change{}, fmt.Errorf("%w (%w): the change is made, but ask again if the engine restarts before it can", ErrCannotSave, e.saving.err)
		}
		return Change{live.Summary(), effect}, nil
	})
}

// revive returns a run as the core has it. A settled one is added again, and settles
// at the next save unless it is given work.
func (e *Engine) revive(run *core.Run) *core.Run {
	id := run.Record().ID
	if known := e.inMemory(id); known != nil {
		run = known
	}
	if e.core.Run(id) == nil {
		e.uncache(id)
		e.follow(run)
	}
	return run
}
