// Package admit compares what jobs ask for with what a site offers.
package admit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice/internal/workflow"
)

// Check lists the requests that the site can never meet, one for each <job>.
// A site that did not say what it offers refuses nothing.
func Check(w *workflow.Workflow, site *workflow.Site) workflow.Problems {
	var problems workflow.Problems
	reported := map[workflow.Position]bool{}
	checked := make([]bool, len(w.Templates))
	for i := range w.Jobs {
		job := &w.Jobs[i]
		t := &w.Templates[job.Template]
		if checked[job.Template] || reported[t.Source] {
			continue
		}
		checked[job.Template] = true
		if cause, fix := refusal(t, site); cause != "" {
			reported[t.Source] = true
			problems = append(problems, workflow.Problem{At: t.Source, Cause: fmt.Sprintf("job %q %s", job.ID, cause), Fix: fix})
		}
	}
	return problems
}

func refusal(t *workflow.Template, site *workflow.Site) (cause, fix string) {
	if len(site.Offer.Queues) == 0 {
		return "", ""
	}
	queues, unknown := queuesFor(t, site)
	if unknown != "" {
		var names []string
		for _, q := range site.Offer.Queues {
			names = append(names, q.Name)
		}
		return fmt.Sprintf("asks for queue %q, which site %s does not have", unknown, site.Key.Name),
			"its queues are " + strings.Join(names, ", ")
	}
	want := t.Resources
	if liftsTimeLimit(t.Options) || liftsTimeLimit(site.Options) {
		want.Walltime = 0
	}
	fits := func(q workflow.Queue) bool { return shortfall(want, q) == "" }
	if slices.ContainsFunc(queues, fits) {
		return "", ""
	}
	cause = shortfall(want, queues[0])
	if site.Kind == workflow.Local {
		if want.Cores > queues[0].Nodes[0].Cores {
			return cause + " on site local", fmt.Sprintf("ask for less, or pass --cores %d", want.Cores)
		}
		return cause + " on site local", "ask for less, or use another site"
	}
	fix = "ask for less"
	if i := slices.IndexFunc(site.Offer.Queues, fits); i >= 0 {
		fix += fmt.Sprintf(", or set queue=%q", site.Offer.Queues[i].Name)
	}
	return fmt.Sprintf("%s in queue %s of site %s", cause, queues[0].Name, site.Key.Name), fix
}

// In Slurm, these may allow more time than the partition does.
func liftsTimeLimit(options []workflow.Option) bool {
	return slices.ContainsFunc(options, func(o workflow.Option) bool { return o.Name == "qos" || o.Name == "reservation" })
}

// queuesFor returns the queues in which a job may land, or a name that the site lacks.
func queuesFor(t *workflow.Template, site *workflow.Site) (queues []workflow.Queue, unknown string) {
	offered := site.Offer.Queues
	names := cmp.Or(t.Queue, site.Queue)
	if names == "" || site.Kind == workflow.Local {
		if i := slices.IndexFunc(offered, func(q workflow.Queue) bool { return q.Default }); i >= 0 {
			return offered[i : i+1], ""
		}
		return offered, ""
	}
	for name := range strings.SplitSeq(names, ",") {
		i := slices.IndexFunc(offered, func(q workflow.Queue) bool { return q.Name == name })
		if i < 0 {
			return nil, cmp.Or(name, names)
		}
		queues = append(queues, offered[i])
	}
	return queues, ""
}

// shortfall says what a queue lacks for a request, or "".
func shortfall(want workflow.Resources, q workflow.Queue) string {
	var most workflow.NodeKind
	suitable, memoryKnown := 0, true
	for _, n := range q.Nodes {
		most = workflow.NodeKind{Count: most.Count + n.Count, Cores: max(most.Cores, n.Cores), GPUs: max(most.GPUs, n.GPUs), Memory: max(most.Memory, n.Memory)}
		memoryKnown = memoryKnown && n.Memory > 0
		if n.Cores >= want.Cores && n.GPUs >= want.GPUs && (n.Memory == 0 || n.Memory >= want.Memory) {
			suitable += n.Count
		}
	}
	switch {
	case q.MaxWalltime > 0 && want.Walltime > q.MaxWalltime:
		return fmt.Sprintf("asks for a walltime of %s, but the most is %s", workflow.FormatDuration(want.Walltime), workflow.FormatDuration(q.MaxWalltime))
	case suitable >= want.Nodes:
		return ""
	case want.Nodes > most.Count:
		return fmt.Sprintf("asks for %d nodes, but the most is %d", want.Nodes, most.Count)
	case want.Cores > most.Cores:
		return fmt.Sprintf("asks for %d cores on a node, but the most is %d", want.Cores, most.Cores)
	case want.GPUs > most.GPUs:
		return fmt.Sprintf("asks for %d GPUs on a node, but the most is %d", want.GPUs, most.GPUs)
	case memoryKnown && want.Memory > most.Memory:
		return fmt.Sprintf("asks for %s of memory on a node, but the most is %s", want.Memory, most.Memory)
	}
	return fmt.Sprintf("asks for %d nodes with its cores, memory and GPUs together, but the most is %d", want.Nodes, suitable)
}

// Ceiling is the most memory and time that a retry may ask for; zero is no limit.
func Ceiling(t *workflow.Template, site *workflow.Site) (workflow.Size, time.Duration) {
	queues, _ := queuesFor(t, site)
	// Both limits must come from one queue, and one that takes the job as it is.
	i := slices.IndexFunc(queues, func(q workflow.Queue) bool { return shortfall(t.Resources, q) == "" })
	if i < 0 {
		return t.Retry.MaxMemory, t.Retry.MaxWalltime
	}
	var memory workflow.Size
	for _, n := range queues[i].Nodes {
		want := t.Resources
		want.Memory = n.Memory
		if shortfall(want, queues[i]) == "" {
			memory = max(memory, n.Memory)
		}
	}
	return lowerLimit(t.Retry.MaxMemory, memory), lowerLimit(t.Retry.MaxWalltime, queues[i].MaxWalltime)
}

func lowerLimit[T ~int | ~int64](a, b T) T {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// PilotNode returns the nodes on which a pilot for such jobs would run, the
// commonest in their queue, and that queue's time limit.
func PilotNode(t *workflow.Template, site *workflow.Site) (nodes workflow.NodeKind, limit time.Duration) {
	queues, _ := queuesFor(t, site)
	for _, q := range queues {
		for _, n := range q.Nodes {
			if n.Count > nodes.Count && (n.GPUs > 0 || t.Resources.GPUs == 0) {
				nodes, limit = n, q.MaxWalltime
			}
		}
	}
	if nodes.Count > 0 {
		nodes.Cores = lowerLimit(nodes.Cores, site.Pilots.Cores)
	}
	return nodes, limit
}
