package command

import (
	"context"

	"sluice/internal/workflow"
)

// SystemEnvironment finds the operating system's own commands, and no others.
var SystemEnvironment = workflow.Environment{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}

// System runs one of the operating system's commands, with nothing of this process's environment.
func System(ctx context.Context, name string, args ...string) (Output, error) {
	return Run(ctx, workflow.Context{Env: SystemEnvironment}, "/", name, args...)
}
