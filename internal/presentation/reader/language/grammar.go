package language

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sluice/internal/presentation/reader/xmldoc"
	"sluice/internal/workflow"
)

// A form is what an element may hold.
type form struct {
	required, optional []string // attributes
	children           []string
	text               bool
}

var (
	settingNames = []string{
		"cores", "nodes", "gpus", "memory", "walltime", "estimate", "priority", "queue", "account",
		"retries", "retry-delay", "max-memory", "max-walltime", "restartable", "dir", "shell", "modules", "image", "deadline",
	}
	blockContent   = []string{"job", "foreach", "group", "include", "defaults", "env"}
	conditionParts = []string{"succeeded", "failed", "ended", "started", "file", "time", "test", "and", "or", "not", "some"}
	onJobs         = form{required: []string{"jobs"}, optional: []string{"at-least"}}
	loopSources    = []string{"range", "values", "csv", "glob"}
)

// grammar is the whole language. A test holds schemas/workflow.xsd to it.
var grammar = map[string]form{
	"workflow": {optional: []string{"name", "priority", "max-jobs", "stall-after"}, children: append([]string{"param", "hook"}, blockContent...)},
	"param":    {required: []string{"name"}, optional: []string{"value"}},
	"hook":     {required: []string{"on"}, optional: []string{"url", "timeout"}, children: []string{"command"}},
	"include":  {required: []string{"file"}},
	"defaults": {optional: settingNames, children: []string{"env", "module", "slurm", "pbs"}},
	"group":    {required: []string{"name"}, optional: []string{"max-jobs", "after"}, children: append([]string{"when"}, blockContent...)},
	"foreach":  {optional: append([]string{"var", "step", "serial"}, loopSources...), children: blockContent},
	"job": {
		required: []string{"id"},
		optional: append([]string{"after"}, settingNames...),
		children: []string{"command", "when", "hung", "env", "module", "slurm", "pbs"},
	},
	"command": {optional: []string{"verbatim"}, text: true},
	"env":     {required: []string{"name", "value"}},
	"module":  {required: []string{"name"}},
	"slurm":   {required: []string{"option"}, optional: []string{"value"}},
	"pbs":     {required: []string{"option"}, optional: []string{"value"}},

	"when":      {children: conditionParts},
	"hung":      {children: conditionParts},
	"and":       {children: conditionParts},
	"or":        {children: conditionParts},
	"not":       {children: conditionParts},
	"some":      {required: []string{"at-least"}, children: conditionParts},
	"succeeded": onJobs,
	"failed":    onJobs,
	"ended":     onJobs,
	"started":   onJobs,
	"file":      {required: []string{"path"}, optional: []string{"min-size", "min-age"}},
	"time":      {required: []string{"at"}},
	"test":      {optional: []string{"every", "timeout", "verbatim"}, text: true},
}

// synonyms holds the words of other systems, which spelling alone would not suggest.
// Each has one or more of ours, of which the place decides.
var synonyms = map[string]string{
	"task": "job jobs", "loop": "foreach", "for": "foreach", "script": "command test", "cmd": "command test", "run": "command test",
	"depends": "after", "depends-on": "after", "needs": "after", "requires": "after", "name": "id jobs path", "id": "name jobs",
	"cpus": "cores", "cpu": "cores", "threads": "cores", "mem": "memory", "time": "walltime", "timeout": "walltime",
	"partition": "queue", "container": "image", "cwd": "dir", "workdir": "dir", "retry": "retries",
	"default": "value", "href": "file", "src": "file path", "path": "file", "file": "path",
	"dependency": "when", "condition": "when", "if": "when", "trigger": "when", "hangdependency": "hung", "sla": "deadline",
	"taskdep": "succeeded", "metataskdep": "succeeded", "afterok": "succeeded", "success": "succeeded", "complete": "succeeded",
	"afternotok": "failed", "failure": "failed", "aborted": "failed", "afterany": "ended", "finished": "ended", "done": "ended",
	"datadep": "file", "exists": "file", "timedep": "time", "clock": "time", "sh": "test", "command": "test", "all": "and", "any": "or",
	"metatask": "foreach jobs", "group": "jobs", "threshold": "at-least", "min": "at-least", "count": "at-least",
	"age": "min-age", "size": "min-size", "interval": "every", "poke_interval": "every",
}

