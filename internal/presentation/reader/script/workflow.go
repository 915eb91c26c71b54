package script

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"sluice/internal/presentation/reader/language"
)

func (s *session) workflow(c call) (starlark.Value, error) {
	if s.described {
		return nil, fmt.Errorf("workflow() was already called on line %d; give it everything in one call", s.root.Line)
	}
	if len(c.args) > 0 {
		c.args, c.keywords = c.args[1:], append(c.keywords, starlark.Tuple{starlark.String("name"), c.args[0]})
	}
	options, err := c.split(withSettings("name", "max_jobs", "stall_after", "env"))
	s.described, s.root.Line = true, s.line()
	return starlark.None, cmp.Or(err, s.describe(c, s.root, options))
}

// param gives the value from --set, as the type of the default.
func (s *session) param(c call) (starlark.Value, error) {
	var name string
	var fallback starlark.Value = starlark.None
	if err := c.unpack("name", &name, "default?", &fallback); err != nil {
		return nil, err
	}
	text, given := s.Params[name]
	var err error
	switch {
	case given:
	case fallback == starlark.None:
		return nil, fmt.Errorf("the parameter %s has no value; give one with --set %[1]s=…", name)
	default:
		text, err = joined(fallback, " ")
	}
	if earlier, declared := s.params[name]; !declared || earlier != text {
		s.params[name], s.inherited[name] = text, true
		declaration := s.element("param", "name", name, "value", text)
		s.root.Children = append(s.root.Children, declaration)
	}
	if given {
		fallback, err = parseLike(fallback, text)
	}
	return fallback, c.fault(name, err)
}

func parseLike(model starlark.Value, text string) (starlark.Value, error) {
	switch model := model.(type) {
	case starlark.Bool:
		truth, err := language.ParseBool(text)
		return starlark.Bool(truth), err
	case starlark.Int:
		if n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64); err == nil {
			return starlark.MakeInt64(n), nil
		}
		return nil, fmt.Errorf("%q is not a whole number, as the default is", text)
	case starlark.Float:
		if n, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil {
			return starlark.Float(n), nil
		}
		return nil, fmt.Errorf("%q is not a number, as the default is", text)
	case starlark.Sequence:
		var first starlark.Value
		for member := range starlark.Elements(model) {
			_, afterInt := first.(starlark.Int)
			if _, isFloat := member.(starlark.Float); first == nil || afterInt && isFloat {
				first = member
			}
		}
		var members []starlark.Value
		for word := range strings.FieldsSeq(text) {
			member, err := parseLike(first, word)
			if err != nil {
				return nil, err
			}
			members = append(members, member)
		}
		return starlark.NewList(members), nil
	}
	return starlark.String(text), nil
}

func (s *session) hook(c call) (starlark.Value, error) {
	var on, url, timeout starlark.Value
	var command string
	if err := c.unpack("on", &on, "command??", &command, "url??", &url, "timeout??", &timeout); err != nil {
		return nil, err
	}
	switch {
	case (url == nil) == (command == ""):
		return nil, errors.New("hook: give either a command or url=")
	case url == starlark.String(""): // an empty parameter turns it off
		return starlark.None, nil
	}
	hook := s.element("hook")
	for _, option := range []starlark.Tuple{{starlark.String("on"), on}, {starlark.String("url"), url}, {starlark.String("timeout"), timeout}} {
		if option[1] == nil {
			continue
		}
		if err := setOption(c, hook, option); err != nil {
			return nil, err
		}
	}
	if command != "" {
		hook.Children = append(hook.Children, s.command(command))
	}
	s.root.Children = append(s.root.Children, hook)
	return starlark.None, nil
}
