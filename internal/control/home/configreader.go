package home

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"sluice/internal/workflow"
)

// A configReader gathers the settings of several files, and their mistakes.
type configReader struct {
	config   Config
	problems workflow.Problems
	// stateProblems are those that leave state_dir in doubt.
	stateProblems workflow.Problems
	mentionsHooks bool
	file          string
	places        map[string]workflow.Position // by dotted key
}

func (h Home) readConfig() *configReader {
	r := &configReader{places: map[string]workflow.Position{}, config: Config{
		IdleExit:     Duration{10 * time.Minute},
		AgeingPeriod: Duration{time.Minute},
		Sites:        map[string]SiteConfig{"local": {Kind: workflow.Local}, "slurm": {Kind: workflow.Slurm}, "pbs": {Kind: workflow.PBS}},
	}}
	for _, r.file = range h.configFiles {
		known := len(r.problems)
		r.readFile()
		slices.SortStableFunc(r.problems[known:], func(a, b workflow.Problem) int { return a.At.Line - b.At.Line })
	}
	if dir := r.config.StateDir; dir != "" && !filepath.IsAbs(dir) {
		r.refuse(stateKey, fmt.Sprintf("%q is not an absolute path; start it with /", dir))
	}
	if _, ok := r.config.Sites[r.config.DefaultSite]; !ok && r.config.DefaultSite != "" && r.problems == nil {
		r.refuse("default_site", fmt.Sprintf("there is no site %q; the sites are %s",
			r.config.DefaultSite, strings.Join(slices.Sorted(maps.Keys(r.config.Sites)), ", ")))
	}
	return r
}

const stateKey = "state_dir"

func (r *configReader) add(at workflow.Position, cause string, concernsState bool) {
	problem := workflow.Problem{At: at, Cause: cause}
	if r.problems = append(r.problems, problem); concernsState {
		r.stateProblems = append(r.stateProblems, problem)
	}
}

func (r *configReader) refuse(key, cause string) {
	r.add(r.place(key), key+": "+cause, strings.EqualFold(key, stateKey))
}

// setTable puts a table's values into the struct whose toml tags name them.
func (r *configReader) setTable(prefix string, table map[string]any, target any) {
	fields := map[string]reflect.Value{}
	for field, value := range reflect.ValueOf(target).Elem().Fields() {
		fields[field.Tag.Get("toml")] = value
	}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		key := prefix + name
		switch field, known := fields[strings.ToLower(name)]; {
		case !known:
			keys := strings.Join(slices.Sorted(maps.Keys(fields)), ", ")
			r.add(r.place(key), fmt.Sprintf("unknown key %s; the keys here are %s", key, keys), false)
		case field.Kind() == reflect.Map:
			r.setSites(key, table[name])
		case field.Type() == reflect.TypeFor[[]workflow.Hook]():
			r.addHooks(key, table[name])
		case isSection(field):
			if section, ok := table[name].(map[string]any); ok {
				r.setTable(key+".", section, field.Addr().Interface())
			} else {
				r.refuse(key, fmt.Sprintf("write it as a section, [%s]", key))
			}
		default:
			if err := setValue(field, table[name]); err != nil {
				r.refuse(key, err.Error())
			}
		}
	}
}

func isSection(field reflect.Value) bool {
	return field.Kind() == reflect.Struct && !field.Addr().Type().Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func (r *configReader) setSites(key string, value any) {
	const advice = "give each site a section, like [sites.local]"
	sites, ok := value.(map[string]any)
	if !ok {
		r.refuse(key, advice)
	}
	for _, name := range slices.Sorted(maps.Keys(sites)) {
		key := key + "." + name
		table, ok := sites[name].(map[string]any)
		if !ok {
			r.refuse(key, advice)
			continue
		}
		var site SiteConfig
		r.setTable(key+".", table, &site)
		site.Kind = workflow.SiteKind(strings.ToLower(cmp.Or(string(site.Kind), name)))
		r.config.Sites[name] = site
		switch {
		case (site.Kind == workflow.Local) != (name == "local"):
			r.refuse(key+".kind", "the site named local, and no other, has the kind local")
		case site.Kind != workflow.Local && site.Kind != workflow.Slurm && site.Kind != workflow.PBS:
			r.add(r.place(key+".kind"), key+` needs kind = "slurm" or "pbs"`, false)
		}
	}
}

// setValue leaves the field as it was if the value does not suit it.
func setValue(field reflect.Value, value any) error {
	parsed := reflect.New(field.Type())
	text, isText := value.(string)
	if unit, ok := reflect.TypeAssert[encoding.TextUnmarshaler](parsed); ok {
		if err := unit.UnmarshalText([]byte(fmt.Sprint(value))); err != nil && isText {
			return err
		} else if !isText {
			return fmt.Errorf("%w, in quotes", cmp.Or(err, errors.New("write it as text")))
		}
		field.Set(parsed.Elem())
		return nil
	}
	switch field.Kind() {
	case reflect.String:
		if !isText {
			return errors.New("write it as text, in quotes")
		}
		field.SetString(text)
	case reflect.Uint:
		n, ok := value.(int64)
		if !ok || n < 0 {
			return errors.New("write a whole number of 0 or more, without quotes")
		}
		field.SetUint(uint64(n))
	default:
		list, ok := value.([]any)
		words := make([]string, len(list))
		for i := 0; ok && i < len(list); i++ {
			words[i], ok = list[i].(string)
		}
		if !ok {
			return errors.New(`write a list of texts in quotes, like ["a", "b"]`)
		}
		field.Set(reflect.ValueOf(words))
	}
	return nil
}
