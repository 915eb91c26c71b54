package language

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sluice/internal/presentation/reader/xmldoc"
	"sluice/internal/workflow"
)

// paramValue is what messages call the value of a <param>.
const paramValue = "param"

type param struct {
	binding
	at           workflow.Position
	includeDepth int
}

func (c *compiler) param(e *xmldoc.Element) {
	c.check(e)
	name, named := e.Lookup("name")
	if !named {
		return
	}
	name = strings.TrimSpace(name)
	subject := &attribute{name: paramValue, at: c.at(e)}
	c.refuse(subject, checkVariableName(name))

	earlier, fallback := c.params[name], c.attribute(e, "value")
	if earlier != nil && (earlier.includeDepth < len(c.open) || fallback == nil) {
		return // the including file decides
	}
	value, known := c.given[name]
	switch {
	case known:
		known = !c.refuse(subject, checkText(value))
	case fallback != nil:
		fallback.name = paramValue
		value, known = c.text(fallback)
	default:
		c.add(c.at(e), fmt.Sprintf("the parameter %s has no value", name), fmt.Sprintf("give one with --set %s=…", name))
	}

	if earlier == nil {
		v := workflow.Var{Name: name, Value: value}
		c.params[name] = &param{binding{Var: v, isParam: true, unknown: !known}, c.at(e), len(c.open)}
		c.program.params = append(c.program.params, v)
	} else if earlier.Value != value {
		c.add(c.at(e), fmt.Sprintf("the parameter %s already has another value at %s", name, earlier.at),
			"keep one, and to override an included file's, declare yours above the <include>")
	}
}

// checkGiven reports values for parameters that the document does not declare.
func (c *compiler) checkGiven() {
	if c.incomplete {
		return
	}
	declared := slices.Sorted(maps.Keys(c.params))
	fix := "the workflow has no <param>"
	if len(declared) > 0 {
		fix = "the workflow has " + strings.Join(declared, ", ")
	}
	for _, name := range slices.Sorted(maps.Keys(c.given)) {
		if c.params[name] == nil && !c.stopped {
			c.record(workflow.Problem{
				At: workflow.Position{File: c.open[0]}, UnknownParam: name,
				Cause: fmt.Sprintf("--set names the unknown parameter %s", brief(name)), Fix: suggest(name, declared, fix),
			})
		}
	}
}
