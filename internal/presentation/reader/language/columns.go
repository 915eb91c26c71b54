package language

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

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
	punctuation = regexp.MustCompile(`[^\pL\pN_]+`)
)

// fold gives the spellings of one name a common form.
func fold(name string) string {
	return strings.ToLower(strings.Join(strings.Fields(punctuation.ReplaceAllString(name, " ")), "_"))
}

func (u usage) noteAttribute(a *attribute) {
	if u == nil {
		return
	}
	for _, name := range a.variables(nil) {
		u[name] |= inAttribute
	}
}

func (u usage) noteCommand(command string) {
	for _, m := range shellRead.FindAllStringSubmatch(command, -1) {
		u[m[1]] |= inCommand
	}
	for _, m := range shellWrite.FindAllStringSubmatch(command, -1) {
		for name := range strings.FieldsSeq(strings.Join(m[1:], " ")) {
			u[name] |= setByCommand
		}
	}
}

// isSetElsewhere reports whether only commands use a name, and may well have it from somewhere else.
func (u usage) isSetElsewhere(name string) bool {
	return u[name]&inAttribute == 0 && (u[name]&setByCommand != 0 || steersJobs(name) || slices.Contains(ambient, name))
}

// CheckSpelling refuses a command that reads one of its variables in another letter case,
// and so would get an empty value. It may read those that are inherited.
func CheckSpelling(command string, variables []string, inherited map[string]bool) error {
	if len(variables) == 0 || !strings.Contains(command, "$") {
		return nil
	}
	for _, m := range shellRead.FindAllStringSubmatch(command, -1) {
		name := m[1]
		meant := slices.IndexFunc(variables, func(v string) bool { return strings.EqualFold(v, name) })
		if meant < 0 || inherited[name] || slices.Contains(variables, name) {
			continue
		}
		u := usage{}
		if u.noteCommand(command); !u.isSetElsewhere(name) {
			return fmt.Errorf("env has %s, but the command uses $%s; spell them alike, or tell them apart by more than letter case", variables[meant], name)
		}
	}
	return nil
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
	var names []string
	var columns []int // by index in names
	taken := map[string]bool{}
	for i, column := range header {
		name, err := l.columnName(r, column, header, spellings[fold(column)])
		if err == nil && taken[name] {
			err = fmt.Errorf("%s is in the header twice; rename one", brief(name))
		}
		if check(t.Header, err); name != "" {
			names, columns, taken[name] = append(names, name), append(columns, i), true
		}
	}
	if names == nil && found.problems == nil {
		check(t.Header, fmt.Errorf("the header names no variable; %s", nameAdvice))
	}
	for _, row := range t.Rows {
		for _, i := range columns {
			check(row, checkText(row.Cells[i]))
		}
	}
	if len(found.problems) > 0 {
		return nil, found.problems
	}
	return &sequence{
		names: names, length: len(t.Rows),
		value: func(row, name int) string { return t.Rows[row].Cells[columns[name]] },
		row:   func(row int) workflow.Position { return workflow.Position{File: path, Line: t.Rows[row].Line} },
	}, nil
}

// columnName gives a column the spelling that the loop's body uses for it, if
// that is beyond doubt. Otherwise a command would quietly get an empty value.
// A column that is passed over gets "".
func (l *loop) columnName(r *reading, column string, header, spellings []string) (string, error) {
	usedAsIs := slices.Contains(spellings, column)
	others := slices.DeleteFunc(slices.Clone(spellings), func(name string) bool {
		return l.usage.isSetElsewhere(name) || slices.Contains(header, name) || usedAsIs && (r.declared[name] || r.lookup(name) != nil)
	})
	hasNamesake := func(other string) bool { return isName(other) && fold(other) == fold(column) }
	if !isName(column) && (len(others) == 0 || slices.ContainsFunc(header, hasNamesake)) {
		return "", l.checkUnused(r, column, header)
	}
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

// checkUnused refuses $lib-type for a column lib-type, which a shell reads as an empty $lib.
func (l *loop) checkUnused(r *reading, column string, header []string) error {
	if m := shellRead.FindStringSubmatch("$" + column); m != nil {
		isRead := func(other string) bool { return fold(other) == fold(m[1]) }
		if r.lookup(m[1]) != nil || r.declared[m[1]] || l.usage[m[1]]&setByCommand != 0 || slices.ContainsFunc(header, isRead) {
			return nil
		}
	} else if !strings.ContainsFunc(column, unicode.IsLetter) {
		return nil // like $1 or $#
	}
	for _, command := range l.commands {
		if strings.Contains(command, "$"+column) || strings.Contains(command, "${"+column+"}") {
			advice := "rename the column: " + nameAdvice
			if isName(fold(column)) {
				advice = "write $" + fold(column) + " in the command"
			}
			return fmt.Errorf("the loop at %s uses %s, which is not a variable's name; %s", l.at, brief(column), advice)
		}
	}
	return nil
}
