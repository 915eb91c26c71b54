package language

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sluice/internal/presentation/reader/xmldoc"
	"sluice/internal/processing/link"
	"sluice/internal/workflow"
)

// bytesPerEntry is what one more entry in a table is counted as, beside its text.
const bytesPerEntry = 32

// An expander runs a program.
type expander struct {
	*reading
	file     string
	w        *workflow.Workflow
	commands map[string]workflow.CommandIndex
	sound    map[string]bool // scripts whose here-documents all end as written
	scope    workflow.ScopeIndex
	group    workflow.GroupIndex
	scratch  spec // reused, to spare an allocation for each job

	plan         link.Plan
	waitSources  []*attribute       // by index in plan.Waits
	groupSources []*attribute       // by GroupIndex
	jobSources   []*attribute       // by TemplateIndex
	rows         []row              // of tables, each after those of its inner loops
	unmatched    map[unmatched]bool // those reported

	jobDrafts   []jobDrafts // ascending
	groupDrafts map[workflow.GroupIndex]*draft
	sets        map[string]link.SetIndex
	conditions  map[conditionKey]workflow.ConditionIndex
}

func expand(r *reading, p *program) *expander {
	x := &expander{
		reading: r,
		file:    p.at.File,
		w: &workflow.Workflow{
			Priority:   evaluate(r, p.priority, parsePriority),
			MaxJobs:    evaluate(r, p.maxJobs, parseMaxJobs),
			StallAfter: evaluate(r, p.stallAfter, positive(workflow.ParseDuration)),
			Scopes:     []workflow.Scope{{Vars: r.appendEnv(p.params, p.body.env)}},
			Groups:     []workflow.Group{workflow.NoGroup: {}},
		},
		unmatched:    map[unmatched]bool{},
		groupDrafts:  map[workflow.GroupIndex]*draft{},
		sets:         map[string]link.SetIndex{},
		conditions:   map[conditionKey]workflow.ConditionIndex{},
		commands:     map[string]workflow.CommandIndex{},
		sound:        map[string]bool{},
		plan:         link.Plan{Groups: []link.Span{workflow.NoGroup: {}}},
		groupSources: []*attribute{workflow.NoGroup: nil},
	}
	if x.w.Name, _ = r.text(p.name); x.w.Name != "" {
		r.refuse(p.name, checkOneLine(x.w.Name))
	} else {
		x.w.Name = stem(p.at.File)
	}
	x.w.Name = strings.ToValidUTF8(x.w.Name, "_")

	for _, h := range p.hooks {
		h.expand(x)
	}
	x.w.Templates = make([]workflow.Template, 0, len(p.body.items))
	x.reserve(p.at, p.body.leastJobs(x))
	for i, it := range p.body.items {
		if !x.stopped {
			it.expand(x)
		}
		p.body.items[i] = nil // frees a large document as it is expanded
	}
	return x
}

// stem is a file's name without its folder and its last extension.
func stem(path string) string {
	name := filepath.Base(path)
	if extension := filepath.Ext(name); extension != name {
		return strings.TrimSuffix(name, extension)
	}
	return name
}

func (b *block) leastJobs(x *expander) (jobs int) {
	for _, it := range b.items {
		jobs += it.leastJobs(x)
	}
	return min(jobs, MaxJobs+1)
}

// run expands a block once, with these variables and its own <env> in a new scope.
func (x *expander) run(b *block, at workflow.Position, vars []workflow.Var) link.Span {
	first, outer := x.nextJob(), x.scope
	x.scope = x.newScope(at, x.appendEnv(vars, b.env))
	if b.when != nil && x.group != workflow.NoGroup {
		x.groupDrafts[x.group] = x.draft(b.when, x.scope)
	}
	for _, it := range b.items {
		if !x.stopped {
			it.expand(x)
		}
	}
	x.scope = outer
	return link.Span{First: first, End: x.nextJob()}
}

func (x *expander) nextJob() workflow.JobIndex { return workflow.JobIndex(len(x.w.Jobs)) }

// admit stops the reading if so many more jobs would pass the limit.
func (x *expander) admit(at workflow.Position, jobs int) bool {
	if len(x.w.Jobs)+jobs > MaxJobs {
		x.stop(at, fmt.Sprintf("the workflow has more than the limit of %d jobs", MaxJobs), "split it, or give each job more of the work")
	}
	return !x.stopped
}

