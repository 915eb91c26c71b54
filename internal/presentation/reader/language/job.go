package language

import (
	"slices"
	"strings"

	"sluice/internal/presentation/reader/xmldoc"
	"sluice/internal/processing/link"
	"sluice/internal/workflow"
)

// A job is a compiled <job>, which a loop may expand many times.
type job struct {
	at         workflow.Position
	parent     *block
	id, after  *attribute
	command    command
	env        []envVar
	settings   []*setting
	when, hung *condition

	// The first expansion sets the rest.
	prepared       bool
	estimate       *setting // apart from settings, since it is no part of the template
	variables      []string // those that the template depends on
	template       workflow.TemplateIndex
	templates      map[string]workflow.TemplateIndex // by fingerprint of variables
	conditionParts int                               // its groups' too
	capsRefused    bool
}

func (c *compiler) job(e *xmldoc.Element, parent *block) *job {
	problems := len(c.problems)
	children := c.check(e)
	wellFormed := len(c.problems) == problems
	j := &job{at: c.at(e), parent: parent, id: c.identifier(e, "id"), after: c.attribute(e, "after"), settings: c.settings(e, children)}
	hasCommand := false
	for _, child := range children {
		switch {
		case child.Name == "env":
			j.env = c.env(child, j.env)
		case child.Name == "when":
			c.soleCondition(child, &j.when)
		case child.Name == "hung":
			c.soleCondition(child, &j.hung)
		case child.Name == "command" && hasCommand:
			c.add(c.at(child), "the job has a second <command>", "put all its lines in one")
		case child.Name == "command":
			j.command, hasCommand = c.command(child), true
		}
	}
	// A command that is mistyped or misplaced has been reported as that.
	if !hasCommand && (wellFormed || len(e.Children) == 0 && strings.TrimSpace(e.Text) == "") {
		c.add(j.at, "the job has no <command>", "add one")
	}
	return j
}

func (j *job) leastJobs(*expander) int { return 1 }

func (j *job) expand(x *expander) {
	if !j.prepared {
		j.prepare(x)
	}
	x.spend(j.at, (1+j.conditionParts)*bytesPerEntry)
	template := j.templateIndex(x)
	made := workflow.Job{
		Command:  j.command.index(x, &x.w.Templates[template]),
		Template: template,
		Scope:    x.newScope(j.at, x.appendEnv(nil, j.env)),
		Group:    x.group,
	}
	if j.estimate != nil {
		if apply := x.parse(j.estimate); apply != nil {
			apply(&x.scratch)
			made.Estimate, made.Estimated = x.scratch.estimate, true
		}
	}
	self := link.Span{First: x.nextJob(), End: x.nextJob()}
	var named bool
	if made.ID, named = x.identify(j.id); named && x.admit(j.at, 1) {
		x.w.Jobs = append(x.w.Jobs, made)
		self.End++
		if j.when != nil || j.hung != nil {
			x.jobDrafts = append(x.jobDrafts, jobDrafts{self.First, x.draft(j.when, made.Scope), x.draft(j.hung, made.Scope)})
		}
	}
	x.wait(j.after, self)
}

func (j *job) prepare(x *expander) {
	j.prepared = true
	waitedFor := j.when.partCount()
	for b := j.parent; b != nil; b = b.parent {
		waitedFor += b.when.partCount()
		if len(b.defaults) > 0 {
			j.settings = slices.Concat(b.defaults, j.settings)
		}
	}
	x.limitParts(j.at, waitedFor)
	j.conditionParts = waitedFor + j.hung.partCount()
	j.settings = slices.DeleteFunc(j.settings, func(s *setting) bool {
		if s.name == "estimate" {
			j.estimate = s
			return true
		}
		j.variables = s.variables(j.variables)
		return false
	})
	if j.variables == nil {
		j.template = j.addTemplate(x)
	} else {
		j.templates = map[string]workflow.TemplateIndex{}
	}
}

func (j *job) templateIndex(x *expander) workflow.TemplateIndex {
	if j.variables == nil {
		return j.template
	}
	fingerprint := x.fingerprint(j.at, j.variables)
	index, known := j.templates[string(fingerprint)]
	if !known {
		key := string(fingerprint)
		index = j.addTemplate(x)
		j.templates[key] = index
	}
	return index
}

func (j *job) addTemplate(x *expander) workflow.TemplateIndex {
	const entriesPerTemplate = 8
	x.scratch = spec{Template: workflow.Template{Source: j.at, Resources: workflow.Resources{Nodes: 1, Cores: 1}}}
	t := &x.scratch.Template
	for _, s := range j.settings {
		if apply := x.parse(s); apply != nil {
			apply(&x.scratch)
			x.spend(j.at, len(t.Options)+len(t.Modules))
		}
	}
	if err := checkCaps(t); err != nil && !j.capsRefused {
		j.capsRefused = true
		x.add(j.at, err.Error(), "raise the cap, which limits what retries ask for")
	}
	x.spend(j.at, len(j.settings)+(entriesPerTemplate+len(t.Options)+len(t.Modules))*bytesPerEntry)
	x.w.Templates = append(x.w.Templates, *t)
	x.jobSources = append(x.jobSources, j.id)
	return workflow.TemplateIndex(len(x.w.Templates) - 1)
}
