package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sluice/internal/workflow"
)

// A Part is one line of a condition's tree.
type Part struct {
	Depth int
	// Text says what it asks, and Detail how that stands.
	Text, Detail string
	Truth        Truth
}

// Condition gives a job's condition with each part's present value: the one that it
// waits for or, while it runs, the one that would show it to hang.
func (r *Run) Condition(j workflow.JobIndex) (parts []Part, forHang bool) {
	root := r.w.Jobs[j].When
	if forHang = r.jobs[j].State == workflow.Running; forHang {
		root = r.w.Jobs[j].Hung
	} else if !r.gated(j) || r.jobs[j].Waived {
		return nil, false
	}
	c := r.conditions
	var add func(i workflow.ConditionIndex, depth int)
	add = func(i workflow.ConditionIndex, depth int) {
		parts = append(parts, Part{depth, c.asks(i), c.stands(i), c.truth(i, asItIs, Holds)})
		for _, part := range r.w.Conditions[i].Parts {
			add(part, depth+1)
		}
	}
	if root != workflow.NoCondition {
		add(root, 0)
	}
	return parts, forHang
}

func (c *conditions) asks(i workflow.ConditionIndex) string {
	switch condition := &c.run.w.Conditions[i]; condition.Kind {
	case workflow.Some:
		return share(condition.Need, int32(len(condition.Parts))) + " these"
	case workflow.Not:
		return "not"
	case workflow.TimeReached:
		return "the time " + clock(c.when(condition.At))
	case workflow.TestPasses:
		line, _, more := strings.Cut(condition.Command, "\n")
		return fmt.Sprintf("the test `%s%s`", line, map[bool]string{true: " …"}[more])
	case workflow.FileReady:
		text := "the file " + condition.Path
		if condition.MinSize > 0 {
			text += ", of at least " + condition.MinSize.String()
		}
		if condition.MinAge > 0 {
			text += ", unchanged for " + workflow.FormatDuration(condition.MinAge)
		}
		return text
	default:
		if n := condition.Jobs; n.IsJoin() {
			join := &c.run.w.Joins[n.Join()]
			return fmt.Sprintf("%s %s to %s", share(condition.Need, int32(len(join.Members))), join.Name, verbs[condition.Kind].plain)
		}
		return c.run.w.Jobs[condition.Jobs.Job()].ID + " to " + verbs[condition.Kind].plain
	}
}

var verbs = map[workflow.ConditionKind]struct{ plain, past string }{
	workflow.JobsSucceeded: {"succeed", "succeeded"}, workflow.JobsFailed: {"fail", "failed"},
	workflow.JobsEnded: {"end", "ended"}, workflow.JobsStarted: {"start", "started"},
}

func share(need, of int32) string {
	switch need {
	case of:
		return "all of"
	case 1:
		return "any of"
	}
	return fmt.Sprintf("at least %d of", need)
}

func clock(at workflow.Instant) string { return at.Time().UTC().Format("2006-01-02 15:04:05 UTC") }

func (c *conditions) stands(i workflow.ConditionIndex) string {
	r := c.run
	condition := &r.w.Conditions[i]
	sighting, seen := c.sightings[i]
	switch kind := condition.Kind; {
	case kind.OnJobs() && condition.Jobs.IsJoin():
		h := c.counts[condition.Jobs]
		have, may := h.progress(kind)
		return fmt.Sprintf("%d of %d %s, and %d more may", have, h.jobs, verbs[kind].past, may)
	case kind.OnJobs() && r.State(condition.Jobs.Job()) == workflow.Failed && c.stages[condition.Jobs.Job()] == hasStarted:
		return "how it ended is not known, so skip it or rerun it"
	case kind.OnJobs() && (r.State(condition.Jobs.Job()) == workflow.Succeeded || r.State(condition.Jobs.Job()) == workflow.Failed):
		return "it has " + r.State(condition.Jobs.Job()).String()
	case kind.OnJobs():
		return "it is " + r.State(condition.Jobs.Job()).String()
	case kind == workflow.TimeReached && r.now() < c.when(condition.At):
		return "in " + r.until(c.when(condition.At))
	case kind == workflow.TimeReached:
		return "it has passed"
	case !kind.Probed():
		return ""
	case c.wanted[i] == 0:
		return "it is looked at only while it could decide"
	case !seen:
		return "being looked at"
	case sighting.Trouble != "":
		return sighting.Trouble
	case kind == workflow.TestPasses:
		return strings.TrimSuffix(fmt.Sprintf("exit code %d: %s", sighting.ExitCode, sighting.LastLine), ": ")
	case !sighting.Exists:
		return "it does not exist"
	}
	return fmt.Sprintf("it has %s, and was changed at %s", sighting.Size, clock(sighting.Modified))
}

