package slurm

import (
	"context"
	"fmt"
	"regexp"
)

// Commands names those that every cluster needs. Only one with accounting needs sacct.
func (Cluster) Commands() []string {
	return []string{"sbatch", "squeue", "scancel", "sinfo", "scontrol"}
}

var versionLine = regexp.MustCompile(`(?m)^slurm\S* (\d\S*)`)

// Version asks each command, which shows that each can run.
func (c Cluster) Version(ctx context.Context) (string, error) {
	version := "Slurm"
	for _, name := range c.Commands() {
		out, err := c.run(ctx, name, "--version")
		if err != nil {
			return "", fmt.Errorf("%s --version: %w", name, err)
		}
		if m := versionLine.FindStringSubmatch(out); m != nil {
			version = "Slurm " + m[1]
		}
	}
	return version, nil
}
