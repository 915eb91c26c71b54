package language

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"sluice/internal/presentation/reader/xmldoc"
	"sluice/internal/workflow"
)

// A program is a compiled document.
type program struct {
	at                      workflow.Position
	name, priority, maxJobs *attribute
	stallAfter              *attribute
	params                  []workflow.Var
	hooks                   []hook
	body                    *block
}

// A block is the content of <workflow>, <group> or <foreach>.
type block struct {
	parent   *block
	defaults []*setting
	env      []envVar
	items    []item
	when     *condition // of a group
	// lastDefault holds, by attribute, the latest default and how many items stood before it.
	lastDefault map[string]placedDefault
}

type placedDefault struct {
	at          workflow.Position
	itemsBefore int
}

// An item is a job, a group or a loop.
type item interface {
	expand(*expander)
	// leastJobs is a lower bound on the jobs that expand would add.
	leastJobs(*expander) int
}

type envVar struct {
	name  string
	value *attribute
}

type compiler struct {
	*reading
	given    map[string]string
	program  program
	open     []string // the document, and the includes being read
	includes int
	depth    int
	loops    []*loop // the enclosing ones
}

func compile(r *reading, doc Document, given map[string]string) *program {
	c := &compiler{reading: r, given: given, open: []string{doc.File}}
	c.program = program{
		at:         c.at(doc.Root),
		name:       c.attribute(doc.Root, "name"),
		priority:   c.attribute(doc.Root, "priority"),
		maxJobs:    c.attribute(doc.Root, "max-jobs"),
		stallAfter: c.attribute(doc.Root, "stall-after"),
	}
	c.program.body = c.block(doc.Root, nil)
	c.checkGiven()
	return &c.program
}

func (c *compiler) at(e *xmldoc.Element) workflow.Position {
	return workflow.Position{File: c.open[len(c.open)-1], Line: e.Line}
}

func (c *compiler) block(e *xmldoc.Element, parent *block) *block {
	b := &block{parent: parent, lastDefault: map[string]placedDefault{}}
	problems := len(c.problems)
	c.fill(b, e)
	if len(b.items) == 0 && len(c.problems) == problems {
		c.add(c.at(e), fmt.Sprintf("the <%s> has no jobs", e.Name), `add one, like <job id="a"><command>date</command></job>`)
	}
	return b
}

func (c *compiler) fill(b *block, e *xmldoc.Element) {
	c.depth++
	defer func() { c.depth-- }()
	if c.depth > xmldoc.MaxDepth {
		c.stop(c.at(e), fmt.Sprintf("elements and includes are nested deeper than the limit of %d", xmldoc.MaxDepth), "")
	}
	children := c.check(e)
	e.Children = nil
	for i, child := range children {
		if c.stopped {
			return
		}
		switch child.Name {
		case "job":
			if child.Series != nil {
				b.items = append(b.items, c.series(child.Series, b))
			} else {
				b.items = append(b.items, c.job(child, b))
			}
		case "group":
			b.items = append(b.items, c.group(child, b))
		case "foreach":
			b.items = append(b.items, c.loop(child, b))
		case "defaults":
			c.defaults(child, b)
		case "env":
			b.env = c.env(child, b.env)
		case "when":
			c.soleCondition(child, &b.when)
		case "param":
			c.param(child)
		case "hook":
			c.hook(child)
		case "include":
			c.include(child, b)
		}
		children[i] = nil // frees a large document as it is compiled
	}
}

func (c *compiler) defaults(e *xmldoc.Element, b *block) {
	for _, attr := range e.Attrs {
		if earlier, ok := b.lastDefault[attr.Name]; ok && earlier.itemsBefore < len(b.items) {
			c.add(c.at(e), fmt.Sprintf("%s already has a default at %s, and defaults also apply to the jobs above them", attr.Name, earlier.at),
				"put each <defaults> with its jobs in a <group>")
		}
		b.lastDefault[attr.Name] = placedDefault{c.at(e), len(b.items)}
	}
	children := c.check(e)
	b.defaults = append(b.defaults, c.settings(e, children)...)
	for _, child := range children {
		if child.Name == "env" {
			b.env = c.env(child, b.env)
		}
	}
}

// settings compiles those of a <job> or <defaults>.
func (c *compiler) settings(e *xmldoc.Element, children []*xmldoc.Element) []*setting {
	var settings []*setting
	add := func(a *attribute) {
		s := &setting{attribute: a}
		if a.variables(nil) == nil {
			s.fixed = c.parse(s)
		}
		settings = append(settings, s)
	}
	for _, attr := range e.Attrs {
		if slices.Contains(settingNames, attr.Name) {
			add(c.attribute(e, attr.Name))
		}
	}
	for _, child := range children {
		if child.Name != "module" && child.Name != "slurm" && child.Name != "pbs" {
			continue
		}
		c.check(child)
		if a := c.attribute(child, grammar[child.Name].required[0]); a != nil {
			if value := c.attribute(child, "value"); value != nil {
				a.words, a.broken = append(a.words, value.words...), a.broken || value.broken
			}
			a.name = child.Name
			add(a)
		}
	}
	return settings
}

func (c *compiler) env(e *xmldoc.Element, env []envVar) []envVar {
	c.check(e)
	name, named := e.Lookup("name")
	name = strings.TrimSpace(name)
	if named {
		c.refuse(&attribute{name: "env", at: c.at(e)}, checkEnvName(name))
	}
	c.declared[name] = true
	return append(env, envVar{name, c.attribute(e, "value")})
}

var listAttributes = []string{"after", "jobs", "values", "modules", "shell"}

// attribute compiles one of an element's attributes, or returns nil if it is not there.
func (c *compiler) attribute(e *xmldoc.Element, name string) *attribute {
	text, ok := e.Lookup(name)
	if !ok {
		return nil
	}
	a := &attribute{name: name, at: c.at(e)}
	texts := []string{text}
	if slices.Contains(listAttributes, name) {
		texts = strings.Fields(text)
	} else if name != "value" {
		texts[0] = strings.TrimSpace(text)
	}
	for _, text := range texts {
		if w, err := parseWord(text); c.refuse(a, err) || c.refuse(a, checkText(text)) {
			a.broken = true
		} else {
			a.words = append(a.words, w)
		}
	}
	for _, l := range c.loops {
		l.usage.noteAttribute(a)
	}
	return a
}

// identifier compiles a job's id or a group's name.
func (c *compiler) identifier(e *xmldoc.Element, name string) *attribute {
	a := c.attribute(e, name)
	if a == nil || a.broken {
		return a
	}
	w := a.words[0]
	if slices.ContainsFunc(w, func(p piece) bool { return strings.ContainsFunc(p.literal, unicode.IsSpace) }) {
		c.fail(a, fmt.Sprintf("%s: %s holds white space, so after could not name it", name, brief(e.Get(name))), "use - or _")
	}
	if len(c.loops) > 0 || a.variables(nil) != nil {
		c.namePrefixes[w[0].literal] = true
	}
	return a
}
