package report

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"strings"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/cli/shape"
	"sluice/internal/presentation/cli/text"
	"sluice/internal/processing/graph"
	"sluice/internal/workflow"
)

// namesShown is how many names of a long list are spelt out.
const namesShown = 3

// Valid prints the figures of a workflow that can run, on site if one was asked about.
func Valid(out *text.Printer, file, site string, s graph.Summary) {
	verdict := text.Bold.Of(file).Add(text.Plain, " is ").Add(text.Green, "valid")
	if site != "" {
		verdict = verdict.Add(text.Plain, ", and fits site "+site)
	}
	out.Print(verdict)
	facts := text.NewTable(out)
	facts.Fact("jobs", text.Plain.Of(text.Number(s.Jobs)))
	facts.Fact("dependencies", text.Plain.Of(text.Number(s.Edges)))
	if s.TotalSeconds > 0 {
		facts.Fact("total time", text.Plain.Of(text.Seconds(s.TotalSeconds)))
		facts.Fact("critical path", text.Plain.Of(text.Seconds(s.CriticalPathSeconds)))
	}
	facts.Flush()
}

// Expansion prints a table of a workflow's jobs.
func Expansion(out *text.Printer, w *workflow.Workflow) {
	type column struct {
		title    string
		optional bool // left out if it is empty for every job
		cell     func(workflow.JobIndex) string
	}
	columns := slices.DeleteFunc([]column{
		{"JOB", false, func(j workflow.JobIndex) string { return w.Jobs[j].ID }},
		{"ASKS FOR", false, func(j workflow.JobIndex) string { return request(w.TemplateOf(j).Resources) }},
		{"AFTER", false, func(j workflow.JobIndex) string { return someNames(shape.After(w, j)) }},
		{"WHEN", true, func(j workflow.JobIndex) string { return formula(w, w.Jobs[j].When) }},
		{"HUNG", true, func(j workflow.JobIndex) string { return formula(w, w.Jobs[j].Hung) }},
		{"DEADLINE", true, func(j workflow.JobIndex) string { return w.TemplateOf(j).Deadline.String() }},
		{"COMMAND", false, func(j workflow.JobIndex) string { return firstLine(w.CommandOf(j)) }},
	}, func(c column) bool {
		for j := range workflow.JobIndex(len(w.Jobs)) {
			if !c.optional || c.cell(j) != "" {
				return false
			}
		}
		return true
	})
	var titles []string
	for _, c := range columns {
		titles = append(titles, c.title)
	}
	table := text.NewTable(out, titles...)
	for j := range workflow.JobIndex(len(w.Jobs)) {
		cells := make([]text.Line, len(columns))
		for i, c := range columns {
			cells[i] = text.Plain.Of(c.cell(j))
		}
		table.Row(cells...)
	}
	table.Flush()
}

// Scripts prints scripts as they are, each under a comment that names its jobs.
func Scripts(out *text.Printer, scripts iter.Seq2[*pb.Script, error]) error {
	for script, err := range scripts {
		if err != nil {
			return err
		}
		out.Print(text.Bold.Of(fmt.Sprintf("# ==> %s on %s: %s", text.Count(len(script.Jobs), "job"), script.Site, someNames(script.Jobs))))
		if script.Packed {
			out.Print(text.Faint.Of("# Packed: runs inside a pilot allocation. This script is submitted only if that cannot be done."))
		}
		out.Text(string(bytes.TrimRight(script.Text, "\n")) + "\n\n")
	}
	return nil
}

func someNames(names []string) string { return someOf(names, len(names)) }

// someOf shortens a list of total names, of which these are the first.
func someOf(names []string, total int) string {
	if total <= min(len(names), namesShown) {
		return strings.Join(names, " ")
	}
	names = names[:min(len(names), namesShown-1)]
	return strings.Join(names, " ") + " and " + text.Number(total-len(names)) + " more"
}
