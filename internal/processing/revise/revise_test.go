package revise_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"sluice/internal/processing/revise"
	"sluice/internal/workflow"
)

func randomWorkflow(t *rapid.T) *workflow.Workflow {
	w := &workflow.Workflow{Commands: []string{"a", "b"}, Templates: []workflow.Template{{}, {Queue: "q"}}, Scopes: []workflow.Scope{{}}}
	w.Conditions = make([]workflow.Condition, 1)
	for j, n := range rapid.SliceOfNDistinct(rapid.IntRange(0, 9), 1, 8, rapid.ID).Draw(t, "ids") {
		job := workflow.Job{
			ID:       fmt.Sprint("j", n),
			Command:  workflow.CommandIndex(rapid.IntRange(0, 1).Draw(t, "command")),
			Template: workflow.TemplateIndex(rapid.IntRange(0, 1).Draw(t, "template")),
		}
		if j > 1 {
			job.After = []workflow.Node{workflow.JobNode(0), workflow.JoinNode(workflow.JoinIndex(len(w.Joins)))}
			w.Joins = append(w.Joins, workflow.Join{Members: []workflow.JobIndex{0, workflow.JobIndex(j - 1)}})
		}
		if j > 0 {
			job.When = workflow.ConditionIndex(len(w.Conditions))
			asked := rapid.SampledFrom(append([]workflow.Node{workflow.Node(j - 1)}, job.After...)).Draw(t, "asked")
			w.Conditions = append(w.Conditions, workflow.Condition{Kind: workflow.JobsEnded, Jobs: asked, Need: 1})
		}
		w.Jobs = append(w.Jobs, job)
	}
	return w
}

// byID describes jobs without any index.
func byID(w *workflow.Workflow, withParents bool) map[string]string {
	jobs := map[string]string{}
	for j, job := range w.Jobs {
		var parents []string
		for _, n := range job.After {
			members := []workflow.JobIndex{n.Job()}
			if n.IsJoin() {
				members = w.Joins[n.Join()].Members
			}
			for _, m := range members {
				parents = append(parents, w.Jobs[m].ID)
			}
		}
		for _, leaf := range w.Leaves(job.When) {
			for _, m := range w.Members(leaf.Jobs) {
				parents = append(parents, "when "+w.Jobs[m].ID)
			}
		}
		if slices.Sort(parents); !withParents {
			parents = nil
		}
		if !job.Dropped || job.When != workflow.NoCondition {
			jobs[job.ID] = fmt.Sprint(w.CommandOf(workflow.JobIndex(j)), w.TemplateOf(workflow.JobIndex(j)).Queue, parents)
		}
	}
	return jobs
}

func TestMergeIsTheEditInTheOldPlaces(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	rapid.Check(t, func(t *rapid.T) {
		old := randomWorkflow(t)
		for range 3 {
			edited := randomWorkflow(t)
			merged := revise.Merge(old, edited)
			if got, want := fmt.Sprint(byID(merged, true)), fmt.Sprint(byID(edited, true)); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
			before, after, changed := byID(old, false), byID(edited, false), revise.Changed(old, merged)
			for j, job := range old.Jobs {
				differs := before[job.ID] != "" && after[job.ID] != "" && before[job.ID] != after[job.ID]
				if merged.Jobs[j].ID != job.ID || slices.Contains(changed, workflow.JobIndex(j)) != differs {
					t.Fatalf("%s has moved, or is wrongly in or out of %v", job.ID, changed)
				}
			}
			old = merged
		}
	})
}

func TestRetemplateChangesOnlyTheChosen(t *testing.T) {
	old := &workflow.Workflow{Commands: []string{""}, Templates: []workflow.Template{{}}, Scopes: []workflow.Scope{{}}, Jobs: make([]workflow.Job, 3)}
	move := func(t *workflow.Template) { t.Queue = "q" }
	moved := revise.Retemplate(old, []workflow.JobIndex{0, 2}, move)
	if changed := revise.Changed(old, moved); !slices.Equal(changed, []workflow.JobIndex{0, 2}) || len(moved.Templates) != 2 {
		t.Errorf("changed %v, with %d templates", changed, len(moved.Templates))
	}
	if revise.Retemplate(moved, []workflow.JobIndex{0, 2}, move) != moved {
		t.Error("the same edit made another workflow")
	}
}

func TestOrdersOutlastAnEditOfSomethingElse(t *testing.T) {
	document := func(cores int, memory workflow.Size) *workflow.Workflow {
		return &workflow.Workflow{Templates: []workflow.Template{{Resources: workflow.Resources{Cores: cores, Memory: memory}}}, Jobs: make([]workflow.Job, 1)}
	}
	ordered := revise.Retemplate(document(1, 1), []workflow.JobIndex{0}, func(t *workflow.Template) { t.Resources.Cores, t.Resources.Memory = 8, 8 })
	merged := revise.Merge(revise.Merge(ordered, document(1, 1)), document(2, 1))
	if got := merged.TemplateOf(0).Resources; got.Cores != 2 || got.Memory != 8 {
		t.Errorf("got %+v, want the document's new cores and the order's memory", got)
	}
}
