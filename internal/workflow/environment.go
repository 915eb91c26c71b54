package workflow

import (
	"slices"
	"strings"
)

// An Environment is a list of NAME=value.
type Environment []string

// Get returns a variable's value, or "".
func (e Environment) Get(name string) string {
	for _, entry := range e {
		if entryName, value, _ := strings.Cut(entry, "="); entryName == name {
			return value
		}
	}
	return ""
}

var (
	batchPrefixes = []string{
		"SLURM_", "SLURMD_", "SBATCH_", "SRUN_", "SALLOC_", "SQUEUE_", "SACCT_", "SCANCEL_", "SINFO_", "SCONTROL_",
		"PBS_", "SLUICE_",
	}
	// These say where to find a system, and nothing about a job in it.
	addresses = []string{
		"SLURM_CONF", "SLURM_CONF_SERVER", "SLUICE_HOME", "SLUICE_LISTEN",
		"PBS_CONF_FILE", "PBS_SERVER", "PBS_DEFAULT", "PBS_SERVER_HOST_NAME", "PBS_PRIMARY", "PBS_SECONDARY",
		"PBS_BATCH_SERVICE_PORT", "PBS_EXEC", "PBS_HOME", "PBS_AUTH_METHOD", "PBS_ENCRYPT_METHOD",
	}
)

// Addresses returns the variables that say where the batch system and the engine are.
func (e Environment) Addresses() Environment {
	return slices.DeleteFunc(slices.Clone(e), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains(addresses, name)
	})
}

// BatchVariables returns what WithoutBatchVariables would drop.
func (e Environment) BatchVariables() Environment {
	return slices.DeleteFunc(slices.Clone(e), func(entry string) bool { return !steersBatch(entry, nil) })
}

// WithoutBatchVariables drops what an enclosing job left behind and what would
// change the meaning of batch commands, apart from the names in keep.
func (e Environment) WithoutBatchVariables(keep []string) Environment {
	return slices.DeleteFunc(slices.Clone(e), func(entry string) bool { return steersBatch(entry, keep) })
}

func steersBatch(entry string, keep []string) bool {
	name, _, _ := strings.Cut(entry, "=")
	return !slices.Contains(addresses, name) && !slices.Contains(keep, name) &&
		slices.ContainsFunc(batchPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