// culprit finds a leaf that gives a condition its value, and whether it is wanted not to hold.
func (c *conditions) culprit(i workflow.ConditionIndex) (leaf workflow.ConditionIndex, negated bool) {
	for condition := &c.run.w.Conditions[i]; len(condition.Parts) > 0; condition = &c.run.w.Conditions[i] {
		truth := c.truth(i, asItIs, Holds)
		if condition.Kind == workflow.Not {
			i, negated = condition.Parts[0], !negated
			continue
		}
		i = condition.Parts[max(0, slices.IndexFunc(condition.Parts, func(part workflow.ConditionIndex) bool { return c.truth(part, asItIs, Holds) == truth }))]
	}
	return i, negated
}

// lack words what keeps a condition from holding, without and with how that stands.
func (c *conditions) lack(root workflow.ConditionIndex) (what, detail string) {
	leaf, negated := c.culprit(root)
	what = c.asks(leaf)
	switch kind := c.run.w.Conditions[leaf].Kind; {
	case !negated:
	case kind == workflow.TimeReached:
		what = "a time before " + strings.TrimPrefix(what, "the time ")
	case kind == workflow.FileReady:
		what = "the absence of " + what
	case kind == workflow.TestPasses:
		what = "the failure of " + what
	default:
		to := strings.LastIndex(what, " to ")
		what = what[:to] + " not" + what[to:]
	}
	return what, c.stands(leaf)
}

func (r *Run) whyGated(j workflow.JobIndex) string {
	root := r.w.Jobs[j].When
	if !r.gated(j) || r.conditions.truth(root, asItIs, Holds) >= Holds {
		return "is about to be released by its condition"
	}
	what, detail := r.conditions.lack(root)
	text := fmt.Sprintf("waits for %s (%s)", what, detail)
	if len(r.w.Conditions[root].Parts) > 1 {
		text += ", as part of its condition"
	}
	return text
}

func (r *Run) whyUntaken(j workflow.JobIndex) string {
	what, detail := r.conditions.lack(r.w.Jobs[j].When)
	return fmt.Sprintf("its condition can no longer hold: it needed %s (%s)", what, detail)
}

// vigil says which file or test the run waits for, if it waits for nothing else.
func (r *Run) vigil() string {
	c := r.conditions
	if c == nil || c.probingGates == 0 || c.timedGates > 0 || r.retrying() ||
		r.unpaused(workflow.Ready)+r.unpaused(workflow.Queued)+r.unpaused(workflow.Running) > 0 {
		return ""
	}
	for !c.probing[0].probing {
		c.probing = c.probing[1:]
	}
	g := c.probing[0]
	if _, there := g.present[c.exampleJob]; !there {
		c.exampleJob = slices.Min(slices.Collect(maps.Keys(g.present)))
	}
	what, _ := c.lack(g.root)
	return fmt.Sprintf("nothing has run for %s, and job %s waits for %s", workflow.FormatDuration(r.stallAfter()), r.w.Jobs[c.exampleJob].ID, what)
}

func (r *Run) stallAfter() time.Duration { return cmp.Or(r.w.StallAfter, time.Hour) }
