package slurm

import _ "embed"

//go:embed srun.sh
var srunShim string

// Shims returns, by file name, the scripts that go first on a packed job's PATH.
// They keep the commands that they hide within the job's share of its pilot.
func (Cluster) Shims() map[string]string { return map[string]string{"srun": srunShim} }
