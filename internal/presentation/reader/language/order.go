package language

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sluice/internal/processing/graph"
	"sluice/internal/processing/link"
	"sluice/internal/workflow"
)

// link orders the jobs, and puts what is wrong with their order into words.
func (x *expander) link() {
	if len(x.w.Jobs) == 0 {
		return
	}
	sets, faults, err := link.Resolve(x.w, x.plan)
	for _, clash := range faults.Clashes {
		x.refuseClash(clash)
	}
	for _, i := range faults.Unmatched {
		x.refuseUnmatched(x.plan.Waits[i], x.waitSources[i])
	}
	if err == nil {
		err = x.settleConditions(sets)
	}
	whole := workflow.Position{File: x.file}
	switch {
	case errors.Is(err, link.ErrTooManyLinks):
		x.stop(whole, fmt.Sprintf("the jobs have more than the limit of %d links", link.MaxLinks),
			"let many jobs wait for one pattern or group, which is stored once")
	case err != nil:
		x.stop(whole, "the patterns in after and jobs are too many and too intricate to match", "use groups, or patterns with fewer *")
	default:
		x.refuseCycles()
	}
}

func (x *expander) sourceOf(h link.Holder) *attribute {
	if h.Group != workflow.NoGroup {
		return x.groupSources[h.Group]
	}
	return x.jobSources[x.w.Jobs[h.Job].Template]
}

// rowsOf gives the rows of tables that a job or group was made from, innermost first.
func (x *expander) rowsOf(h link.Holder) (rows []workflow.Position) {
	if h.Group != workflow.NoGroup {
		h.Job = x.plan.Groups[h.Group].First
	}
	for _, r := range x.rows {
		if r.jobs.First <= h.Job && h.Job < r.jobs.End {
			rows = append(rows, r.at)
		}
	}
	return rows
}

func (x *expander) refuseClash(clash link.Clash) {
	first, second := x.sourceOf(clash.First), x.sourceOf(clash.Second)
	if second.failed {
		return
	}
	cause := fmt.Sprintf("duplicate %s %q", second.name, clash.Name)
	switch {
	case first == second:
		maker, fix := "a loop makes it more than once", "put every enclosing loop's variable in it, and look for repeated values"
		one, other := x.rowsOf(clash.First), x.rowsOf(clash.Second)
		for i := range min(len(one), len(other)) {
			if one[i] != other[i] {
				maker, fix = fmt.Sprintf("the rows at %s and %s both make it", one[i], other[i]), "delete one, or put a column in it that tells them apart"
			}
		}
		x.fail(second, cause+": "+maker, second.advice(fix))
	case first.name != second.name:
		x.fail(second, fmt.Sprintf("%s: it is also a job's id at %s", cause, first.at), "jobs and groups share their names, so rename one")
	default:
		x.fail(second, fmt.Sprintf("%s, first used at %s", cause, first.at), "rename one")
	}
}

const nameAJob = "name a job's id, a group, or a pattern with *"

func (x *expander) refuseUnmatched(wait link.Wait, after *attribute) {
	// In a loop, one report for the attribute; outside, one for each of its words.
	literal := slices.ContainsFunc(after.words, func(w word) bool { return len(w) == 1 && w[0] == piece{literal: wait.For} })
	key := unmatched{after: after}
	if literal {
		key.literal = wait.For
	}
	if x.stopped || x.unmatched[key] || !literal && after.failed || x.mayBeLost(wait.For) {
		return
	}
	x.unmatched[key] = true

	// Comparing with every id of a large workflow would take seconds for each mistake.
	const neighbours = 5000
	var known []string
	for _, job := range x.w.Jobs[max(0, int(wait.Jobs.First)-neighbours):min(len(x.w.Jobs), int(wait.Jobs.First)+neighbours)] {
		known = append(known, job.ID)
	}
	for _, g := range x.w.Groups[1:min(len(x.w.Groups), neighbours)] {
		known = append(known, g.Name)
	}
	fix := after.advice(suggest(wait.For, known, nameAJob))
	switch {
	case strings.Contains(wait.For, "*"):
		fix = "a pattern matches the ids of other jobs, with * for any text"
	case strings.ContainsAny(wait.For, ",;"):
		fix = "separate the names by spaces"
	case strings.Contains(wait.For, "$"):
		fix = "write a variable as ${name}"
	}
	x.add(after.at, fmt.Sprintf("%s: %s matches no job or group", after.name, brief(wait.For)), fix)
}

// An unmatched is a word of an after or jobs attribute, or all those that have variables.
type unmatched struct {
	after   *attribute
	literal string
}

// mayBeLost reports whether an earlier problem may be why nothing has this name.
func (x *expander) mayBeLost(name string) bool {
	if !x.incomplete {
		return false
	}
	for end := range min(len(name), MaxIDBytes) + 1 {
		if x.namePrefixes[name[:end]] {
			return true
		}
	}
	return strings.Contains(name, "*")
}

func (x *expander) refuseCycles() {
	const longest = 40
	reported := map[workflow.Position]bool{}
	for _, cycle := range graph.New(x.w).WithConditions().Cycles() {
		at := x.w.TemplateOf(cycle[0]).Source
		if reported[at] {
			continue
		}
		reported[at] = true
		var ids []string
		for _, j := range cycle[:min(len(cycle), longest)] {
			ids = append(ids, x.w.Jobs[j].ID)
		}
		if len(cycle) > longest {
			ids = append(ids, fmt.Sprintf("(%d more)", len(cycle)-longest))
		}
		x.add(at, "dependency cycle: "+strings.Join(append(ids, ids[0]), " → "), "each job waits for the next, so remove one of these links")
	}
}