// reserve makes room for jobs that are certain to come.
func (x *expander) reserve(at workflow.Position, jobs int) {
	if x.admit(at, jobs) {
		x.w.Jobs = slices.Grow(x.w.Jobs, jobs)
		// Most jobs wait for one thing.
		x.plan.Waits, x.waitSources = slices.Grow(x.plan.Waits, jobs), slices.Grow(x.waitSources, jobs)
	}
}

func (r *reading) appendEnv(vars []workflow.Var, env []envVar) []workflow.Var {
	for _, v := range env {
		value, _ := r.text(v.value)
		vars = append(vars, workflow.Var{Name: v.name, Value: value})
	}
	return vars
}

// newScope returns the present scope itself if there is nothing to add to it.
func (x *expander) newScope(at workflow.Position, vars []workflow.Var) workflow.ScopeIndex {
	if len(vars) == 0 {
		return x.scope
	}
	x.spend(at, (1+len(vars))*bytesPerEntry)
	x.w.Scopes = append(x.w.Scopes, workflow.Scope{Parent: x.scope, Vars: vars})
	return workflow.ScopeIndex(len(x.w.Scopes) - 1)
}

// identify gives a job's id or a group's name.
func (x *expander) identify(a *attribute) (string, bool) {
	id, ok := x.text(a)
	if !ok || x.refuseEmptyCell(a) || x.refuse(a, checkID(id)) {
		x.incomplete = true
		return "", false
	}
	return id, true
}

// refuseEmptyCell reports whether a takes an empty value from a table.
func (x *expander) refuseEmptyCell(a *attribute) bool {
	for _, p := range a.words[0] {
		if b := x.lookup(p.variable); b != nil && b.row.Line != 0 && strings.TrimSpace(b.Value) == "" {
			x.fail(a, fmt.Sprintf("%s: ${%s} is empty in the row at %s", a.name, b.Name, b.row), "fill in the cell, or delete the row")
			return true
		}
	}
	return false
}

// wait makes jobs wait for what after, which may be nil, names.
func (x *expander) wait(after *attribute, jobs link.Span) {
	if after == nil {
		return
	}
	for _, w := range after.words {
		if name, ok := x.jobName(after, w); ok && name != "" {
			x.spend(after.at, bytesPerEntry)
			x.plan.Waits = append(x.plan.Waits, link.Wait{Jobs: jobs, For: name})
			x.waitSources = append(x.waitSources, after)
		}
	}
}

// jobName gives one word of after or jobs: an id, a group's name or a pattern.
func (x *expander) jobName(a *attribute, w word) (string, bool) {
	plain := true
	name, ok := x.substitute(a, w, func(b *binding) string {
		if strings.Contains(b.Value, "*") {
			plain = false
			x.fail(a, fmt.Sprintf("%s: ${%s} is %s, which matches no job, as a * in a value is not a wildcard", a.name, b.Name, brief(b.Value)),
				"write the * in the attribute itself")
		}
		return b.Value
	})
	return name, ok && plain
}

type group struct {
	at                   workflow.Position
	name, maxJobs, after *attribute
	body                 *block
}

func (c *compiler) group(e *xmldoc.Element, parent *block) *group {
	return &group{c.at(e), c.identifier(e, "name"), c.attribute(e, "max-jobs"), c.attribute(e, "after"), c.block(e, parent)}
}

func (g *group) leastJobs(x *expander) int { return g.body.leastJobs(x) }

func (g *group) expand(x *expander) {
	outer, maxJobs := x.group, evaluate(x.reading, g.maxJobs, parseMaxJobs)
	name, named := x.identify(g.name)
	if named {
		x.spend(g.at, 4*bytesPerEntry)
		x.group = workflow.GroupIndex(len(x.w.Groups))
		x.w.Groups = append(x.w.Groups, workflow.Group{Name: name, Parent: outer, MaxJobs: maxJobs})
		x.plan.Groups = append(x.plan.Groups, link.Span{})
		x.groupSources = append(x.groupSources, g.name)
	}
	jobs := x.run(g.body, g.at, nil)
	if named {
		x.plan.Groups[x.group] = jobs
	}
	x.group = outer
	x.wait(g.after, jobs)
}
