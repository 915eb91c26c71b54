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
	file      string
	names     []string         // as written
	exact     map[string]int   // columns by those names
	folded    map[string][]int // and by their folded forms
	variables []string         // "" for a column that gives none
	refusal   error            // why a row cannot be a task's variables
}

func newHeader(file string, written table.Row) (*header, error) {
	h := &header{file: file, names: written.Cells, exact: map[string]int{}, folded: map[string][]int{}, variables: make([]string, len(written.Cells))}
	for i, name := range h.names {
		if _, taken := h.exact[name]; taken {
			at := workflow.Position{File: file, Line: written.Line}
			return nil, workflow.Problems{{At: at, Cause: fmt.Sprintf("%q is in the header twice", name), Fix: "rename one"}}
		}
		h.exact[name], h.folded[language.Fold(name)] = i, append(h.folded[language.Fold(name)], i)
	}
	for i, name := range h.names {
		switch folded := language.Fold(name); {
		case language.IsName(name):
			h.variables[i] = name
			if err := language.CheckVariableName(name); err != nil {
				h.refusal = fmt.Errorf("a column of %s: %w", file, err)
			}
		case len(h.folded[folded]) == 1 && language.CheckVariableName(folded) == nil:
			h.variables[i] = folded
		}
	}
	return h, nil
}

// matches gives the column of exactly this name, or else those that fold like it.
func (h *header) matches(name string) []int {
	if column, ok := h.exact[name]; ok {
		return []int{column}
	}
	return h.folded[language.Fold(name)]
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
	t, err := table.Parse(path, data, language.MaxJobs, func(string) bool { return false })
	if err != nil {
		return nil, err
	}
	if t.Rival != 0 {
		return nil, workflow.Problems{{
			At: workflow.Position{File: path, Line: t.Rival}, Cause: "this line starts with #, and may be a note or the header",
			Fix: "remove the # if it is the header, or else delete the line",
		}}
	}
	h, err := newHeader(path, t.Header)
	if err != nil {
		return nil, err
	}
	rows := make([]starlark.Value, len(t.Rows))
	for i, r := range t.Rows {
		rows[i] = &row{header: h, cells: r.Cells}
	}
	return starlark.NewList(rows), nil
}

func (r *row) Type() string               { return "row" }
func (r *row) String() string             { return fmt.Sprintf("row(%q: %q)", r.names, r.cells) }
func (r *row) AttrNames() []string        { return slices.Clone(r.names) }
func (r *row) Iterate() starlark.Iterator { return stringList(r.names).Iterate() }

func (r *row) Attr(name string) (starlark.Value, error) {
	if name == "get" && r.matches(name) == nil {
		return starlark.NewBuiltin(name, r.getOr), nil
	}
	return r.cell(name)
}

func (r *row) cell(name string) (starlark.Value, error) {
	switch columns := r.matches(name); len(columns) {
	case 0:
		return nil, fmt.Errorf("%s has no column %q; %s", r.file, name, language.Suggest(name, r.names, "it has "+strings.Join(r.names, ", ")))
	case 1:
		return starlark.String(r.cells[columns[0]]), nil
	default:
		return nil, fmt.Errorf("in %s, %q may be %q or %q; spell it as the header does", r.file, name, r.names[columns[0]], r.names[columns[1]])
	}
}

func (r *row) getOr(_ *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, keywords []starlark.Tuple) (starlark.Value, error) {
	var name string
	var fallback starlark.Value = starlark.None
	if err := starlark.UnpackArgs(b.Name(), args, keywords, "name", &name, "default?", &fallback); err != nil || r.matches(name) == nil {
		return fallback, err
	}
	return r.cell(name)
}

func (r *row) Get(key starlark.Value) (starlark.Value, bool, error) {
	name, ok := starlark.AsString(key)
	if !ok {
		return nil, false, fmt.Errorf("got %s, want a column's name", key.Type())
	}
	value, err := r.cell(name)
	return value, err == nil, err
}

// Items gives the row's variables, so that dict(row) serves as env= wherever the row does.
func (r *row) Items() (items []starlark.Tuple) {
	r.export(func(name, value string) {
		items = append(items, starlark.Tuple{starlark.String(name), starlark.String(value)})
	})
	return items
}

func (r *row) export(visit func(name, value string)) {
	for i, name := range r.variables {
		if name != "" {
			visit(name, r.cells[i])
		}
	}
}
