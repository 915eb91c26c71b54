package script

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"sluice/internal/presentation/reader/language"
)

// opaque is part of every value that a script cannot change.
type opaque struct{}

func (opaque) Freeze()               {}
func (opaque) Truth() starlark.Bool  { return true }
func (opaque) Hash() (uint32, error) { return 0, fmt.Errorf("this value cannot be a key") }

// scalar spells a string, a number or a truth value.
func scalar(v starlark.Value) (string, error) {
	switch v := v.(type) {
	case starlark.String:
		return string(v), nil
	case starlark.Bool:
		return strconv.FormatBool(bool(v)), nil
	case starlark.Int:
		if n, small := v.Int64(); small {
			return strconv.FormatInt(n, 10), nil
		}
		return v.String(), nil
	case starlark.Float:
		return v.String(), nil
	}
	return "", fmt.Errorf("got %s, want a string or a number", v.Type())
}

// scalars spells the members of a list, or else one scalar.
func scalars(v starlark.Value) (texts []string, err error) {
	members, isList := v.(starlark.Iterable)
	if _, isMapping := v.(starlark.Mapping); !isList || isMapping {
		members = starlark.Tuple{v}
	}
	for member := range starlark.Elements(members) {
		text, err := scalar(member)
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, nil
}

func joined(v starlark.Value, separator string) (string, error) {
	if _, isList := v.(starlark.Iterable); !isList {
		return scalar(v)
	}
	texts, err := scalars(v)
	return strings.Join(texts, separator), err
}

func stringList(texts []string) *starlark.List {
	values := make([]starlark.Value, len(texts))
	for i, text := range texts {
		values[i] = starlark.String(text)
	}
	return starlark.NewList(values)
}

// entries calls visit with each key and value of a dict or a row, but for those that are None.
func entries(v starlark.Value, visit func(key string, value starlark.Value) error) error {
	mapping, ok := v.(starlark.IterableMapping)
	if !ok {
		return fmt.Errorf("got %s, want a dict", v.Type())
	}
	for _, item := range mapping.Items() {
		key, ok := item[0].(starlark.String)
		if !ok {
			return fmt.Errorf("the key %s is not a string", item[0])
		}
		if item[1] == starlark.None {
			continue
		}
		if err := visit(string(key), item[1]); err != nil {
			return fmt.Errorf("%s: %w", string(key), err)
		}
	}
	return nil
}

func nameOf(keyword starlark.Tuple) string { return string(keyword[0].(starlark.String)) }

// split unpacks a primitive's leading parameters, whether or not they are given by name,
// and returns the other keywords, which must be among known. None counts as not given.
func (c call) split(known []string, leading ...any) ([]starlark.Tuple, error) {
	isLeading := func(keyword starlark.Tuple) bool {
		return slices.ContainsFunc(leading, func(p any) bool { name, _ := p.(string); return name == nameOf(keyword) })
	}
	options := c.keywords
	c.keywords = nil
	for _, k := range options {
		if isLeading(k) {
			c.keywords = append(c.keywords, k)
		} else if !slices.Contains(known, nameOf(k)) {
			return nil, c.refuseKeyword(nameOf(k), known, leading)
		}
	}
	return slices.DeleteFunc(options, func(k starlark.Tuple) bool { return k[1] == starlark.None || c.keywords != nil && isLeading(k) }), c.unpack(leading...)
}

func (c call) refuseKeyword(name string, known []string, leading []any) error {
	var all []string
	for _, p := range leading {
		if name, ok := p.(string); ok {
			all = append(all, name)
		}
	}
	all = append(all, known...)
	return fmt.Errorf("%s has no keyword %q; %s", c.name, name, language.Suggest(name, all, "it takes "+strings.Join(all, ", ")))
}

// fault names the argument that an error is about.
func (c call) fault(argument string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %s: %w", c.name, argument, err)
}

// pad spells a whole number with leading zeros, which Starlark's % cannot.
func pad(c call) (starlark.Value, error) {
	var n starlark.Int
	var width int
	if err := c.unpack("n", &n, "width", &width); err != nil {
		return nil, err
	}
	if width < 0 || width > language.MaxIDBytes {
		return nil, c.fault("width", fmt.Errorf("got %d, want 0 to %d", width, language.MaxIDBytes))
	}
	return starlark.String(fmt.Sprintf("%0*d", width, n.BigInt())), nil
}
