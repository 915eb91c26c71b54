package language

import (
	"fmt"
	"slices"
	"strings"

	"sluice/internal/presentation/reader/xmldoc"
	"sluice/internal/processing/link"
	"sluice/internal/workflow"
)

// A loop is a compiled <foreach>.
type loop struct {
	at           workflow.Position
	variable     string
	source       *attribute // range, values, csv or glob; nil after a problem
	step, serial *attribute
	body         *block
	usage        usage    // nil unless the source is a table
	commands     []string // those of the body, if the source is a table

	variables []string // those that the source depends on
	// last is the source's value when those variables had lastFingerprint.
	last            *sequence
	lastFingerprint *string
}

// A sequence is the iterations of a loop: at least one.
type sequence struct {
	names  []string
	length int
	value  func(iteration, name int) string
	row    func(iteration int) workflow.Position // nil unless the source is a table
}

// A row is a table's row, with the jobs made from it.
type row struct {
	at   workflow.Position
	jobs link.Span
}

func (c *compiler) loop(e *xmldoc.Element, parent *block) *loop {
	l := &loop{at: c.at(e), variable: strings.TrimSpace(e.Get("var")), step: c.attribute(e, "step"), serial: c.attribute(e, "serial")}
	l.source = c.loopSource(e, l)
	l.variables = l.step.variables(l.source.variables(nil))
	c.declared[l.variable] = true
	if l.source != nil && l.source.name == "csv" {
		l.usage = usage{}
	}
	c.loops = append(c.loops, l)
	l.body = c.block(e, parent)
	c.loops = c.loops[:len(c.loops)-1]
	return l
}

func (c *compiler) loopSource(e *xmldoc.Element, l *loop) *attribute {
	var sources []*attribute
	for _, name := range loopSources {
		if a := c.attribute(e, name); a != nil {
			sources = append(sources, a)
		}
	}
	if len(sources) != 1 {
		c.add(l.at, "<foreach> takes exactly one of "+strings.Join(loopSources, ", "), "nest loops to combine them")
		return nil
	}
	source := sources[0]
	if l.step != nil && source.name != "range" {
		c.add(l.at, "step goes only with range", "remove it")
	}
	switch {
	case source.name == "csv" && l.variable != "":
		c.add(l.at, "a loop over csv takes its variables from the header", "remove var")
	case source.name == "csv":
	case l.variable == "":
		c.add(l.at, "<foreach> lacks the attribute var", `add var="…" to name the loop's variable`)
		return nil
	default:
		c.refuse(&attribute{name: "var", at: l.at}, checkVariableName(l.variable))
	}
	return source
}

// sequence evaluates the source under the present bindings. It is nil after a problem.
func (l *loop) sequence(x *expander) *sequence {
	if l.source == nil || l.source.broken {
		return nil
	}
	if now := x.fingerprint(l.at, l.variables); l.lastFingerprint == nil || *l.lastFingerprint != string(now) {
		l.lastFingerprint = new(string(now))
		var err error
		l.last, err = l.evaluate(x.reading)
		x.refuse(l.source, err)
	}
	return l.last
}

// leastJobs multiplies out the loops that do not depend on one another's variables.
func (l *loop) leastJobs(x *expander) int {
	for _, name := range l.variables {
		if b := x.lookup(name); b == nil || b.unknown {
			return 1
		}
	}
	s := l.sequence(x)
	if s == nil {
		return 1
	}
	outer := x.bind(s.names)
	jobs := min(s.length, MaxJobs+1) * max(l.body.leastJobs(x), 1)
	x.bindings = x.bindings[:outer]
	if x.admit(l.at, jobs) {
		return jobs
	}
	return 1
}

// bind adds variables that have no values yet, and returns where they start.
func (x *expander) bind(names []string) int {
	outer := len(x.bindings)
	for _, name := range names {
		x.bindings = append(x.bindings, binding{Var: workflow.Var{Name: name}, unknown: true})
	}
	return outer
}

func (l *loop) expand(x *expander) {
	serial, s := evaluate(x.reading, l.serial, parseBool), l.sequence(x)
	if s == nil {
		x.incomplete = true
		return
	}
	if x.reserve(l.at, l.leastJobs(x)); x.stopped {
		return
	}
	x.w.Scopes = slices.Grow(x.w.Scopes, s.length)
	outer := x.bind(s.names)
	var before link.Span
	for i := 0; i < s.length && !x.stopped; i++ {
		vars := make([]workflow.Var, len(s.names), len(s.names)+len(l.body.env))
		var from workflow.Position
		if s.row != nil {
			from = s.row(i)
		}
		for n, name := range s.names {
			vars[n] = workflow.Var{Name: name, Value: s.value(i, n)}
			x.bindings[outer+n] = binding{Var: vars[n], row: from}
		}
		jobs := x.run(l.body, l.at, vars)
		if jobs.First == jobs.End { // only after a problem, which further iterations would repeat
			x.incomplete = true
			break
		}
		if s.row != nil {
			x.rows = append(x.rows, row{from, jobs})
		}
		if serial && i > 0 {
			step := link.Step{Jobs: jobs, Before: before}
			if before.End-before.First > 1 {
				step.Name = fmt.Sprintf("%s=%s", s.names[0], workflow.Quote(s.value(i-1, 0)))
			}
			x.spend(l.at, bytesPerEntry+len(step.Name))
			x.plan.Steps = append(x.plan.Steps, step)
		}
		before = jobs
	}
	x.bindings = x.bindings[:outer]
}
