package worker

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"

	"sluice/internal/workflow"
)

// environment is the run's, under the task's variables, under what keeps the
// attempt within its share.
func (p *process) environment() workflow.Environment {
	own := each(p.task.Variables, toString)
	if !p.packed() {
		return overlay(p.context.Env, own, p.share.gpuVariables)
	}
	path := cmp.Or(workflow.Environment(own).Get("PATH"), p.context.Env.Get("PATH"), "/usr/local/bin:/usr/bin:/bin")
	return overlay(p.context.Env, p.mpiDefaults(), own, p.share.gpuVariables, workflow.Environment{
		"PATH=" + filepath.Join(p.pilotFolder, "bin") + ":" + path, // the shims, which read the next two
		"SLUICE_PILOT_JOB=" + cmp.Or(os.Getenv("SLURM_JOB_ID"), os.Getenv("PBS_JOBID")),
		"SLUICE_PILOT_NODE=" + nodeName(),
	})
}

// mpiDefaults has each mpirun start a rank for each of the job's cores, and leave
// them on its CPUs. Seeing no batch system, it would take the whole node. These
// are variables and not a shim, because `module load` puts its mpirun first.
func (p *process) mpiDefaults() workflow.Environment {
	cores := strconv.Itoa(int(p.task.Needs.Cores))
	env := workflow.Environment{
		"OMPI_MCA_orte_set_default_slots=" + cores, "OMPI_MCA_hwloc_base_binding_policy=none", // Open MPI 4
		"PRTE_MCA_prte_set_default_slots=" + cores, "PRTE_MCA_hwloc_default_binding_policy=none", // Open MPI 5
		"I_MPI_PERHOST=" + cores, "I_MPI_PIN=off", // Intel MPI
		"HYDRA_BINDING=none", // MPICH, which starts one rank unless a file says otherwise
	}
	if p.task.Needs.Cores > 1 {
		if hosts := filepath.Join(p.pilotFolder, "hosts."+cores); ensureFile(hosts, fmt.Sprintf("localhost:%s\n", cores)) {
			env = append(env, "HYDRA_HOST_FILE="+hosts)
		}
	}
	return env
}

func ensureFile(path, content string) bool {
	_, err := os.Stat(path)
	return err == nil || renameio.WriteFile(path, []byte(content), 0o600, renameio.WithTempDir(filepath.Dir(path))) == nil
}

// overlay joins environments. Of two variables with one name, the later is kept.
func overlay(layers ...workflow.Environment) workflow.Environment {
	env := slices.Concat(layers...)
	seen := make(map[string]bool, len(env))
	kept := len(env)
	for _, entry := range slices.Backward(env) {
		if name, _, _ := strings.Cut(entry, "="); !seen[name] {
			seen[name] = true
			kept--
			env[kept] = entry
		}
	}
	return env[kept:]
}
