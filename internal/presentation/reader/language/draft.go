package language

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sluice/internal/processing/link"
	"sluice/internal/workflow"
)

// A draft is a condition with its variables replaced. The jobs that it names are found
// only once all are known. The members of a loop share the drafts that are the same for them.
type draft struct {
	source *condition
	parts  []*draft
	quota  quota
	set    link.SetIndex
	// patterned holds its own and its parts' sets that have patterns, which pass over the jobs that ask.
	patterned []link.SetIndex
	// index is its place in the workflow for any job that none of those matches, once it has one.
	index workflow.ConditionIndex
}

// draft evaluates a condition in a scope. It is nil after a problem, or if c is.
func (x *expander) draft(c *condition, scope workflow.ScopeIndex) *draft {
	if c == nil || x.stopped {
		return nil
	}
	x.fingerprint(c.at, c.variables)
	for s := scope; s != 0 && c.mentioned != nil; s = x.w.Scopes[s].Parent {
		for _, v := range x.w.Scopes[s].Vars {
			if c.mentions(v) {
				x.buffer = appendVar(x.buffer, v)
			}
		}
		x.spend(c.at, len(x.w.Scopes[s].Vars))
	}
	if x.spend(c.at, len(x.buffer)); c.last == nil || c.lastFingerprint != string(x.buffer) {
		c.lastFingerprint = string(x.buffer)
		c.last = x.redraft(c, scope)
	}
	return c.last
}

func (c *condition) mentions(v workflow.Var) bool {
	_, found := slices.BinarySearch(c.mentioned, v.Name)
	return found
}

func (x *expander) redraft(c *condition, scope workflow.ScopeIndex) *draft {
	const entriesPerDraft = 4
	x.spend(c.at, (entriesPerDraft+c.size)*bytesPerEntry)
	d := &draft{source: c, quota: evaluate(x.reading, c.attributes["at-least"], parseQuota)}
	leaf := workflow.Condition{Kind: conditionKinds[c.element]}
	switch leaf.Kind {
	case workflow.Some, workflow.Not:
		for _, part := range c.parts {
			if made := x.draft(part, scope); made != nil {
				d.parts, d.patterned = append(d.parts, made), append(d.patterned, made.patterned...)
			}
		}
		if c.element == "or" {
			d.quota = quota{count: 1}
		}
		return d
	case workflow.FileReady:
		leaf.Path = x.filePath(c.attributes["path"])
		leaf.MinSize = evaluate(x.reading, c.attributes["min-size"], workflow.ParseSize)
		leaf.MinAge = evaluate(x.reading, c.attributes["min-age"], workflow.ParseDuration)
	case workflow.TimeReached:
		leaf.At = evaluate(x.reading, c.attributes["at"], workflow.ParseMoment)
	case workflow.TestPasses:
		if c.script == "" {
			c.script = strings.Clone(c.command.script(x, true, c.at.File))
		}
		leaf.Command = c.script
		leaf.Vars = slices.DeleteFunc(x.w.VarsIn(scope), func(v workflow.Var) bool { return !c.mentions(v) })
		leaf.Vars = slices.SortedFunc(slices.Values(leaf.Vars), func(a, b workflow.Var) int { return cmp.Compare(a.Name, b.Name) })
		leaf.Every = evaluate(x.reading, c.attributes["every"], parseEvery)
		leaf.Timeout = evaluate(x.reading, c.attributes["timeout"], positive(workflow.ParseDuration))
	default:
		return x.withSet(d, c.attributes["jobs"])
	}
	d.index = x.store(c.at, leaf)
	return d
}

// withSet gives d the set of jobs that an attribute names. It is nil after a problem.
func (x *expander) withSet(d *draft, jobs *attribute) *draft {
	if jobs == nil || jobs.broken {
		return nil
	}
	var names []string
	for _, w := range jobs.words {
		name, ok := x.jobName(jobs, w)
		if !ok {
			return nil
		}
		names = append(names, name)
	}
	if names = distinct(withoutEmpty(names)); len(names) == 0 {
		x.fail(jobs, "jobs: it is empty", nameAJob)
		return nil
	}
	key := strings.Join(names, "\x00")
	x.spend(jobs.at, len(key)+len(names)*bytesPerEntry)
	var known bool
	if d.set, known = x.sets[key]; !known {
		d.set = link.SetIndex(len(x.plan.Sets))
		x.sets[key], x.plan.Sets = d.set, append(x.plan.Sets, names)
	}
	if strings.Contains(key, "*") {
		d.patterned = []link.SetIndex{d.set}
	}
	return d
}

var (
	wildcardClass = regexp.MustCompile(`\[.+\]|\{.*,.*\}`)
	shellVariable = regexp.MustCompile(`\$[A-Za-z_(]`)
)

// filePath refuses what only a shell would expand, since such a file would be waited for in vain.
func (x *expander) filePath(a *attribute) string {
	path, ok := x.text(a)
	if !ok || x.refuseEmptyCell(a) || x.refuse(a, cmp.Or(checkPath(path), checkOneLine(path))) {
		return ""
	}
	written := func(form *regexp.Regexp) bool {
		return slices.ContainsFunc(a.words[0], func(p piece) bool { return form.MatchString(p.literal) })
	}
	switch {
	case path == "":
		x.fail(a, "path: it is empty", "name a file")
	case strings.ContainsAny(path, "*?") || written(wildcardClass):
		x.fail(a, fmt.Sprintf("path: %s holds a wildcard", brief(path)), "name one file, or use a <test> such as ls data/*.nc")
	case written(shellVariable):
		x.fail(a, fmt.Sprintf("path: %s holds a $, which no shell expands here", brief(path)), a.advice("use a parameter, or a <test>"))
	}
	return path
}
