package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	pb "sluice/api/sluice/v1"
	"sluice/internal/control/home"
	"sluice/internal/presentation/cli/shape"
	"sluice/internal/presentation/cli/text"
	"sluice/internal/presentation/client"
)

// glanceTimeout bounds the calls of commands that can do without their answer.
const glanceTimeout = 2 * time.Second

func (p *program) daemonCommand() *cobra.Command {
	var options DaemonOptions
	command := &cobra.Command{
		Use:        "daemon",
		SuggestFor: []string{"start", "serve", "server", "engine"},
		Short:      "Run the engine in the foreground",
		Long: `Run the engine in the foreground until it is stopped or interrupted. This is for
service managers and for debugging: other commands start an engine when needed.`,
		Example: `  sluice daemon
  SLUICE_HOME=/tmp/trial sluice daemon`,
		Args:              argsOfUse,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			if options.HostIsGone && !options.TakeOver {
				return badInput("--host-is-gone only changes what --take-over does", "give both")
			}
			ctx, stop := interruptible(command.Context())
			defer stop()
			err := p.Daemon(ctx, options)
			if options.OnDemand && errors.Is(err, home.ErrBusy) {
				return nil // the command that wanted an engine has one
			}
			return err
		},
	}
	command.Flags().BoolVar(&options.TakeOver, "take-over", false, "take the state over from another host, where no engine or job may be running")
	command.Flags().BoolVar(&options.HostIsGone, "host-is-gone", false, "with --take-over: that host is down, so start its jobs again here")
	command.Flags().BoolVar(&options.OnDemand, "on-demand", false, "leave when idle")
	command.Flags().BoolVar(&options.WithParent, "with-parent", false, "die with the parent process")
	_, _ = command.Flags().MarkHidden("on-demand"), command.Flags().MarkHidden("with-parent")
	return command
}

func (p *program) reloadCommand() *cobra.Command {
	command := &cobra.Command{
		Use:        "reload",
		SuggestFor: []string{"config", "reconfigure", "settings"},
		Short:      "Check the settings, and apply them to the running engine",
		Long: `Check the settings, and have the engine and its live runs follow them. With a
mistake in them, nothing changes. New runs always get the present settings.`,
		Example:           "  sluice reload",
		Args:              argsOfUse,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              p.withEngine(p.reload),
	}
	p.addJSONFlag(command)
	return command
}

func (p *program) reload(ctx context.Context, engine *client.Client, _ []string) error {
	reply, err := engine.Reload(ctx)
	switch {
	case err != nil:
		return err
	case p.json:
		return shape.Write(p.stdout, shape.Reload{Notes: append([]string{}, reply.Notes...)})
	}
	p.stdout.Print(text.Plain.Of("The settings are in force."))
	for _, note := range reply.Notes {
		p.stdout.Print(text.Yellow.Of(note))
	}
	return nil
}

func (p *program) stopCommand() *cobra.Command {
	command := &cobra.Command{
		Use:        "stop",
		SuggestFor: []string{"shutdown", "quit"},
		Short:      "Stop the engine and leave jobs running",
		Long: `Stop the engine. Jobs that have started keep running, and no others start until
a later command brings the engine back. To stop a run, use "sluice cancel".`,
		Example:           "  sluice stop",
		Args:              argsOfUse,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              p.withEngine(p.stop),
	}
	p.addJSONFlag(command)
	return command
}

func (p *program) stop(ctx context.Context, engine *client.Client, _ []string) error {
	reply, err := engine.Passive().Stop(ctx)
	elsewhere, stoppedElsewhere := errors.AsType[home.StoppedError](err)
	switch {
	case err != nil && !errors.Is(err, client.ErrNoEngine) && !stoppedElsewhere:
		return err
	case p.json:
		return shape.Write(p.stdout, shape.Stop{Stopped: reply != nil, LiveRuns: reply.GetLiveRuns()})
	case stoppedElsewhere:
		p.stdout.Print(text.Plain.Of("No engine is running. " + elsewhere.Host + " has your runs, and `sluice status` there starts it."))
	case reply == nil:
		p.stdout.Print(text.Plain.Of("No engine is running."))
	case reply.LiveRuns == 0:
		p.stdout.Print(text.Plain.Of("The engine has stopped."))
	default:
		p.stdout.Print(text.Plain.Of("The engine has stopped, and left its jobs running."),
			text.Plain.Of(text.Count(reply.LiveRuns, "run")+" will carry on once it is back; `sluice status` starts it."))
	}
	return nil
}

func (p *program) versionCommand() *cobra.Command {
	command := &cobra.Command{
		Use:               "version",
		Short:             "Print the version, and that of a running engine",
		Example:           "  sluice version --json | jq .engine.pid",
		Args:              argsOfUse,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(command *cobra.Command, _ []string) error { return p.version(command.Context()) },
	}
	p.addJSONFlag(command)
	return command
}

func (p *program) version(ctx context.Context) error {
	var running *pb.Engine
	p.glance(ctx, func(ctx context.Context, engine *client.Client) { running, _ = engine.Engine(ctx) })
	facts := shape.OfVersion(p.Version, running)
	if running == nil && !p.afar() {
		if h, err := home.Locate(); err == nil {
			facts.Host = h.OtherHost()
		}
	}
	if p.json {
		return shape.Write(p.stdout, facts)
	}
	p.stdout.Print(text.Plain.Of("sluice " + p.Version))
	if running == nil {
		if facts.Host != "" {
			p.stdout.Print(text.Plain.Of(facts.Host + " has your runs; its engine is stopped, or does not answer from here"))
		}
		return nil
	}
	p.stdout.Print(text.Plain.Of(fmt.Sprintf("engine %s, process %d on %s, state in %s",
		running.Version, running.Pid, running.Host, running.StateDirectory)))
	if running.Version != p.Version && !p.afar() {
		p.notify("the engine is of another version; after `sluice stop`, the next command starts this one")
	}
	return nil
}

// glance lets look consult a running engine briefly. It never starts one.
func (p *program) glance(ctx context.Context, look func(context.Context, *client.Client)) {
	engine, err := p.engine()
	if err != nil {
		return
	}
	engine = engine.Passive()
	defer engine.Close()
	ctx, cancel := context.WithTimeout(ctx, glanceTimeout)
	defer cancel()
	look(ctx, engine)
}
