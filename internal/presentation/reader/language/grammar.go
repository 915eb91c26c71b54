package language

import (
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
		"retries", "retry-delay", "max-memory", "max-walltime", "restartable", "dir", "shell", "modules", "image",
	}
	blockContent = []string{"job", "foreach", "group", "include", "defaults", "env"}
	loopSources  = []string{"range", "values", "csv", "glob"}
)

// grammar is the whole language. A test holds schemas/workflow.xsd to it.
var grammar = map[string]form{
	"workflow": {optional: []string{"name", "priority", "max-jobs"}, children: append([]string{"param", "hook"}, blockContent...)},
	"param":    {required: []string{"name"}, optional: []string{"value"}},
	"hook":     {required: []string{"on"}, optional: []string{"url", "timeout"}, children: []string{"command"}},
	"include":  {required: []string{"file"}},
	"defaults": {optional: settingNames, children: []string{"env", "module", "slurm", "pbs"}},
	"group":    {required: []string{"name"}, optional: []string{"max-jobs", "after"}, children: blockContent},
	"foreach":  {optional: append([]string{"var", "step", "serial"}, loopSources...), children: blockContent},
	"job": {
		required: []string{"id"},
		optional: append([]string{"after"}, settingNames...),
		children: []string{"command", "env", "module", "slurm", "pbs"},
	},
	"command": {optional: []string{"verbatim"}, text: true},
	"env":     {required: []string{"name", "value"}},
	"module":  {required: []string{"name"}},
	"slurm":   {required: []string{"option"}, optional: []string{"value"}},
	"pbs":     {required: []string{"option"}, optional: []string{"value"}},
}

// synonyms holds the words of other systems, which spelling alone would not suggest.
var synonyms = map[string]string{
	"task": "job", "loop": "foreach", "for": "foreach", "script": "command", "cmd": "command", "run": "command",
	"depends": "after", "depends-on": "after", "needs": "after", "requires": "after", "name": "id", "id": "name",
	"cpus": "cores", "cpu": "cores", "threads": "cores", "mem": "memory", "time": "walltime", "timeout": "walltime",
	"partition": "queue", "container": "image", "cwd": "dir", "workdir": "dir", "retry": "retries",
	"default": "value", "href": "file", "src": "file", "path": "file",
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
	case len(homes) > 0:
		cause = fmt.Sprintf("<%s> cannot stand in <%s>", child.Name, parent.Name)
		fix = "move it into " + strings.Join(homes, " or ")
	case len(f.children) > 0:
		fix = suggestKeyword(child.Name, f.children, "it may hold "+strings.Join(f.children, ", "))
	}
	c.add(c.at(child), cause, fix)
}

func suggestKeyword(word string, known []string, otherwise string) string {
	if synonym := synonyms[strings.ToLower(word)]; slices.Contains(known, synonym) {
		word = synonym
	}
	return suggest(word, known, otherwise)
}
