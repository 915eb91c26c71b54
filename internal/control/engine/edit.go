package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sluice/internal/processing/core"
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

// check refuses an edit that would do nothing, as when a raw option overrides it.
func (edit *Edit) check(site *workflow.Site, w *workflow.Workflow, chosen core.Choice) error {
	if site.Kind == workflow.Local && edit.Queue+edit.Account != "" {
		return refuse("site local has no queues to move jobs between, and no accounts", "")
	}
	r, seen := edit.Resources, map[workflow.TemplateIndex]bool{}
	shape := r.Nodes > 0 || r.Cores > 0 || r.GPUs > 0 || r.Memory > 0
	overrides := map[string]bool{
		"partition": edit.Queue != "", "q": edit.Queue != "", "account": edit.Account != "", "A": edit.Account != "",
		"time": r.Walltime > 0, "l walltime": r.Walltime > 0, "mem": r.Memory > 0, "l mem": r.Memory > 0,
		"nodes": r.Nodes > 0, "cpus-per-task": r.Cores > 0, "gres": r.GPUs > 0, "l select": shape, "l nodes": shape,
	}
	for _, j := range chosen {
		if seen[w.Jobs[j].Template] {
			continue
		}
		seen[w.Jobs[j].Template] = true
		for _, o := range slices.Concat(site.Options, w.TemplateOf(j).Options) {
			if o.System == site.Kind && overrides[o.Name] {
				return refuse(fmt.Sprintf("job %q has the raw option %q, which would override that", w.Jobs[j].ID, o.Name),
					"use the job's own attribute or the site's own setting in its place")
			}
		}
	}
	return nil
}
