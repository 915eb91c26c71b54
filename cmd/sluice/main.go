// Sluice runs workflows on HPC clusters. One program is the command line, the
// engine, and the helpers that the engine starts.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"sluice/internal/control/engine"
	"sluice/internal/presentation/cli"
	"sluice/internal/presentation/contained"
	"sluice/internal/presentation/daemon"
	"sluice/internal/presentation/reader/script"
	"sluice/internal/presentation/service"
	"sluice/internal/workflow"
)

// version is set by the Makefile.
var version = "devel"

func main() {
	args := os.Args[1:]
	switch {
	case len(args) > 0 && args[0] == engine.WorkerCommand:
		ctx, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
		exit(engine.RunWorker(ctx, args[1:]))
	case len(args) > 0 && args[0] == engine.LookoutCommand:
		engine.RunLookout(os.Stdin, os.Stdout)
		exit(nil)
	case len(args) > 0 && args[0] == contained.Command:
		exit(contained.Serve(os.Stdin, os.Stdout))
	case len(args) > 0 && args[0] == script.Command:
		exit(script.Serve())
	}
	os.Exit(cli.Main(args, cli.App{
		Version:    version,
		Supervisor: func(ctx context.Context) error { return service.Run(ctx, version) },
		Restore:    daemon.Restore,
		Daemon: func(ctx context.Context, o cli.DaemonOptions) error {
			return daemon.Run(ctx, version, daemon.Options(o))
		},
	}))
}

func exit(err error) {
	if err == nil {
		os.Exit(0)
	}
	fmt.Fprintln(os.Stderr, err)
	if errors.Is(err, engine.ErrUnreachable) {
		os.Exit(workflow.PilotUnreachable)
	}
	os.Exit(1)
}
