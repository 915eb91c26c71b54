package shape

import (
	"strings"

	pb "sluice/api/sluice/v1"
	"sluice/internal/processing/graph"
	"sluice/internal/workflow"
)

// Validation is the output of validate. Bad input has no Figures.
type Validation struct {
	Valid bool `json:"valid"`
	*Figures
	Problems []Problem `json:"problems"`
}

// Figures sum up a workflow.
type Figures struct {
	Name                string  `json:"name"`
	Jobs                int     `json:"jobs"`
	Edges               int64   `json:"edges"`
	TotalSeconds        float64 `json:"total_seconds"`
	CriticalPathSeconds float64 `json:"critical_path_seconds"`
}

// A Problem is one reason to refuse a workflow.
type Problem struct {
	File  string `json:"file"`
	Line  int    `json:"line"`
	Cause string `json:"cause"`
	Fix   string `json:"fix"`
}

// Valid describes a workflow that can run.
func Valid(name string, s graph.Summary) Validation {
	figures := Figures{Name: name, Jobs: s.Jobs, Edges: s.Edges, TotalSeconds: s.TotalSeconds, CriticalPathSeconds: s.CriticalPathSeconds}
	return Validation{Valid: true, Figures: &figures, Problems: []Problem{}}
}

// Invalid describes a workflow that was refused.
func Invalid(problems workflow.Problems) Validation {
	var v Validation
	for _, p := range problems {
		v.Problems = append(v.Problems, Problem{File: p.At.File, Line: p.At.Line, Cause: p.Cause, Fix: p.Fix})
	}
	return v
}

// PlannedJob is an item of the output of expand.
type PlannedJob struct {
	ID       string            `json:"id"`
	Command  string            `json:"command"`
	After    []string          `json:"after"` // ids, patterns and groups
	When     *PlannedCondition `json:"when"`
	Hung     *PlannedCondition `json:"hung"`
	Deadline *string           `json:"deadline"`
	Resources
	EstimateSeconds *float64          `json:"estimate_seconds"`
	Priority        int32             `json:"priority"`
	Retries         int               `json:"retries"`
	Env             map[string]string `json:"env"`
}

// OfPlannedJob describes job j of a workflow.
func OfPlannedJob(w *workflow.Workflow, j workflow.JobIndex) PlannedJob {
	job, template := &w.Jobs[j], w.TemplateOf(j)
	r := template.Resources
	planned := PlannedJob{
		ID: job.ID, Command: strings.TrimSpace(w.CommandOf(j)), After: After(w, j),
		Resources: overNodes(int64(r.Nodes), int64(r.Cores), int64(r.GPUs), int64(r.Memory), r.Walltime),
		Priority:  template.Priority, Retries: template.Retry.Times,
		When: ofPlannedCondition(w, job.When), Hung: ofPlannedCondition(w, job.Hung), Env: envOf(w.VarsOf(j)),
	}
	if job.Estimated {
		planned.EstimateSeconds = new(job.Estimate.Seconds())
	}
	if deadline := template.Deadline.String(); deadline != "" {
		planned.Deadline = &deadline
	}
	return planned
}

// After names the jobs, patterns and groups that job j waits for.
func After(w *workflow.Workflow, j workflow.JobIndex) []string {
	names := make([]string, len(w.Jobs[j].After))
	for i, node := range w.Jobs[j].After {
		names[i] = w.NameOf(node)
	}
	return names
}

// Script is an item of the output of --dry-run.
type Script struct {
	Site   string   `json:"site"`
	Jobs   []string `json:"jobs"`
	Text   string   `json:"text"`
	Packed bool     `json:"packed"`
}

// OfScript converts a script.
func OfScript(s *pb.Script) Script {
	return Script{Site: s.Site, Jobs: list(s.Jobs), Text: string(s.Text), Packed: s.Packed}
}
