package language

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"sluice/internal/presentation/reader/table"
	"sluice/internal/workflow"
)

// A usage is how the body of a loop over a table uses names. It tells which
// row is the header, and shows a column that is spelt otherwise than it is used.
type usage map[string]use

type use uint8

const (
	inAttribute use = 1 << iota
	inCommand
	setByCommand
)

var (
	shellRead  = regexp.MustCompile(`\$(?:\{[#!]?)?([A-Za-z_]\w*)`)
	shellWrite = regexp.MustCompile(`(?m)(?:^|[;&|({]|\b(?:export|local|declare|readonly|then|else|do)\s)\s*(\w+)=|\bfor\s+(\w+)\s|\bread\s([\w \t-]+)`)
	// ambient variables are those that a command may well expect from the submitter.
	ambient     = strings.Fields("USER LOGNAME HOST HOSTNAME TERM DISPLAY EDITOR MAIL TZ SCRATCH WORK PROJECT")
	underscores = strings.NewReplacer(" ", "_", "-", "_", ".", "_")
)

// fold gives the spellings of one name a common form.
func fold(name string) string { return underscores.Replace(strings.ToLower(name)) }

func (u usage) noteAttribute(a *attribute) {
	if u == nil {
		return
	}
	for _, name := range a.variables(nil) {
		u[name] |= inAttribute
	}
}

func (u usage) noteCommand(command string) {
	if u == nil {
		return
	}
	for _, m := range shellRead.FindAllStringSubmatch(command, -1) {
		u[m[1]] |= inCommand
	}
	for _, m := range shellWrite.FindAllStringSubmatch(command, -1) {
		for name := range strings.FieldsSeq(strings.Join(m[1:], " ")) {
			u[name] |= setByCommand
		}
	}
}

func (l *loop) table(r *reading, path string) (*sequence, error) {
	data, err := r.read(l.source, path)
	if err != nil {
		return nil, err
	}
	for b := l.body.parent; b != nil; b = b.parent {
		for _, s := range b.defaults {
			l.usage.noteAttribute(s.attribute)
		}
	}
	spellings := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(l.usage)) {
		if l.usage[name]&(inAttribute|inCommand) != 0 {
			spellings[fold(name)] = append(spellings[fold(name)], name)
		}
	}
	t, err := table.Parse(path, data, MaxJobs, func(column string) bool { return spellings[fold(column)] != nil })
	if err != nil {
		return nil, err
	}

	var found report
	check := func(row table.Row, err error) {
		if err != nil {
			found.refuse(&attribute{name: "column", at: workflow.Position{File: path, Line: row.Line}}, err)
		}
	}
	header := t.Header.Cells
	names, taken := make([]string, len(header)), map[string]bool{}
	for i, column := range header {
		names[i], err = l.columnName(r, column, header, spellings[fold(column)])
		if err == nil && taken[names[i]] {
			err = fmt.Errorf("%s is in the header twice; rename one", brief(names[i]))
		}
		taken[names[i]] = true
		check(t.Header, err)
	}
	for _, row := range t.Rows {
		for _, cell := range row.Cells {
			check(row, checkText(cell))
		}
	}
	if len(found.problems) > 0 {
		return nil, found.problems
	}
	return &sequence{names, len(t.Rows), func(row, column int) string { return t.Rows[row].Cells[column] }}, nil
}

// columnName gives a column the spelling that the loop's body uses for it, if
// that is beyond doubt. Otherwise a command would quietly get an empty value.
func (l *loop) columnName(r *reading, column string, header, spellings []string) (string, error) {
	usedAsIs := slices.Contains(spellings, column)
	others := slices.DeleteFunc(slices.Clone(spellings), func(name string) bool {
		elsewhere := l.usage[name]&inAttribute == 0 &&
			(l.usage[name]&setByCommand != 0 || steersJobs(name) || slices.Contains(ambient, name))
		return elsewhere || slices.Contains(header, name) || usedAsIs && (r.declared[name] || r.lookup(name) != nil)
	})
	if len(others) == 0 {
		return column, checkVariableName(column)
	}
	name := others[0]
	mayBeInherited := l.usage[name]&inAttribute == 0 && name == strings.ToUpper(name)
	if usedAsIs || len(others) > 1 || mayBeInherited || r.lookup(name) != nil {
		return column, fmt.Errorf("the header says %s, but the loop at %s uses %s; spell them alike, or tell them apart by more than letter case",
			brief(column), l.at, strings.Join(others, " and "))
	}
	return name, checkVariableName(name)
}
