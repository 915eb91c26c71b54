package language

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"sluice/internal/workflow"
)

// Variables that steer the shell, the loader, an interpreter or the batch system.
// Only <env> may set them: the values of the others come from outside the document.
var (
	steeringPrefixes = []string{
		"BASH_", "COMP_", "LD_", "DYLD_", "MALLOC_", "LC_", "SLUICE_", "SLURM_", "SLURMD_", "SBATCH_", "SRUN_", "SALLOC_",
		"PBS_", "APPTAINER_", "APPTAINERENV_", "SINGULARITY_", "SINGULARITYENV_", "LMOD_", "MODULES_",
	}
	steeringNames = strings.Fields(`
		PATH IFS ENV CDPATH GLOBIGNORE GLOBSORT EXECIGNORE FPATH HOME SHELL TMPDIR LANG ZDOTDIR POSIXLY_CORRECT
		PS0 PS1 PS2 PS3 PS4 PROMPT_COMMAND FUNCNEST TMOUT
		GLIBC_TUNABLES GCONV_PATH LOCPATH NLSPATH MODULEPATH MODULESHOME LOADEDMODULES
		PYTHONPATH PYTHONHOME PYTHONSTARTUP PYTHONUSERBASE PERL5LIB PERLLIB PERL5OPT RUBYLIB RUBYOPT
		NODE_OPTIONS NODE_PATH JAVA_TOOL_OPTIONS _JAVA_OPTIONS CLASSPATH R_LIBS R_PROFILE R_PROFILE_USER`)
	// bashNames are read-only in bash, or set by it, so that a value would not arrive.
	bashNames = strings.Fields(`
		_ BASH BASHOPTS BASHPID SHELLOPTS UID EUID PPID GROUPS RANDOM SRANDOM SECONDS EPOCHSECONDS EPOCHREALTIME
		LINENO HISTCMD FUNCNAME DIRSTACK PIPESTATUS PWD OLDPWD SHLVL OPTIND OPTARG OPTERR`)
)

func steersJobs(name string) bool {
	return slices.Contains(steeringNames, name) || slices.Contains(bashNames, name) ||
		slices.ContainsFunc(steeringPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

const nameAdvice = "use letters, digits and _, and start with a letter"

func isName(text string) bool {
	for i, c := range []byte(text) {
		isLetter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '_'
		if !isLetter && (i == 0 || c < '0' || c > '9') {
			return false
		}
	}
	return text != "" && len(text) <= MaxIDBytes
}

func checkEnvName(name string) error {
	switch {
	case !isName(name):
		return fmt.Errorf("%s is not a variable's name; %s", brief(name), nameAdvice)
	case strings.HasPrefix(name, "SLUICE_"):
		return fmt.Errorf("%s is reserved, as Sluice sets SLUICE_* itself; choose another name", name)
	case slices.Contains(bashNames, name):
		return fmt.Errorf("%s is reserved, as bash sets it itself; choose another name", name)
	}
	return nil
}

// checkVariableName is for parameters, loop variables and columns.
func checkVariableName(name string) error {
	if err := checkEnvName(name); err != nil || !steersJobs(name) {
		return err
	}
	return fmt.Errorf("%s is reserved, as it would steer the shell, the loader or the batch system; choose another name, such as %s",
		name, strings.ToLower(name))
}

// checkText is for all that becomes an argument or a variable.
func checkText(text string) error {
	switch {
	case len(text) > int(maxTextBytes):
		return fmt.Errorf("%s is longer than the limit of %s; keep it in a file", brief(text), maxTextBytes)
	case strings.IndexByte(text, 0) >= 0:
		return fmt.Errorf("%s holds a NUL character; remove it", brief(text))
	case !utf8.ValidString(text):
		return fmt.Errorf("%s is not valid UTF-8; spell it in UTF-8", brief(text))
	}
	return nil
}

// checkOneLine is for all that goes into a batch script's options.
func checkOneLine(text string) error {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return fmt.Errorf("%s holds a line break or another control character; remove it", brief(text))
	}
	return nil
}

// checkOperand is for what a program must not take for an option.
func checkOperand(text string) error {
	if strings.HasPrefix(text, "-") {
		return fmt.Errorf("%s starts with a dash, like an option; remove it", brief(text))
	}
	return checkOneLine(text)
}

func checkID(id string) error {
	switch {
	case strings.TrimSpace(id) == "":
		return errors.New("it is empty; give each job and group a name of its own")
	case len(id) > MaxIDBytes:
		return fmt.Errorf("%s is longer than the limit of %d bytes; shorten it", brief(id), MaxIDBytes)
	case strings.Contains(id, "*"):
		return fmt.Errorf("%s holds a *, which is kept for patterns; leave it out", brief(id))
	case strings.ContainsFunc(id, func(r rune) bool { return !unicode.IsGraphic(r) }):
		return fmt.Errorf("%s holds a character that cannot be printed; leave it out", brief(id))
	}
	return nil
}

func parseInteger(text string, least, most int) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%s is not allowed; write a whole number from %d to %d", brief(text), least, most)
	}
	return n, nil
}

func parsePriority(text string) (int32, error) {
	n, err := parseInteger(text, -maxPriority, maxPriority)
	return int32(n), err
}

func parseMaxJobs(text string) (int, error) { return parseInteger(text, 1, MaxJobs) }

// parseEvery keeps a test from running without pause on a login node.
func parseEvery(text string) (time.Duration, error) {
	const shortest = 100 * time.Millisecond
	every, err := workflow.ParseDuration(text)
	if err == nil && every < shortest {
		err = fmt.Errorf("%s is below the limit of %s; test less often", brief(text), workflow.FormatDuration(shortest))
	}
	return every, err
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "1":
		return true, nil
	case "false", "no", "0":
		return false, nil
	}
	return false, fmt.Errorf("%s is not allowed; write true or false", brief(text))
}

// evaluate parses an attribute's value. It gives zero if a is nil or has a problem.
func evaluate[T comparable](r *reading, a *attribute, parse func(string) (T, error)) (value T) {
	if text, ok := r.text(a); ok {
		var err error
		value, err = parse(text)
		r.refuse(a, err)
	}
	return value
}
