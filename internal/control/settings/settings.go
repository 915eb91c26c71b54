// Package settings reads TOML files into structs. It names the file, line and key of
// each mistake, and keeps every setting that is sound.
package settings

import (
	"encoding"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"

	"sluice/internal/workflow"
)

// A Reader gathers the settings of several files, later ones over earlier ones.
type Reader struct {
	// Vital is a top-level key without which nothing can be done.
	Vital    string
	Problems workflow.Problems
	// VitalProblems are those that leave the Vital key in doubt.
	VitalProblems workflow.Problems

	file    string
	topKeys map[string]bool
	text    string                       // of all files, in lower case
	places  map[string]workflow.Position // by dotted key
}

// A Composite is a field that reads itself, such as a set of named sections.
type Composite interface {
	Read(r *Reader, key string, value any)
}

// ReadFile sets the fields of a struct whose toml tags a file names. The file may be missing.
func (r *Reader) ReadFile(path string, target any) {
	if r.file = path; r.places == nil {
		r.places = map[string]workflow.Position{}
	}
	r.topKeys = map[string]bool{}
	for field := range reflect.TypeOf(target).Elem().Fields() {
		r.topKeys[field.Tag.Get("toml")] = true
	}
	known := len(r.Problems)
	r.readFile(target)
	slices.SortStableFunc(r.Problems[known:], func(a, b workflow.Problem) int { return a.At.Line - b.At.Line })
}

// Err gives the Problems, if there are any.
func (r *Reader) Err() error {
	if r.Problems == nil {
		return nil
	}
	return r.Problems
}

// Mentions reports whether any file, sound or not, has a word in it.
func (r *Reader) Mentions(word string) bool { return strings.Contains(r.text, word) }

func (r *Reader) add(at workflow.Position, cause string, vital bool) {
	problem := workflow.Problem{At: at, Cause: cause}
	if r.Problems = append(r.Problems, problem); vital {
		r.VitalProblems = append(r.VitalProblems, problem)
	}
}

// Refuse notes a mistake in a key's value.
func (r *Reader) Refuse(key, cause string) {
	r.add(r.Place(key), key+": "+cause, strings.EqualFold(key, r.Vital))
}

// Mistake is for one that shows only when a value is used. Settings that came from no file have no reader.
func (r *Reader) Mistake(key string, failure error) error {
	problem := workflow.Problem{Cause: key + ": " + failure.Error()}
	if r != nil {
		problem.At = r.Place(key)
	}
	return workflow.Problems{problem}
}

// Section puts a section's values into a struct, and reports whether they were all sound.
func (r *Reader) Section(key string, value, target any) bool {
	known := len(r.Problems)
	if table, ok := value.(map[string]any); ok {
		r.setTable(key+".", table, target)
	} else {
		r.Refuse(key, fmt.Sprintf("write it as a section, [%s]", key))
	}
	return len(r.Problems) == known
}

// Sections yields the name and value of each [key.NAME].
func (r *Reader) Sections(key string, value any, example string) iter.Seq2[string, map[string]any] {
	return func(yield func(string, map[string]any) bool) {
		advice := fmt.Sprintf("give each a section, like [%s.%s]", key, example)
		sections, ok := value.(map[string]any)
		if !ok {
			r.Refuse(key, advice)
		}
		for _, name := range slices.Sorted(maps.Keys(sections)) {
			if section, ok := sections[name].(map[string]any); !ok {
				r.Refuse(key+"."+name, advice)
			} else if !yield(name, section) {
				return
			}
		}
	}
}

// Nth is the key of one of several [[sections]] of a name, counted from 1.
func Nth(key string, n int) string { return fmt.Sprintf("%s[%d]", key, n) }

func (r *Reader) setTable(prefix string, table map[string]any, target any) {
	fields := map[string]reflect.Value{}
	for field, value := range reflect.ValueOf(target).Elem().Fields() {
		if field.IsExported() {
			fields[field.Tag.Get("toml")] = value
		}
	}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		key := prefix + name
		field, known := fields[strings.ToLower(name)]
		if !known {
			keys := strings.Join(slices.Sorted(maps.Keys(fields)), ", ")
			if prefix != "" && r.topKeys[strings.ToLower(name)] {
				keys += ", and " + name + " belongs above the first [section]"
			}
			r.add(r.Place(key), fmt.Sprintf("unknown key %s; the keys here are %s", key, keys), false)
			continue
		}
		_, isText := reflect.TypeAssert[encoding.TextUnmarshaler](field.Addr())
		if composite, ok := reflect.TypeAssert[Composite](field.Addr()); ok {
			composite.Read(r, key, table[name])
		} else if field.Kind() == reflect.Struct && !isText {
			r.Section(key, table[name], field.Addr().Interface())
		} else if err := setValue(field, table[name]); err != nil {
			r.Refuse(key, err.Error())
		}
	}
}
