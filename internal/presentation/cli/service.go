package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"sluice/internal/control/home"
	"sluice/internal/control/userservice"
	"sluice/internal/presentation/cli/report"
	"sluice/internal/presentation/cli/shape"
	"sluice/internal/presentation/cli/text"
	"sluice/internal/presentation/client"
)

func (p *program) serviceCommand() *cobra.Command {
	command := &cobra.Command{
		Use:        "service",
		SuggestFor: []string{"systemd", "install", "uninstall"},
		Short:      "Have systemd keep your engine running",
		Long: `Run your engine as a systemd user service, which brings it back after a crash
and, with lingering on, after a reboot. It needs no administrator, and is not
needed where one has installed Sluice's system service.`,
		Example: `  sluice service install
  sluice service status`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(
		p.serviceAction(p.installService, &cobra.Command{
			Use:   "install",
			Short: "Set up the user service on this host, and start it",
			Long: `Write a unit to ~/.config/systemd/user, enable it and start it. It takes over
from a running engine, and no job is disturbed. The unit runs only on this host.
Install it again after moving the program. Each SLUICE_HOME has its own unit.

Unless lingering is on, systemd ends the service and its local jobs when you log
out. "loginctl enable-linger" turns that on.`,
			Example: "  sluice service install && loginctl enable-linger",
		}),
		p.serviceAction(p.uninstallService, &cobra.Command{
			Use:     "uninstall",
			Short:   "Remove the user service, and leave runs going",
			Long:    "Stop and remove the user service. Runs carry on, in an engine started on demand.",
			Example: "  sluice service uninstall",
		}),
		p.serviceAction(p.showService, &cobra.Command{
			Use:     "status",
			Short:   "Say how your engine is run",
			Example: "  sluice service status --json | jq .run_by",
		}),
	)
	return command
}

type serviceAction func(context.Context, userservice.Service, *client.Client) error

// serviceAction completes a command that acts on the user's own engine.
func (p *program) serviceAction(act serviceAction, command *cobra.Command) *cobra.Command {
	command.Args, command.ValidArgsFunction = argsOfUse, cobra.NoFileCompletions
	command.RunE = func(command *cobra.Command, _ []string) error {
		h, err := home.Locate()
		if err != nil {
			return err
		}
		service, err := userservice.Of(h)
		if err != nil {
			return err
		}
		engine := client.New(h)
		engine.Notify = p.notify
		defer engine.Close()
		return act(command.Context(), service, engine)
	}
	p.addJSONFlag(command)
	return command
}

func (p *program) installService(ctx context.Context, service userservice.Service, engine *client.Client) error {
	err := service.Install(ctx, func() error {
		if _, err := engine.Passive().Stop(ctx); !errors.Is(err, client.ErrNoEngine) {
			return err
		}
		return nil
	})
	if err != nil {
		return err
	}
	return p.showService(ctx, service, engine)
}

func (p *program) uninstallService(ctx context.Context, service userservice.Service, engine *client.Client) error {
	running, _ := engine.Passive().Engine(ctx)
	kept := service.KeeperOf(running.GetHost(), int(running.GetPid())) == userservice.UserService
	removed, err := service.Uninstall(ctx)
	if err == nil && kept {
		_, err = engine.Engine(ctx) // for the runs that it had
	}
	switch {
	case err != nil:
		return err
	case p.json:
		return shape.Write(p.stdout, shape.Uninstall{Removed: removed})
	case removed:
		p.stdout.Print(text.Plain.Of("The user service is removed. Runs carry on, and commands start an engine when needed."))
	default:
		p.stdout.Print(text.Plain.Of("No user service is installed."))
	}
	return nil
}

func (p *program) showService(ctx context.Context, service userservice.Service, engine *client.Client) error {
	status, err := service.Status(ctx)
	if err != nil {
		return err
	}
	running, err := engine.Passive().Engine(ctx)
	if err != nil && !errors.Is(err, client.ErrNoEngine) {
		p.notify(err.Error())
	}
	facts := shape.OfUserService(status, running, service.KeeperOf(running.GetHost(), int(running.GetPid())))
	if p.json {
		return shape.Write(p.stdout, facts)
	}
	report.UserService(p.stdout, facts)
	return nil
}
