package script

import (
	"fmt"
	"slices"

	"go.starlark.net/starlark"

	"sluice/internal/presentation/reader/language"
	"sluice/internal/presentation/reader/xmldoc"
)

var settingKeywords = func() (keywords []string) {
	for _, name := range language.SettingNames() {
		keywords = append(keywords, keyword(name))
	}
	return append(keywords, "extra_modules", "slurm", "pbs", "resources")
}()

func withSettings(keywords ...string) []string { return append(keywords, settingKeywords...) }

// A resources is settings that many tasks can share.
type resources struct {
	opaque
	settings *xmldoc.Element
	text     string
}

func (r *resources) Type() string   { return "resources" }
func (r *resources) String() string { return r.text }

func (s *session) resources(c call) (starlark.Value, error) {
	options, err := c.split(settingKeywords)
	if err != nil {
		return nil, err
	}
	r := &resources{settings: s.element("defaults"), text: fmt.Sprint("resources", options)}
	return r, s.applySettings(c, r.settings, options)
}

// element makes one at the present line, with attributes from pairs of a name and plain text.
func (s *session) element(name string, attributes ...string) *xmldoc.Element {
	e := &xmldoc.Element{Name: name, Line: s.line()}
	for pair := range slices.Chunk(attributes, 2) {
		set(e, pair[0], language.Escape(pair[1]))
	}
	return e
}

func set(e *xmldoc.Element, name, value string) {
	if i := slices.IndexFunc(e.Attrs, func(a xmldoc.Attr) bool { return a.Name == name }); i >= 0 {
		e.Attrs[i].Value = value
	} else {
		e.Attrs = append(e.Attrs, xmldoc.Attr{Name: name, Value: value})
	}
}

// setOption gives e the attribute that a keyword stands for.
func setOption(c call, e *xmldoc.Element, option starlark.Tuple) error {
	name := nameOf(option)
	text, err := scalar(option[1])
	if name == "modules" || name == "on" {
		text, err = joined(option[1], " ")
	}
	set(e, attribute(name), language.Escape(text))
	return c.fault(name, err)
}

// applySettings puts the settings among options into a <job> or <defaults>, over those of resources=.
func (s *session) applySettings(c call, e *xmldoc.Element, options []starlark.Tuple) error {
	if i := slices.IndexFunc(options, func(o starlark.Tuple) bool { return nameOf(o) == "resources" }); i >= 0 {
		r, ok := options[i][1].(*resources)
		if !ok {
			return c.fault("resources", fmt.Errorf("got %s, want what resources() returns", options[i][1].Type()))
		}
		e.Attrs, e.Children = append(e.Attrs, r.settings.Attrs...), append(e.Children, r.settings.Children...)
	}
	for _, option := range options {
		var err error
		switch name := nameOf(option); {
		case name == "slurm" || name == "pbs":
			err = c.fault(name, entries(option[1], func(key string, value starlark.Value) error { return s.addBatchOption(e, name, key, value) }))
		case name == "extra_modules":
			var modules []string
			modules, err = scalars(option[1])
			for _, module := range modules {
				e.Children = append(e.Children, s.element("module", "name", module))
			}
			err = c.fault(name, err)
		case name != "resources" && slices.Contains(settingKeywords, name):
			err = setOption(c, e, option)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) addBatchOption(e *xmldoc.Element, system, option string, value starlark.Value) error {
	switch value {
	case starlark.True:
		e.Children = append(e.Children, s.element(system, "option", option))
		return nil
	case starlark.False:
		value = starlark.String("")
	}
	text, err := joined(value, ",")
	e.Children = append(e.Children, s.element(system, "option", option, "value", text))
	return err
}

// variables calls visit with each name and value of env=. A list gives a line for each member.
func variables(c call, env starlark.Value, visit func(name, value string)) error {
	if r, ok := env.(*row); ok {
		r.export(visit)
		return c.fault("env", r.refusal)
	}
	return c.fault("env", entries(env, func(name string, v starlark.Value) error {
		value, err := joined(v, "\n")
		visit(name, value)
		return err
	}))
}

// describe puts options into a <workflow> or a <group>, but for after and when.
func (s *session) describe(c call, container *xmldoc.Element, options []starlark.Tuple) error {
	defaults := s.element("defaults")
	var settings []starlark.Tuple
	for _, option := range options {
		var err error
		switch name := nameOf(option); {
		case name == "env":
			err = variables(c, option[1], func(name, value string) {
				s.inherited[name] = true
				container.Children = append(container.Children, s.element("env", "name", name, "value", value))
			})
		case name == "name" || name == "max_jobs" || name == "stall_after" || name == "priority" && container == s.root:
			err = setOption(c, container, option)
		default:
			settings = append(settings, option)
		}
		if err != nil {
			return err
		}
	}
	err := s.applySettings(c, defaults, settings)
	if defaults.Attrs != nil || defaults.Children != nil {
		container.Children = append(container.Children, defaults)
	}
	return err
}
