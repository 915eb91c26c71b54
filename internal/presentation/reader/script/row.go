package script

import (
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"sluice/internal/presentation/reader/language"
	"sluice/internal/presentation/reader/table"
	"sluice/internal/workflow"
)

// A header is what the rows of a table share.
type header struct {
	file    string
	names   []string
	columns map[string]int // by every spelling that the script mentions
	refusal error          // why a row cannot be a task's variables
}

// A row gives its values as row.name and row["name"].
type row struct {
	opaque
	*header
	cells []string
}

func (s *session) readCSV(c call) (starlark.Value, error) {
	path, data, err := s.open(c, s.read)
	if err != nil {
		return nil, err
	}
	spellings := map[string][]string{}
	for name := range s.mentioned {
		spellings[language.Fold(name)] = append(spellings[language.Fold(name)], name)
	}
	t, err := table.Parse(path, data, language.MaxJobs, func(column string) bool { return spellings[language.Fold(column)] != nil })
	if err != nil {
		return nil, err
	}
	h := &header{file: path, names: slices.Clone(t.Header.Cells), columns: map[string]int{}}
	for i, name := range t.Header.Cells {
		others := slices.DeleteFunc(slices.Clone(spellings[language.Fold(name)]), func(other string) bool { return slices.Contains(t.Header.Cells, other) })
		for _, spelling := range append(others, name) {
			if _, taken := h.columns[spelling]; taken {
				at := workflow.Position{File: path, Line: t.Header.Line}
				return nil, workflow.Problems{{At: at, Cause: fmt.Sprintf("%q is in the header twice", spelling), Fix: "rename one"}}
			}
			h.columns[spelling] = i
		}
		if slices.Contains(others, language.Fold(name)) {
			h.names[i] = language.Fold(name)
		}
		if err := language.CheckVariableName(h.names[i]); err != nil && language.IsName(h.names[i]) {
			h.refusal = fmt.Errorf("a column of %s: %w", path, err)
		}
	}
	rows := make([]starlark.Value, len(t.Rows))
	for i, r := range t.Rows {
		rows[i] = &row{header: h, cells: r.Cells}
	}
	return starlark.NewList(rows), nil
}

func (r *row) Type() string               { return "row" }
func (r *row) String() string             { return fmt.Sprint("row", r.Items()) }
func (r *row) AttrNames() []string        { return slices.Clone(r.names) }
func (r *row) Iterate() starlark.Iterator { return stringList(r.names).Iterate() }

func (r *row) Attr(name string) (starlark.Value, error) {
	column, ok := r.columns[name]
	if !ok {
		return nil, fmt.Errorf("%s has no column %q; %s", r.file, name, language.Suggest(name, r.names, "it has "+strings.Join(r.names, ", ")))
	}
	return starlark.String(r.cells[column]), nil
}

func (r *row) Get(key starlark.Value) (starlark.Value, bool, error) {
	name, ok := starlark.AsString(key)
	if !ok {
		return nil, false, fmt.Errorf("got %s, want a column's name", key.Type())
	}
	value, err := r.Attr(name)
	return value, err == nil, err
}

func (r *row) Items() (items []starlark.Tuple) {
	for i, name := range r.names {
		items = append(items, starlark.Tuple{starlark.String(name), starlark.String(r.cells[i])})
	}
	return items
}

// variables passes over the columns whose names no variable can have.
func (r *row) variables(visit func(name, value string)) error {
	for i, name := range r.names {
		if language.IsName(name) {
			visit(name, r.cells[i])
		}
	}
	return r.refusal
}
