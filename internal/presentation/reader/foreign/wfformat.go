package foreign

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"sluice/internal/presentation/reader/language"
	"sluice/internal/presentation/reader/xmldoc"
	"sluice/internal/workflow"
)

// WfFormat translates a WfCommons document in UTF-8, version 1.0 to 1.5.
// The element is nil if the problems leave nothing to check.
func WfFormat(file string, text []byte) (*xmldoc.Element, workflow.Problems) {
	f := &wfFormat{graph: graph{file: file, line: 1}, json: newJSONWalker(text)}
	if err := f.walk(); err != nil {
		line, cause := f.json.explain(err)
		f.fail(line, cause, "")
		return nil, f.problems
	}
	switch {
	case f.specified != nil:
		f.addTasks(f.specified, func(t wfTask) scalar { return cmp.Or(t.ID, t.Name) })
	case f.listed != nil:
		f.addTasks(f.listed, nameOrID(f.listed))
	default:
		f.fail(1, "this JSON is not a WfFormat workflow, or has no tasks",
			"list them under workflow.specification.tasks, workflow.tasks or workflow.jobs")
		return nil, f.problems
	}
	return f.document()
}

type wfFormat struct {
	graph
	json                *jsonWalker
	listed              []wfTask // up to version 1.4
	specified, executed []wfTask // from version 1.5
}

// A wfTask has the fields that any version gives a task, in either of its lists.
type wfTask struct {
	ID, Name          scalar
	Parents, Children []scalar
	Runtime           scalar
	RuntimeInSeconds  scalar
	Cores, CoreCount  scalar
	Category          scalar
	Arguments         []scalar
	Command           struct {
		Program   scalar
		Arguments []scalar
	}
	line int
}

func (f *wfFormat) walk() error {
	tasksInto := func(list *[]wfTask) func() error {
		return func() error {
			return f.json.array(func(line int) error {
				if len(*list) == language.MaxJobs {
					return fmt.Errorf("there are more tasks than the limit of %d jobs", language.MaxJobs)
				}
				*list = append(*list, wfTask{line: line})
				return f.json.Decode(&(*list)[len(*list)-1])
			})
		}
	}
	return f.json.document(f.json.object(fields{
		"name": func() error { return f.json.Decode((*scalar)(&f.name)) },
		"workflow": f.json.object(fields{
			"jobs":          tasksInto(&f.listed),
			"tasks":         tasksInto(&f.listed),
			"specification": f.json.object(fields{"tasks": tasksInto(&f.specified)}),
			"execution":     f.json.object(fields{"tasks": tasksInto(&f.executed)}),
		}),
	}))
}

// nameOrID picks what the dependencies of a document before 1.5 refer to: names
// by the specification, but ids in what some generators write.
func nameOrID(tasks []wfTask) func(wfTask) scalar {
	names, ids := map[scalar]bool{}, map[scalar]bool{}
	for _, t := range tasks {
		names[t.Name], ids[t.ID] = true, true
	}
	namesFit, idsFit := len(names) == len(tasks), len(ids) == len(tasks) && !ids[""]
	for _, t := range tasks {
		for _, other := range slices.Concat(t.Parents, t.Children) {
			namesFit, idsFit = namesFit && names[other], idsFit && ids[other]
		}
	}
	if idsFit && !namesFit {
		return func(t wfTask) scalar { return t.ID }
	}
	return func(t wfTask) scalar { return cmp.Or(t.Name, t.ID) }
}

func (f *wfFormat) addTasks(tasks []wfTask, idOf func(wfTask) scalar) {
	records := make(map[scalar]*wfTask, len(f.executed))
	for i, t := range f.executed {
		records[t.ID] = &f.executed[i]
	}
	for _, t := range tasks {
		id, record := string(idOf(t)), cmp.Or(records[t.ID], &t)
		f.tasks = append(f.tasks, task{
			id:      id,
			line:    t.line,
			command: record.commandLine(),
			runtime: string(cmp.Or(record.RuntimeInSeconds, record.Runtime)),
			cores:   string(cmp.Or(record.CoreCount, record.Cores)),
		})
		for _, parent := range t.Parents {
			f.edges = append(f.edges, edge{string(parent), id, t.line})
		}
		for _, child := range t.Children {
			f.edges = append(f.edges, edge{id, string(child), t.line})
		}
	}
}

var (
	serialNumber = regexp.MustCompile(`_(ID)?\d+$`)
	redirection  = regexp.MustCompile(`^(<|[12&]?>>?)$`)
)

func (t *wfTask) commandLine() string {
	program := strings.TrimSpace(string(t.Command.Program))
	if program == "" && t.Arguments != nil { // version 1.0 has the program only in the name
		program = cmp.Or(string(t.Category), serialNumber.ReplaceAllString(string(t.Name), ""))
	}
	var arguments []string
	for _, argument := range slices.Concat(t.Command.Arguments, t.Arguments) {
		arguments = append(arguments, string(argument))
	}
	words := quoteAll(arguments)
	switch {
	case program == "":
		return failing("the file records no command for this task; use --replay")
	case len(arguments) == 0 && strings.ContainsAny(program, " \n"):
		return program // Nextflow records a whole script
	case len(arguments) > 0 && path.Base(arguments[0]) == program:
		// Makeflow records the words of a shell line.
		for i, argument := range arguments {
			if argument == "2>&1" || redirection.MatchString(argument) && i+1 < len(arguments) {
				words[i] = argument
			}
		}
		return strings.Join(words, " ")
	}
	return strings.Join(append([]string{workflow.Quote(program)}, words...), " ")
}

// A scalar is a JSON string, number or boolean, as text. Writers mix them up.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"', '[', '{', 'n':
		return json.Unmarshal(data, (*string)(s))
	}
	*s = scalar(data)
	return nil
}
