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

// An Edit is what a rerun changes. Its zero value changes nothing.
type Edit struct {
	// Read, if set, gives the workflow from now on, with the values of its parameters.
	Read func(had map[string]string) (*workflow.Workflow, map[string]string, error)
	// File and Set, the names of the parameters that get new values, are for the history.
	File string
	Set  []string

	// For the chosen jobs; zero keeps a value.
	Resources      workflow.Resources
	Queue, Account string
}

func (edit *Edit) apply(t *workflow.Template) {
	was, want := t.Resources, edit.Resources
	t.Resources = workflow.Resources{
		Nodes: cmp.Or(want.Nodes, was.Nodes), Cores: cmp.Or(want.Cores, was.Cores), GPUs: cmp.Or(want.GPUs, was.GPUs),
		Memory: cmp.Or(want.Memory, was.Memory), Walltime: cmp.Or(want.Walltime, was.Walltime),
	}
	t.Queue, t.Account = cmp.Or(edit.Queue, t.Queue), cmp.Or(edit.Account, t.Account)
}

// String is the edit as options of the command line, without the parameters' values.
func (edit *Edit) String() string {
	var options []string
	add := func(given bool, name, value string) {
		if given {
			options = append(options, "--"+name+" "+workflow.Quote(value))
		}
	}
	r := edit.Resources
	add(edit.Read != nil, "file", edit.File)
	for _, name := range edit.Set {
		add(true, "set", name)
	}
	add(r.Nodes > 0, "nodes", fmt.Sprint(r.Nodes))
	add(r.Cores > 0, "cores", fmt.Sprint(r.Cores))
	add(r.GPUs > 0, "gpus", fmt.Sprint(r.GPUs))
	add(r.Memory > 0, "memory", r.Memory.String())
	add(r.Walltime > 0, "walltime", workflow.FormatDuration(r.Walltime))
	add(edit.Queue != "", "queue", edit.Queue)
	add(edit.Account != "", "account", edit.Account)
	return strings.Join(options, " ")
}

// Rerun runs jobs again with all that follows them.
func (e *Engine) Rerun(ctx context.Context, target Target, edit Edit) (Change, error) {
	return e.steer(ctx, target, func(run opened) (core.Order, core.Choice, error) {
		w, source, err := edit.reread(run)
		if err != nil {
			return nil, nil, err
		}
		chosen, err := choose(w, target.Patterns)
		if err == nil && chosen == nil {
			chosen, err = ask(ctx, e, func() (core.Choice, error) { return run.Unsuccessful(), nil })
		}
		if err != nil {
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
	return e.steer(ctx, target, func(run opened) (core.Order, core.Choice, error) {
		if run.spec.Site.Kind == workflow.Local {
			return nil, nil, refuse("site local has no queues to move jobs between", "")
		}
		w := run.spec.Workflow
		chosen, err := choose(w, target.Patterns)
		if err == nil {
			chosen, err = ask(ctx, e, func() (core.Choice, error) { return run.Unfinished(chosen), nil })
		}
		if err != nil {
			return nil, nil, err
		}
		revision, err := e.saveRevision(ctx, run, revise.Retemplate(w, chosen, (&Edit{Queue: queue}).apply), nil)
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
		return core.Revision{}, cannotSave(err)
	}
	return revision, nil
}
