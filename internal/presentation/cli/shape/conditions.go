package shape

import (
	"cmp"

	"sluice/internal/workflow"
)

// A PlannedCondition is a job's when or hung in the output of expand. It has only the fields of its kind.
type PlannedCondition struct {
	Kind    string              `json:"kind"` // the name of its element
	Jobs    string              `json:"jobs,omitempty"`
	AtLeast int32               `json:"at_least,omitempty"`
	Of      int                 `json:"of,omitempty"`
	Parts   []*PlannedCondition `json:"parts,omitempty"`

	Path          string  `json:"path,omitempty"`
	MinSizeBytes  int64   `json:"min_size_bytes,omitempty"`
	MinAgeSeconds float64 `json:"min_age_seconds,omitempty"`

	At string `json:"at,omitempty"`

	Command        string            `json:"command,omitempty"`
	Env            map[string]string `json:"env,omitempty"`
	EverySeconds   float64           `json:"every_seconds,omitempty"`
	TimeoutSeconds float64           `json:"timeout_seconds,omitempty"`
}

func ofPlannedCondition(w *workflow.Workflow, i workflow.ConditionIndex) *PlannedCondition {
	if i == workflow.NoCondition {
		return nil
	}
	c := &w.Conditions[i]
	planned := &PlannedCondition{
		Kind: c.Element(), Path: c.Path, MinSizeBytes: int64(c.MinSize), MinAgeSeconds: c.MinAge.Seconds(),
		At: c.At.String(), Command: c.Command, Env: envOf(c.Vars),
	}
	for _, part := range c.Parts {
		planned.Parts = append(planned.Parts, ofPlannedCondition(w, part))
	}
	switch {
	case c.Kind == workflow.Some:
		planned.AtLeast, planned.Of = c.Need, len(c.Parts)
	case c.Kind.OnJobs():
		planned.Jobs, planned.AtLeast, planned.Of = w.NameOf(c.Jobs), c.Need, len(w.Members(c.Jobs))
	case c.Kind == workflow.TestPasses:
		planned.EverySeconds = cmp.Or(c.Every, workflow.DefaultTestEvery).Seconds()
		planned.TimeoutSeconds = cmp.Or(c.Timeout, workflow.DefaultTestTimeout).Seconds()
	}
	return planned
}

func envOf(vars []workflow.Var) map[string]string {
	env := map[string]string{}
	for _, v := range vars {
		env[v.Name] = v.Value
	}
	return env
}
