// Package revise changes the workflow of a run. A job's index is part of its attempts'
// keys, so every job keeps its own, and none is removed.
package revise

import (
	"slices"

	"sluice/internal/workflow"
)

// Merge returns edited with old's jobs, matched by id, in their old places. New jobs
// follow, and those that edited lacks stay as Dropped, tied to nothing.
func Merge(old, edited *workflow.Workflow) *workflow.Workflow {
	w := *edited
	w.Name = old.Name
	w.Commands = append(slices.Clone(w.Commands), "")
	w.Templates = append(slices.Clone(w.Templates), workflow.Template{Resources: workflow.Resources{Nodes: 1, Cores: 1}})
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
			edited[from] = from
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
