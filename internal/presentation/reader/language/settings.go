package language

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"sluice/internal/workflow"
)

// A setting is an attribute or child of <job> or <defaults> that says how a job runs.
type setting struct {
	*attribute
	fixed change // parsed once, if it uses no variables
}

// A spec is what settings add up to.
type spec struct {
	workflow.Template
	estimate time.Duration
}

// A change applies one setting.
type change func(*spec)

// A settingParser reads the words of a setting, with variables replaced.
type settingParser func(a *attribute, words []string) (change, error)

var settingParsers = map[string]settingParser{
	"cores":        field(count(1), func(s *spec) *int { return &s.Resources.Cores }),
	"nodes":        field(count(1), func(s *spec) *int { return &s.Resources.Nodes }),
	"gpus":         field(parseGPUs, func(s *spec) *int { return &s.Resources.GPUs }),
	"memory":       field(positive(workflow.ParseSize), func(s *spec) *workflow.Size { return &s.Resources.Memory }),
	"walltime":     field(positive(workflow.ParseDuration), func(s *spec) *time.Duration { return &s.Resources.Walltime }),
	"estimate":     field(workflow.ParseDuration, func(s *spec) *time.Duration { return &s.estimate }),
	"priority":     field(parsePriority, func(s *spec) *int32 { return &s.Priority }),
	"queue":        field(parseBatchName, func(s *spec) *string { return &s.Queue }),
	"account":      field(parseBatchName, func(s *spec) *string { return &s.Account }),
	"retries":      field(count(0), func(s *spec) *int { return &s.Retry.Times }),
	"retry-delay":  field(workflow.ParseDuration, func(s *spec) *time.Duration { return &s.Retry.Delay }),
	"max-memory":   field(positive(workflow.ParseSize), func(s *spec) *workflow.Size { return &s.Retry.MaxMemory }),
	"max-walltime": field(positive(workflow.ParseDuration), func(s *spec) *time.Duration { return &s.Retry.MaxWalltime }),
	"deadline":     field(parseDeadline, func(s *spec) *workflow.Moment { return &s.Deadline }),
	"restartable":  parseRestartable,
	"dir":          parseDir,
	"shell":        parseShell,
	"modules":      parseModules,
	"module":       parseModules,
	"image":        parseImage,
	"slurm":        parseSlurmOption,
	"pbs":          parsePBSOption,
}

// parse gives a setting's change under the present bindings, or nil after a problem.
func (r *reading) parse(s *setting) change {
	if s.fixed != nil {
		return s.fixed
	}
	words, ok := r.list(s.attribute, s.name == "modules")
	if !ok {
		return nil
	}
	apply, err := settingParsers[s.name](s.attribute, words)
	if r.refuse(s.attribute, err) {
		return nil
	}
	return apply
}

func field[T comparable](parse func(string) (T, error), place func(*spec) *T) settingParser {
	return func(_ *attribute, words []string) (change, error) {
		value, err := parse(words[0])
		return func(s *spec) { *place(s) = value }, err
	}
}

func count(least int) func(string) (int, error) {
	return func(text string) (int, error) { return parseInteger(text, least, maxCount) }
}

var gpuType = regexp.MustCompile(`^(?:gpu:)?([A-Za-z][\w.-]*)(?::(\d+))?$`)

func parseGPUs(text string) (int, error) {
	if m := gpuType.FindStringSubmatch(text); m != nil && m[1] != "gpu" && strings.ContainsAny(text, ":0123456789") {
		return 0, fmt.Errorf(`%s is not a number; to ask for a type, put <slurm option="gres" value="gpu:%s:%s"/> in the job, in place of gpus`,
			brief(text), m[1], cmp.Or(m[2], "1"))
	}
	return count(0)(text)
}

func positive[T ~int64](parse func(string) (T, error)) func(string) (T, error) {
	return func(text string) (T, error) {
		value, err := parse(text)
		if err == nil && value == 0 {
			err = fmt.Errorf("%s is zero; ask for more, or leave the attribute out", brief(text))
		}
		return value, err
	}
}

func parseBatchName(text string) (string, error) {
	if strings.ContainsFunc(text, unicode.IsSpace) {
		return "", fmt.Errorf("%s holds white space; write one word", brief(text))
	}
	return text, checkOneLine(text)
}