func (f form) takes(attribute string) bool {
	return slices.Contains(f.required, attribute) || slices.Contains(f.optional, attribute)
}

// check reports what is wrong with an element's form, and returns the children that belong in it.
func (c *compiler) check(e *xmldoc.Element) []*xmldoc.Element {
	f, at := grammar[e.Name], c.at(e)
	for _, attr := range e.Attrs {
		if !f.takes(attr.Name) {
			c.add(at, fmt.Sprintf("<%s> has no attribute %q", e.Name, attr.Name), f.adviseOnAttribute(attr.Name))
		}
	}
	for _, name := range f.required {
		if _, ok := e.Lookup(name); !ok {
			c.add(at, fmt.Sprintf("<%s> lacks the attribute %s", e.Name, name), fmt.Sprintf(`add %s="…"`, name))
		}
	}
	if !f.text {
		c.checkNoText(e, e.Text, at)
	}
	children := make([]*xmldoc.Element, 0, len(e.Children))
	for _, child := range e.Children {
		if slices.Contains(f.children, child.Name) {
			children = append(children, child)
		} else {
			c.refuseChild(e, child)
		}
		if !f.text {
			c.checkNoText(e, child.Tail, c.at(child))
		}
	}
	return children
}

func (c *compiler) checkNoText(in *xmldoc.Element, text string, at workflow.Position) {
	if text = strings.TrimSpace(text); text != "" {
		c.add(at, fmt.Sprintf("<%s> holds the stray text %s", in.Name, brief(text)),
			"put a job's command in <command>, and notes in <!-- -->")
	}
}

func (f form) adviseOnAttribute(name string) string {
	known := slices.Concat(f.required, f.optional)
	switch {
	case slices.Contains(f.children, name) && name != "module":
		return fmt.Sprintf("write it as an element, <%s>", name)
	case len(known) == 0:
		return "remove it"
	}
	return suggestKeyword(name, known, "it takes "+strings.Join(known, ", "))
}

func (c *compiler) refuseChild(parent, child *xmldoc.Element) {
	f := grammar[parent.Name]
	cause := fmt.Sprintf("unknown element <%s> in <%s>", child.Name, parent.Name)
	var homes []string
	for _, name := range slices.Sorted(maps.Keys(grammar)) {
		if slices.Contains(grammar[name].children, child.Name) {
			homes = append(homes, "<"+name+">")
		}
	}
	fix := "remove it"
	switch {
	case f.text:
		fix = "write < as &lt;, or put the command inside <![CDATA[ … ]]>"
	case f.takes(child.Name):
		fix = fmt.Sprintf(`write it as an attribute, %s="…"`, child.Name)
	case synonymAmong(child.Name, f.children) != "":
		fix = suggestKeyword(child.Name, f.children, fix)
	case len(homes) > 0:
		cause = fmt.Sprintf("<%s> cannot stand in <%s>", child.Name, parent.Name)
		if slices.Contains(conditionParts, child.Name) {
			homes = []string{"<when>", "<hung>"}
		}
		fix = "move it into " + strings.Join(homes, " or ")
	case len(f.children) > 0:
		fix = suggestKeyword(child.Name, f.children, "it may hold "+strings.Join(f.children, ", "))
	}
	c.add(c.at(child), cause, fix)
}

func suggestKeyword(word string, known []string, otherwise string) string {
	return suggest(cmp.Or(synonymAmong(word, known), word), known, otherwise)
}

func synonymAmong(word string, known []string) string {
	for synonym := range strings.FieldsSeq(synonyms[strings.ToLower(word)]) {
		if slices.Contains(known, synonym) {
			return synonym
		}
	}
	return ""
}
