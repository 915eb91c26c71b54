package engine

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"sluice/internal/processing/admit"
	"sluice/internal/processing/core"
	"sluice/internal/processing/revise"
	"sluice/internal/workflow"
)

// Rerun runs jobs again with all that follows them.
func (e *Engine) Rerun(ctx context.Context, target Target, edit Edit) (Change, error) {
	release := func() {}
	defer func() { release() }()
	return e.steer(ctx, target, workflow.Rerun, func(run opened) (core.Order, core.Choice, error) {
		if run.record.State.Ended() {
			reserved, err := ask(context.WithoutCancel(ctx), e, e.reserve)
			if err != nil {
				return nil, nil, err
			}
			release = reserved
		}
		w, source, err := edit.reread(run)
		if err == nil && source != nil {
			err = e.checkSize(ctx, w)
		}
		if err != nil {
			return nil, nil, err
		}
		chosen, err := choose(w, target.Patterns)
		if err == nil && chosen == nil {
			chosen, err = ask(ctx, e, func() (core.Choice, error) { return run.Unsuccessful(), nil })
		}
		if err = cmp.Or(err, edit.check(&run.spec.Site, w, chosen)); err != nil {
			return nil, nil, err
		}
		revision, err := e.saveRevision(ctx, run, revise.Retemplate(w, chosen, edit.apply), source)
		return core.Rerun{Revision: revision, Options: edit.String()}, chosen, err
	})
}

func (edit *Edit) reread(run opened) (*workflow.Workflow, *workflow.Source, error) {
	if edit.Read == nil {
		return run.spec.Workflow, nil, nil
	}
	readAt := now()
	w, params, err := edit.Read(run.record.Source.Params)
	if err != nil {
		return nil, nil, err
	}
	return revise.Merge(run.spec.Workflow, w), &workflow.Source{File: edit.File, Params: params, ReadAt: readAt}, nil
}

// Move gives jobs another queue, and takes those that are queued there.
func (e *Engine) Move(ctx context.Context, target Target, queue string) (Change, error) {
	return e.steer(ctx, target, workflow.Move, func(run opened) (core.Order, core.Choice, error) {
		w := run.spec.Workflow
		chosen, err := choose(w, target.Patterns)
		if err == nil {
			chosen, err = ask(ctx, e, func() (core.Choice, error) { return run.Unfinished(chosen), nil })
		}
		edit := Edit{Queue: queue}
		if err = cmp.Or(err, edit.check(&run.spec.Site, w, chosen)); err != nil {
			return nil, nil, err
		}
		revision, err := e.saveRevision(ctx, run, revise.Retemplate(w, chosen, edit.apply), nil)
		return core.Move{Queue: queue, Revision: revision}, chosen, err
	})
}

// saveRevision checks a run's next workflow against its site, and saves it.
func (e *Engine) saveRevision(ctx context.Context, run opened, w *workflow.Workflow, source *workflow.Source) (core.Revision, error) {
	old := run.spec.Workflow
	if w == old || reflect.DeepEqual(w, old) {
		return core.Revision{Source: source}, nil
	}
	changed := revise.Changed(old, w)
	spec := *run.spec
	if spec.Workflow = w; source != nil {
		spec.History = nil // it goes by the old commands' numbers
	}
	// The others were checked before, and may be over.
	differing := *w
	differing.Jobs = slices.Clone(w.Jobs[len(old.Jobs):])
	for j, job := range old.Jobs {
		if _, found := slices.BinarySearch(changed, workflow.JobIndex(j)); found || job.Dropped {
			differing.Jobs = append(differing.Jobs, w.Jobs[j])
		}
	}
	var problems workflow.Problems
	if spec.Site.Kind == workflow.Local {
		machine := spec.Site.Offer.Queues[0].Nodes[0]
		machine.Cores = cmp.Or(run.record.Overrides.Cores, machine.Cores)
		spec.Site.Offer = localOffer(machine)
		problems = admit.Check(&differing, &spec.Site)
		for i := range problems {
			problems[i].Fix = strings.Replace(problems[i].Fix, "pass --cores", fmt.Sprintf("first run sluice limit %s --cores", run.record.ID), 1)
		}
	} else {
		problems = e.checkInBatch(ctx, &differing, &spec)
	}
	if len(problems) > 0 {
		return core.Revision{}, problems
	}
	revision := core.Revision{Spec: &spec, Number: run.record.Revision + 1, Changed: changed, Source: source}
	if err := e.store.Revise(run.record.ID, revision.Number, &spec); err != nil {
		return core.Revision{}, e.failedWrite(err)
	}
	return revision, nil
}
