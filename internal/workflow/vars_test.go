package workflow

import (
	"slices"
	"testing"
)

func TestVarsOfKeepsTheInnerAndLaterValue(t *testing.T) {
	w := Workflow{
		Jobs: []Job{{Scope: 3}, {Scope: 0}},
		Scopes: []Scope{
			{Vars: []Var{{"a", "outer"}, {"b", "earlier"}, {"b", "later"}}},
			{Vars: []Var{{"c", "between"}}},
			{Vars: []Var{{"d", "beside"}}},
			{Parent: 1, Vars: []Var{{"a", "inner"}}},
		},
	}
	for j, want := range [][]Var{{{"b", "later"}, {"c", "between"}, {"a", "inner"}}, {{"a", "outer"}, {"b", "later"}}} {
		if got := w.VarsOf(JobIndex(j)); !slices.Equal(got, want) {
			t.Errorf("job %d has %v, want %v", j, got, want)
		}
	}
}
