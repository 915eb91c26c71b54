package pbs

import (
	"fmt"
	"html"
	"regexp"
	"strings"
	"time"
)

type attribute struct{ name, value string }

// A record is the status of a job, a queue, a node or the server.
type record struct {
	id         string
	attributes []attribute
}

func (r *record) add(name, value string) { r.addIf(true, name, value) }

func (r *record) addIf(set bool, name, value string) {
	if set && value != "" {
		r.attributes = append(r.attributes, attribute{name, value})
	}
}

func (r *record) get(name string) string {
	for _, a := range r.attributes {
		if a.name == name {
			return a.value
		}
	}
	return ""
}

// A group is a lone attribute, or those such as Resource_List.* that nest under one name.
type group struct {
	attribute
	members []attribute
}

func (r *record) groups() (groups []group) {
	for _, a := range r.attributes {
		name, member, nested := strings.Cut(a.name, ".")
		if len(groups) == 0 || groups[len(groups)-1].name != name {
			groups = append(groups, group{attribute: attribute{name, a.value}})
		}
		if last := &groups[len(groups)-1]; nested {
			last.members = append(last.members, attribute{member, a.value})
		}
	}
	return groups
}

func truth(b bool) string { return map[bool]string{false: "False", true: "True"}[b] }

// garble is what OpenPBS does to bytes outside printable ASCII: it takes them all for control characters.
func garble(text string) string {
	var b []byte
	for _, c := range []byte(text) {
		if int8(c) < ' ' && c != '\n' && c != '\t' {
			b = append(b, '^', c+'@')
		} else {
			b = append(b, c)
		}
	}
	return string(b)
}

func (c *call) printFull(heading string, records []record, wide bool) {
	const width = 78
	for _, r := range records {
		fmt.Fprintf(&c.stdout, "%s: %s\n", heading, r.id)
		for _, a := range r.attributes {
			line := "    " + a.name + " = " + dialect(c.Server, garble(a.value), a.value)
			for room := width; len(line) > room && !wide; room = width - 8 {
				fmt.Fprint(&c.stdout, line[:room], "\n\t")
				line = line[room:]
			}
			fmt.Fprintln(&c.stdout, line)
		}
		fmt.Fprintln(&c.stdout)
	}
}

func (c *call) printTable(records []record) {
	cut := func(text string, width int) string {
		if len(text) > width {
			return text[:width-1] + "*"
		}
		return text
	}
	for i, r := range records {
		if i == 0 {
			fmt.Fprint(&c.stdout, "Job id            Name             User              Time Use S Queue\n",
				"----------------  ---------------- ----------------  -------- - -----\n")
		}
		fmt.Fprintf(&c.stdout, "%-17s %-16s %-17s %8d %s %-16s\n", cut(r.id, 17), cut(r.get("Job_Name"), 16), c.user, 0, r.get("job_state"), r.get("queue"))
	}
}

// numberLike is wider than JSON's numbers, and such values go unquoted all the same.
var numberLike = regexp.MustCompile(`^[-+]?(([1-9]\d*|0)\.?\d*|\.\d+)(e\d+)?$`)

// jsonValue leaves backslashes as they are.
func jsonValue(text string) string {
	if numberLike.MatchString(text) && !strings.HasPrefix(text, "00") {
		return text
	}
	return `"` + strings.NewReplacer(`"`, `\"`, "\n", `\n`, "\t", `\t`).Replace(garble(text)) + `"`
}

func jsonObject(members []attribute) string {
	lines := make([]string, len(members))
	for i, m := range members {
		lines[i] = `    "` + m.name + `":` + strings.ReplaceAll(m.value, "\n", "\n    ")
	}
	return "{\n" + strings.Join(lines, ",\n") + "\n}"
}

func (g group) json() string {
	if g.name == "Variable_List" {
		for variable := range strings.SplitSeq(g.value, ",") {
			name, value, _ := strings.Cut(variable, "=")
			g.members = append(g.members, attribute{name, value})
		}
	}
	if g.members == nil {
		return jsonValue(g.value)
	}
	for i, m := range g.members {
		g.members[i].value = jsonValue(m.value)
	}
	return jsonObject(g.members)
}

// printJSON prints a valid and empty answer also after a failure.
func (c *call) printJSON(key string, records []record) {
	top := []attribute{{"timestamp", fmt.Sprint(time.Now().Unix())}, {"pbs_version", jsonValue(c.version())}, {"pbs_server", jsonValue(c.Name)}}
	var objects []attribute
	for _, r := range records {
		var members []attribute
		for _, g := range r.groups() {
			members = append(members, attribute{g.name, g.json()})
		}
		objects = append(objects, attribute{r.id, jsonObject(members)})
	}
	if objects != nil {
		top = append(top, attribute{key, jsonObject(objects)})
	}
	fmt.Fprintln(&c.stdout, jsonObject(top))
}

// printXML prints nothing when there is nothing to list.
func (c *call) printXML(kind, key string, records []record) {
	tag := func(name string, content ...string) string {
		return "<" + name + ">" + strings.Join(content, "") + "</" + name + ">"
	}
	var all []string
	for _, r := range records {
		fields := []string{tag(key, r.id)}
		for _, g := range r.groups() {
			var content []string
			if g.members == nil {
				content = []string{html.EscapeString(g.value)}
			}
			for _, m := range g.members {
				content = append(content, tag(m.name, html.EscapeString(m.value)))
			}
			fields = append(fields, tag(g.name, content...))
		}
		all = append(all, tag(kind, fields...))
	}
	if records != nil {
		fmt.Fprintln(&c.stdout, tag("Data", all...))
	}
}
