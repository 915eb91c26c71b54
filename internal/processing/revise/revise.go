// Package revise changes the workflow of a run. A job's index is part of its attempts'
// keys, so every job keeps its own, and none is removed.
package revise

import (
	"cmp"
	"slices"

	"sluice/internal/workflow"
)

// Merge returns edited with old's jobs, matched by id, in their old places. New jobs
// follow, and those that edited lacks stay as Dropped, tied to nothing.
func Merge(old, edited *workflow.Workflow) *workflow.Workflow {
	w := *edited
	w.Name = old.Name
	w.Templates = slices.Clone(w.Templates)
	w.Jobs = make([]workflow.Job, len(old.Jobs))
	byID := make(map[string]workflow.JobIndex, len(old.Jobs))
	for j, job := range old.Jobs {
		byID[job.ID] = workflow.JobIndex(j)
		w.Jobs[j] = workflow.Job{ID: job.ID, Dropped: true, Command: workflow.CommandIndex(len(edited.Commands)), Template: workflow.TemplateIndex(len(edited.Templates))}
	}
	place := make([]workflow.JobIndex, len(edited.Jobs))
	for j, job := range edited.Jobs {
		at, known := byID[job.ID]
		if !known {
			at, w.Jobs = workflow.JobIndex(len(w.Jobs)), append(w.Jobs, job)
		}
		place[j] = at
	}
	for j, job := range edited.Jobs {
		job.After = slices.Clone(job.After)
		for i, n := range job.After {
			if !n.IsJoin() {
				job.After[i] = workflow.JobNode(place[n.Job()])
			}
		}
		w.Jobs[place[j]] = job
	}
	if len(w.Jobs) > len(edited.Jobs) {
		w.Commands = append(slices.Clone(w.Commands), "")
		w.Templates = append(w.Templates, workflow.Template{Resources: workflow.Resources{Nodes: 1, Cores: 1}})
	}
	keepOrders(old, &w)
	w.Conditions = slices.Clone(w.Conditions)
	for i, c := range w.Conditions {
		if c.Kind.OnJobs() && !c.Jobs.IsJoin() {
			w.Conditions[i].Jobs = workflow.JobNode(place[c.Jobs.Job()])
		}
	}
	w.Joins = slices.Clone(w.Joins)
	for i, join := range edited.Joins {
		members := make([]workflow.JobIndex, len(join.Members))
		for m, j := range join.Members {
			members[m] = place[j]
		}
		slices.Sort(members)
		w.Joins[i].Members = members
	}
	return &w
}

// keepOrders gives w's jobs the values that orders had given them in old, but for
// those that the document has changed since.
func keepOrders(old, w *workflow.Workflow) {
	kept := map[[2]workflow.TemplateIndex]workflow.TemplateIndex{}
	for j := range workflow.JobIndex(len(old.Jobs)) {
		ordered, pair := old.TemplateOf(j), [2]workflow.TemplateIndex{old.Jobs[j].Template, w.Jobs[j].Template}
		if ordered.Written == nil || w.Jobs[j].Dropped {
			continue
		}
		if _, done := kept[pair]; !done {
			t, was := *w.TemplateOf(j), ordered.Written
			t.Written = requestOf(&t)
			keep(&t.Resources.Nodes, was.Resources.Nodes, ordered.Resources.Nodes)
			keep(&t.Resources.Cores, was.Resources.Cores, ordered.Resources.Cores)
			keep(&t.Resources.GPUs, was.Resources.GPUs, ordered.Resources.GPUs)
			keep(&t.Resources.Memory, was.Resources.Memory, ordered.Resources.Memory)
			keep(&t.Resources.Walltime, was.Resources.Walltime, ordered.Resources.Walltime)
			keep(&t.Queue, was.Queue, ordered.Queue)
			keep(&t.Account, was.Account, ordered.Account)
			kept[pair], w.Templates = workflow.TemplateIndex(len(w.Templates)), append(w.Templates, t)
		}
		w.Jobs[j].Template = kept[pair]
	}
}

func keep[T comparable](value *T, written, ordered T) {
	if *value == written {
		*value = ordered
	}
}

func requestOf(t *workflow.Template) *workflow.Request {
	return &workflow.Request{Resources: t.Resources, Queue: t.Queue, Account: t.Account}
}

// Retemplate returns old with an edit made to how some jobs run, or old itself if
// that changes none.
func Retemplate(old *workflow.Workflow, jobs []workflow.JobIndex, edit func(*workflow.Template)) *workflow.Workflow {
	w := *old
	w.Jobs, w.Templates = slices.Clone(w.Jobs), slices.Clone(w.Templates)
	edited := map[workflow.TemplateIndex]workflow.TemplateIndex{}
	for _, j := range jobs {
		from := old.Jobs[j].Template
		if _, done := edited[from]; !done {
			t := old.Templates[from]
			edited[from], t.Written = from, cmp.Or(t.Written, requestOf(&t))
			if edit(&t); !sameTemplate(t, old.Templates[from]) {
				edited[from], w.Templates = workflow.TemplateIndex(len(w.Templates)), append(w.Templates, t)
			}
		}
		w.Jobs[j].Template = edited[from]
	}
	if len(w.Templates) == len(old.Templates) {
		return old
	}
	return &w
}

// Changed lists the jobs of both workflows whose attempts would differ between them.
func Changed(old, revised *workflow.Workflow) (jobs []workflow.JobIndex) {
	templates := map[[2]workflow.TemplateIndex]bool{}
	for j := range workflow.JobIndex(len(old.Jobs)) {
		a, b := &old.Jobs[j], &revised.Jobs[j]
		pair := [2]workflow.TemplateIndex{a.Template, b.Template}
		if _, compared := templates[pair]; !compared {
			templates[pair] = sameTemplate(*old.TemplateOf(j), *revised.TemplateOf(j))
		}
		sharedScopes := &old.Scopes[0] == &revised.Scopes[0]
		same := templates[pair] && old.CommandOf(j) == revised.CommandOf(j) && (sharedScopes || slices.Equal(old.VarsOf(j), revised.VarsOf(j)))
		if !same && !a.Dropped && !b.Dropped {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// sameTemplate leaves out what no attempt is given.
func sameTemplate(a, b workflow.Template) bool {
	return a.Resources == b.Resources && a.Queue == b.Queue && a.Account == b.Account && a.Dir == b.Dir && a.Image == b.Image &&
		slices.Equal(a.Options, b.Options) && slices.Equal(a.Shell, b.Shell) && slices.Equal(a.Modules, b.Modules)
}
