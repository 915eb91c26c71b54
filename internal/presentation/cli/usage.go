package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/cli/shape"
	"sluice/internal/workflow"
)

// argsOfUse checks the arguments against the command's own Use line, such as
// "jobs RUN [PATTERN...]", and names the one that is missing.
func argsOfUse(command *cobra.Command, args []string) error {
	names := strings.Fields(command.Use)[1:]
	switch {
	case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
		return fmt.Errorf("%s needs a %s", command.Name(), names[len(args)])
	case len(args) > len(names) && !strings.HasSuffix(command.Use, "...]"):
		return fmt.Errorf("unexpected argument %q", args[len(names)])
	case slices.Contains(args, ""):
		// Most likely an unset variable, which must not come to mean everything.
		return fmt.Errorf("%s is empty", strings.Trim(names[min(slices.Index(args, ""), len(names)-1)], "[.]"))
	}
	return nil
}

// needsFlag checks that at least one of these flags is given.
func needsFlag(names ...string) cobra.PositionalArgs {
	return func(command *cobra.Command, _ []string) error {
		if slices.ContainsFunc(names, command.Flags().Changed) {
			return nil
		}
		return fmt.Errorf("%s needs --%s", command.Name(), strings.Join(names, " or --"))
	}
}

func knownCommand(help *cobra.Command, args []string) error {
	_, _, err := help.Root().Find(args)
	return err
}

var valueOfType = map[string]string{"int32": "a whole number of at most nine digits", "float64": "a number", "bool": "true or false"}

func explainFlagError(command *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		cause := invalid.Unwrap()
		if _, ok := errors.AsType[*strconv.NumError](cause); ok {
			cause = errors.New("use " + valueOfType[invalid.GetFlag().Value.Type()])
		}
		if quoted := strconv.Quote(invalid.GetValue()); strings.HasPrefix(cause.Error(), quoted) {
			return fmt.Errorf("--%s %w", invalid.GetFlag().Name, cause)
		}
		return fmt.Errorf("--%s %q: %w", invalid.GetFlag().Name, invalid.GetValue(), cause)
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	var names []string
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			names = append(names, flag.Name)
		}
	})
	typed := unknown.GetSpecifiedShortnames() // such as -json
	if typed == "" {
		typed = unknown.GetSpecifiedName()
	}
	if name := nearest(typed, names); name != "" {
		return fmt.Errorf("%w; did you mean --%s?", err, name)
	}
	return err
}

// nearest is the name that typed was likely meant to be, or empty.
func nearest(typed string, names []string) string {
	best, bestDistance := "", min(3, len(typed)/2+1)
	for _, name := range names {
		distance := levenshtein.ComputeDistance(typed, name)
		if len(typed) > 1 && strings.HasPrefix(name, typed) {
			distance = min(distance, 1)
		}
		if distance < bestDistance {
			best, bestDistance = name, distance
		}
	}
	return best
}

func checkOneOf(word string, allowed []string) error {
	if slices.Contains(allowed, word) {
		return nil
	}
	return errors.New("use one of " + strings.Join(allowed, ", "))
}

// A choice is a flag that takes one of a few words.
type choice struct {
	word    string
	allowed []string
}

// addChoiceFlag adds a choice whose default is the first word allowed.
func addChoiceFlag(command *cobra.Command, name, usage string, allowed ...string) *choice {
	c := &choice{word: allowed[0], allowed: allowed}
	command.Flags().Var(c, name, usage)
	completeFlag(command, name, allowed...)
	return c
}

func (c *choice) String() string { return c.word }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(word string) error {
	c.word = strings.ToLower(word)
	return checkOneOf(c.word, c.allowed)
}

// A count is a flag that takes a whole number from 1 up. It is 0 until set.
type count int32

func (c *count) String() string { return strconv.Itoa(int(*c)) }
func (c *count) Type() string   { return "N" }

func (c *count) Set(digits string) error {
	n, err := strconv.ParseInt(digits, 10, 32)
	if err != nil || n < 1 {
		return errors.New("use a whole number from 1 up")
	}
	*c = count(n)
	return nil
}

// A ceiling is a flag that takes a number of jobs, or 0 for no limit. It is nil until set.
type ceiling struct{ jobs *int32 }

func (c *ceiling) String() string { return "" }
func (c *ceiling) Type() string   { return "N" }

func (c *ceiling) Set(digits string) error {
	n, err := strconv.ParseUint(digits, 10, 31)
	if err != nil {
		return errors.New("use a whole number from 1 up, or 0 for no limit")
	}
	c.jobs = new(int32(n))
	return nil
}

// An amount is a flag that takes a size or a duration above zero. It is 0 until set.
type amount[T workflow.Size | time.Duration] struct {
	value T
	parse func(string) (T, error)
}

func (a *amount[T]) String() string { return "" }
func (a *amount[T]) Type() string   { return "AMOUNT" }

func (a *amount[T]) Set(text string) (err error) {
	if a.value, err = a.parse(text); err == nil && a.value == 0 {
		return errors.New("use more than zero")
	}
	return err
}

// A name is a flag whose text cannot be empty, as an unset variable would make it.
type name string

func addNameFlag(command *cobra.Command, flag, usage string) *name {
	n := new(name)
	command.Flags().Var(n, flag, usage)
	completeFlag(command, flag)
	return n
}

func (n *name) String() string { return string(*n) }
func (n *name) Type() string   { return "NAME" }

func (n *name) Set(text string) error {
	switch *n = name(text); {
	case text == "":
		return errors.New("it is empty")
	case !utf8.ValidString(text):
		return errors.New("it is not valid UTF-8")
	}
	return nil
}

// params is the flag --set. Unlike pflag's own maps it takes commas as text.
type params map[string]string

func addSetFlag(command *cobra.Command) params {
	values := params{}
	command.Flags().Var(values, "set", "give a parameter a value; repeat for several")
	completeFlag(command, "set")
	return values
}

func (p params) String() string { return "" }
func (p params) Type() string   { return "name=value" }

func (p params) Set(setting string) error {
	name, value, ok := strings.Cut(setting, "=")
	if !ok || name == "" {
		return errors.New("write it as name=value")
	}
	if _, twice := p[name]; twice {
		return fmt.Errorf("%s is set twice", name)
	}
	p[name] = value
	return nil
}

// jobStates is the flag --state.
type jobStates []pb.JobState

func jobStateWords() []string {
	var words []string
	for _, number := range slices.Sorted(maps.Keys(pb.JobState_name))[1:] {
		words = append(words, shape.Word(pb.JobState(number)))
	}
	return words
}

func (s *jobStates) String() string { return "" }
func (s *jobStates) Type() string   { return "STATE,..." }

func (s *jobStates) Set(list string) error {
	for word := range strings.SplitSeq(strings.ToLower(list), ",") {
		if err := checkOneOf(word, jobStateWords()); err != nil {
			return err
		}
		*s = append(*s, pb.JobState(pb.JobState_value["JOB_STATE_"+strings.ToUpper(word)]))
	}
	return nil
}
