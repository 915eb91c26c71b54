// Package slurm drives Slurm through its commands.
package slurm

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"sluice/internal/interface/command"
	"sluice/internal/workflow"
)

// A Cluster is the Slurm that an environment leads to, by PATH and SLURM_CONF.
// The environment must be free of variables that change the commands' meaning.
type Cluster struct {
	Env workflow.Environment

	remote string // another cluster, which the commands reach by its name
}

// Present reports whether Slurm's commands are installed.
func (c Cluster) Present() bool { return command.LookPath(c.Env, "sbatch") != "" }

// Identity is equal for environments that lead to one cluster.
func (c Cluster) Identity() string {
	sbatch, _ := filepath.EvalSymlinks(command.LookPath(c.Env, "sbatch"))
	return strings.Join([]string{sbatch, c.Env.Get("SLURM_CONF"), c.Env.Get("SLURM_CONF_SERVER")}, "\n")
}

// run returns a command's standard output.
func (c Cluster) run(ctx context.Context, name string, args ...string) (string, error) {
	out, err := c.call(ctx, name, args...)
	return out.Stdout, err
}

func (c Cluster) call(ctx context.Context, name string, args ...string) (command.Output, error) {
	if c.remote != "" {
		args = append([]string{"--clusters=" + c.remote}, args...)
	}
	env := append(slices.Clip(c.Env), "SLURM_BITSTR_LEN=0") // or a long list of elements is cut short
	return command.Run(ctx, workflow.Context{Env: env}, "/", name, args...)
}
