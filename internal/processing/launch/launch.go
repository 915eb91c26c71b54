// Package launch turns a job into the process that runs it, the same on every site.
package launch

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sluice/internal/workflow"
)

// Without --norc, bash reads ~/.bashrc when it takes itself to be started by ssh.
var strictBash = []string{"/bin/bash", "--norc", "-e", "-o", "pipefail", "-c"}

// Task describes one attempt, which asks for the given resources.
func Task(run *workflow.Run, spec *workflow.Spec, key workflow.AttemptKey, resources workflow.Resources) workflow.Task {
	w := spec.Workflow
	job, t := &w.Jobs[key.Job], w.TemplateOf(key.Job)
	task := workflow.Task{
		Key:       key,
		JobID:     job.ID,
		Vars:      append(w.VarsOf(key.Job), ownVars(key, job.ID, resources)...),
		Dir:       run.Dir,
		LogPath:   run.LogPath(job.ID, key),
		Resources: resources,
	}
	if threads, ok := threadLimit(spec, t, task.Vars); ok {
		task.Vars = append(task.Vars, threads)
	}
	if spec.Replay != nil {
		seconds := job.Estimate.Seconds() * *spec.Replay
		task.Argv = append(slices.Clone(strictBash), fmt.Sprintf("command -p sleep %.6f", seconds))
		return task
	}
	task.Dir = resolve(run.Dir, t.Dir)
	task.Argv = argv(run.Dir, t, w.CommandOf(key.Job))
	return task
}

func ownVars(key workflow.AttemptKey, jobID string, r workflow.Resources) []workflow.Var {
	vars := []workflow.Var{
		{Name: "SLUICE_RUN", Value: string(key.Run)},
		{Name: "SLUICE_JOB", Value: jobID},
		{Name: "SLUICE_ATTEMPT", Value: strconv.Itoa(int(key.Number))},
		{Name: workflow.AttemptVariable, Value: key.String()},
		{Name: "SLUICE_NODES", Value: strconv.Itoa(r.Nodes)},
		{Name: "SLUICE_CORES", Value: strconv.Itoa(r.Cores)},
		{Name: "SLUICE_GPUS", Value: strconv.Itoa(r.GPUs)},
	}
	if r.Memory > 0 {
		vars = append(vars, workflow.Var{Name: "SLUICE_MEMORY_MB", Value: fmt.Sprint(r.Memory.Mebibytes())})
	}
	if r.Walltime > 0 {
		vars = append(vars, workflow.Var{Name: "SLUICE_WALLTIME_SECONDS", Value: fmt.Sprint(int64(math.Ceil(r.Walltime.Seconds())))})
	}
	return vars
}

// threadLimit keeps OpenMP to a job's cores, unless its workflow says otherwise, its
// submitter asked for fewer, or it may have tasks of its own among which to share them.
func threadLimit(spec *workflow.Spec, t *workflow.Template, set []workflow.Var) (workflow.Var, bool) {
	const name = "OMP_NUM_THREADS"
	threads := t.Resources.Cores
	if inherited, _ := strconv.Atoi(spec.Context.Env.Get(name)); inherited > 0 {
		threads = min(threads, inherited)
	}
	return workflow.Var{Name: name, Value: strconv.Itoa(threads)},
		len(t.Options) == 0 && t.Resources.Nodes == 1 && !slices.ContainsFunc(set, func(v workflow.Var) bool { return v.Name == name })
}

func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// `module` is a shell function, which only some submitters' environments carry.
const findModule = `type module >/dev/null 2>&1 || for init in "${MODULESHOME:-/usr/share/modules}/init/bash" /etc/profile.d/{modules,lmod,z00_lmod}.sh; do
  if [ -r "$init" ]; then set +e; . "$init"; set -e; break; fi
done
`

// Only shells agree on what -c means; Perl would check the syntax and succeed.
const viaFile = `sluice_script=$(mktemp)
trap 'rm -f "$sluice_script"' EXIT
printf '%s\n' "$1" >"$sluice_script"
`

// argv runs a plain command in bash itself. Any other gets a prelude, to which
// it is an argument and so stays text.
func argv(runDir string, t *workflow.Template, command string) []string {
	if len(t.Shell) == 0 && len(t.Modules) == 0 && t.Image == "" {
		return append(slices.Clone(strictBash), command)
	}
	var prelude, container string
	if len(t.Modules) > 0 {
		prelude = findModule
	}
	for _, module := range t.Modules {
		prelude += "module load " + workflow.Quote(module) + "\n"
	}
	if t.Image != "" {
		container = containerPrefix(runDir, t)
	}
	if shell, ok := shellWords(t.Shell); ok {
		prelude += "exec " + container + quoteAll(shell) + ` -c "$1"`
	} else {
		prelude += viaFile + container + quoteAll(shell) + ` "$sluice_script"`
	}
	return append(slices.Clone(strictBash), prelude, "bash", command)
}

func containerPrefix(runDir string, t *workflow.Template) string {
	image := t.Image
	if !strings.Contains(image, "://") {
		image = resolve(runDir, image)
	}
	gpus := ""
	if t.Resources.GPUs > 0 {
		gpus = "--nv "
	}
	return `"$(command -v apptainer || command -v singularity || echo apptainer)" exec ` + gpus + workflow.Quote(image) + " "
}

// shellWords makes a shell as strict as it can be; the author's flags can undo that.
// It reports whether the program is a shell at all.
func shellWords(shell []string) ([]string, bool) {
	if len(shell) == 0 {
		shell = []string{"bash"}
	}
	var strict []string
	switch filepath.Base(shell[0]) {
	case "bash":
		strict = strictBash[1 : len(strictBash)-1]
	case "zsh", "ksh":
		strict = []string{"-e", "-o", "pipefail"}
	case "sh", "dash":
		strict = []string{"-e"}
	default:
		return shell, false
	}
	// Long options must come before short ones.
	long := 1
	for long < len(shell) && strings.HasPrefix(shell[long], "--") {
		long++
	}
	return slices.Concat(shell[:long], strict, shell[long:]), true
}

func quoteAll(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = workflow.Quote(word)
	}
	return strings.Join(quoted, " ")
}
