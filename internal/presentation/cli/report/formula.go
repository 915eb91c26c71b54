package report

import (
	"fmt"
	"strings"

	"sluice/internal/workflow"
)

// formula gives a condition on one line.
func formula(w *workflow.Workflow, i workflow.ConditionIndex) string {
	if i == workflow.NoCondition {
		return ""
	}
	c := &w.Conditions[i]
	parts := make([]string, len(c.Parts))
	for n, part := range c.Parts {
		if parts[n] = formula(w, part); w.Conditions[part].Kind == workflow.Some {
			parts[n] = "(" + parts[n] + ")"
		}
	}
	switch word := c.Element(); c.Kind {
	case workflow.Some:
		if 1 < c.Need && int(c.Need) < len(parts) {
			return fmt.Sprintf("%d of (%s)", c.Need, strings.Join(parts, ", "))
		}
		return strings.Join(parts, " "+word+" ")
	case workflow.Not:
		return "not " + parts[0]
	case workflow.TimeReached:
		return "time " + c.At.String()
	case workflow.TestPasses:
		return "test `" + firstLine(c.Command) + "`"
	case workflow.FileReady:
		line := "file " + c.Path
		if c.MinSize > 0 {
			line += " of " + c.MinSize.String()
		}
		if c.MinAge > 0 {
			line += " aged " + workflow.FormatDuration(c.MinAge)
		}
		return line
	default:
		if int(c.Need) < len(w.Members(c.Jobs)) {
			return fmt.Sprintf("%d of %s %s", c.Need, w.NameOf(c.Jobs), word)
		}
		return w.NameOf(c.Jobs) + " " + word
	}
}
