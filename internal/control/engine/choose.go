package engine

import (
	"slices"
	"strings"

	"sluice/internal/processing/core"
	"sluice/internal/workflow"
)

// choose returns the jobs that match, or nil if there are no patterns.
func choose(w *workflow.Workflow, patterns []string) (core.Choice, error) {
	if err := checkPatterns(w, patterns); err != nil || len(patterns) == 0 {
		return nil, err
	}
	return append(core.Choice{}, matching(w, patterns, 0, len(w.Jobs))...), nil // a group may be empty, and nil is all
}

// split sets plain ids apart, since a script may pass thousands.
func split(patterns []string) (ids map[string]bool, wild []string) {
	ids = map[string]bool{}
	for _, pattern := range patterns {
		if strings.Contains(pattern, "*") {
			wild = append(wild, pattern)
		} else {
			ids[pattern] = true
		}
	}
	return ids, wild
}

func checkPatterns(w *workflow.Workflow, patterns []string) error {
	unseen, _ := split(patterns)
	for _, group := range w.Groups[1:] {
		delete(unseen, group.Name)
	}
	for j := 0; j < len(w.Jobs) && len(unseen) > 0; j++ {
		delete(unseen, w.Jobs[j].ID)
	}
	for _, pattern := range patterns {
		if unseen[pattern] || strings.Contains(pattern, "*") && matching(w, []string{pattern}, 0, 1) == nil {
			return notFound("no job matches %q%s", pattern, suggestion(pattern, w.Jobs, jobID))
		}
	}
	return nil
}

func jobID(job *workflow.Job) string { return job.ID }

func matching(w *workflow.Workflow, patterns []string, start, limit int) (jobs []workflow.JobIndex) {
	ids, wild := split(patterns)
	named := make([]bool, len(w.Groups)) // outer groups come first
	for g := 1; g < len(w.Groups); g++ {
		named[g] = ids[w.Groups[g].Name] || named[w.Groups[g].Parent]
	}
	for j := start; j < len(w.Jobs) && len(jobs) < limit; j++ {
		if id := w.Jobs[j].ID; len(patterns) == 0 || ids[id] || named[w.Jobs[j].Group] || slices.ContainsFunc(wild, func(p string) bool { return workflow.Match(p, id) }) {
			jobs = append(jobs, workflow.JobIndex(j))
		}
	}
	return jobs
}
