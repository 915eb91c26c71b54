package language

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sluice/internal/presentation/reader/xmldoc"
	"sluice/internal/workflow"
)

// Limits on one condition, which the engine walks whenever a part of it changes.
const (
	MaxConditionDepth = 32
	MaxConditionParts = 1000 // with those of the job's groups
)

var conditionKinds = map[string]workflow.ConditionKind{
	"when": workflow.Some, "hung": workflow.Some, "and": workflow.Some, "or": workflow.Some, "some": workflow.Some, "not": workflow.Not,
	"succeeded": workflow.JobsSucceeded, "failed": workflow.JobsFailed, "ended": workflow.JobsEnded, "started": workflow.JobsStarted,
	"file": workflow.FileReady, "time": workflow.TimeReached, "test": workflow.TestPasses,
}

// A condition is a compiled <when> or <hung>, or a part of one.
type condition struct {
	at         workflow.Position
	element    string
	attributes map[string]*attribute
	parts      []*condition
	command    command
	script     string // of command, once it is known

	// These cover the parts too.
	size      int      // how many parts there are, at any depth
	variables []string // those in attributes
	mentioned []string // the words of tests that may be variables, sorted

	// last is its draft when the variables and the mentioned had lastFingerprint.
	last            *draft
	lastFingerprint string
}

// soleCondition compiles a <when> or <hung> into a place that must still be free.
func (c *compiler) soleCondition(e *xmldoc.Element, place **condition) {
	if *place != nil {
		c.add(c.at(e), fmt.Sprintf("there is already a <%s> at %s", e.Name, (*place).at), "put all the parts in one")
		return
	}
	*place = c.condition(e, 0)
}

func (c *compiler) condition(e *xmldoc.Element, depth int) *condition {
	made := &condition{at: c.at(e), element: e.Name, attributes: map[string]*attribute{}}
	if depth > MaxConditionDepth {
		c.stop(made.at, fmt.Sprintf("the condition is nested deeper than the limit of %d", MaxConditionDepth), "give one <and> or <or> many parts")
	}
	if c.stopped {
		return made
	}
	f := grammar[e.Name]
	for _, name := range slices.Concat(f.required, f.optional) {
		if a := c.attribute(e, name); a != nil {
			made.attributes[name], made.variables = a, a.variables(made.variables)
		}
	}
	if e.Name == "test" {
		made.command, made.mentioned = c.command(e), mentionedIn(e.Text)
		return made
	}
	for _, child := range c.check(e) {
		part := c.condition(child, depth+1)
		made.parts, made.size = append(made.parts, part), made.size+1+part.size
		made.variables, made.mentioned = append(made.variables, part.variables...), append(made.mentioned, part.mentioned...)
		if c.limitParts(made.at, made.size); c.stopped {
			return made
		}
	}
	made.variables, made.mentioned = distinct(made.variables), distinct(made.mentioned)
	switch {
	case f.children != nil && len(e.Children) == 0:
		c.add(made.at, fmt.Sprintf("the <%s> is empty", e.Name), `give it a part, like <succeeded jobs="…"/> or <file path="…"/>`)
	case e.Name == "not" && len(made.parts) > 1:
		c.add(made.at, fmt.Sprintf("<not> takes one part, and has %d", len(made.parts)), "put them in an <and> or an <or>")
	}
	return made
}

func (c *condition) partCount() int {
	if c == nil {
		return 0
	}
	return c.size
}

func (r *reading) limitParts(at workflow.Position, parts int) {
	if parts > MaxConditionParts {
		r.stop(at, fmt.Sprintf("the condition has more parts than the limit of %d", MaxConditionParts), `name many jobs in one part, as in jobs="member-*"`)
	}
}

func distinct(words []string) []string {
	slices.Sort(words)
	return slices.Compact(words)
}

var (
	shellWord  = regexp.MustCompile(`[\w./-]+`)
	plainWord  = regexp.MustCompile(`\w+`)
	arithmetic = regexp.MustCompile(`(?s)\(\(.*\)\)|\$\{[^}]*\}`)
)

// mentionedIn lists the words by which a script may read a variable. That takes in
// those without $, as in $((n-1)) and printenv n, but no option and no piece of a path.
func mentionedIn(script string) []string {
	words := shellWord.FindAllString(script, -1)
	for _, m := range shellRead.FindAllStringSubmatch(script, -1) {
		words = append(words, m[1])
	}
	words = append(words, plainWord.FindAllString(strings.Join(arithmetic.FindAllString(script, -1), " "), -1)...)
	return distinct(slices.DeleteFunc(words, func(word string) bool { return !isName(word) }))
}