func parseDeadline(text string) (workflow.Moment, error) {
	if text == "" {
		return workflow.Moment{}, nil
	}
	return workflow.ParseMoment(text)
}

func parseRestartable(_ *attribute, words []string) (change, error) {
	restartable, err := parseBool(words[0])
	return func(s *spec) { s.Retry.NotRestartable = !restartable }, err
}

func parseDir(a *attribute, words []string) (_ change, err error) {
	dir := words[0]
	if dir != "" {
		dir, err = a.beside(dir)
	}
	return func(s *spec) { s.Dir = dir }, err
}

func parseShell(_ *attribute, words []string) (change, error) {
	words = withoutEmpty(words)
	return func(s *spec) { s.Shell = words }, checkOperand(strings.Join(words, " "))
}

// parseModules reads modules="…", which replaces the list, or <module>, which adds to it.
func parseModules(a *attribute, words []string) (change, error) {
	words = withoutEmpty(words)
	for _, module := range words {
		if err := checkOperand(module); err != nil {
			return nil, err
		}
	}
	if a.name == "modules" {
		return func(s *spec) { s.Modules = slices.Clip(words) }, nil
	}
	return func(s *spec) { s.Modules = append(s.Modules, words...) }, nil
}

func withoutEmpty(words []string) []string {
	if words = slices.DeleteFunc(words, func(w string) bool { return w == "" }); len(words) == 0 {
		return nil
	}
	return words
}

var (
	imageURI   = regexp.MustCompile(`^([a-z][a-z0-9+.-]*://|(docker-daemon|docker-archive|oci|oci-archive):)`)
	optionName = regexp.MustCompile(`^[a-z][a-z0-9_-]+$`)
)

func parseImage(a *attribute, words []string) (_ change, err error) {
	image := words[0]
	if image != "" && !imageURI.MatchString(image) {
		image, err = a.beside(image)
	}
	return func(s *spec) { s.Image = image }, cmp.Or(err, checkOperand(words[0]), checkOperand(image))
}

// parseSlurmOption reads an option's name and, unless it is a switch, its value.
func parseSlurmOption(_ *attribute, words []string) (change, error) {
	option := workflow.Option{System: workflow.Slurm, Name: strings.TrimLeft(words[0], "-"), Value: strings.Join(words[1:], "")}
	if !optionName.MatchString(option.Name) {
		return nil, errors.New(brief(words[0]) + ` is not the name of a long option; write it like option="constraint" value="ib"`)
	}
	return setOptions(len(words) == 1, option), checkOneLine(option.Value)
}

// parsePBSOption is like parseSlurmOption, for a letter of qsub's.
func parsePBSOption(_ *attribute, words []string) (change, error) {
	letter, value := strings.TrimPrefix(words[0], "-"), strings.Join(words[1:], "")
	if len(letter) != 1 {
		return nil, errors.New(brief(words[0]) + ` is not the letter of an option of qsub; write it like option="l" value="place=scatter"`)
	}
	options, err := workflow.ParseOptions(workflow.PBS, "-"+letter+" "+value)
	return setOptions(len(words) == 1, options...), cmp.Or(checkOneLine(value), err)
}

// setOptions replaces those of the same names. Unless it is a switch, an option whose
// value is empty is taken away, so that it cannot swallow the next.
func setOptions(isSwitch bool, options ...workflow.Option) change {
	return func(s *spec) {
		for _, option := range options {
			s.Options = slices.DeleteFunc(s.Options, func(o workflow.Option) bool { return o.System == option.System && o.Name == option.Name })
			if isSwitch || option.Value != "" {
				s.Options = append(s.Options, option)
			}
		}
	}
}

// checkCaps reports a cap on retries that is below the first request.
func checkCaps(t *workflow.Template) error {
	switch {
	case t.Retry.MaxMemory != 0 && t.Retry.MaxMemory < t.Resources.Memory:
		return fmt.Errorf("max-memory %s is below memory %s", t.Retry.MaxMemory, t.Resources.Memory)
	case t.Retry.MaxWalltime != 0 && t.Retry.MaxWalltime < t.Resources.Walltime:
		return fmt.Errorf("max-walltime %s is below walltime %s",
			workflow.FormatDuration(t.Retry.MaxWalltime), workflow.FormatDuration(t.Resources.Walltime))
	}
	return nil
}
