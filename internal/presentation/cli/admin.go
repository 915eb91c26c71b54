package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/cli/report"
	"sluice/internal/presentation/cli/shape"
	"sluice/internal/presentation/cli/text"
	"sluice/internal/presentation/client"
)

func (p *program) supervisorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "supervisor",
		Short: "Run the system service in the foreground",
		Long: `Run the system service, as root. It starts each caller's engine under that
user's account, and brings back engines that have unfinished runs. Stopping it
stops no engine and no job. Its settings are in /etc/sluice/service.toml.

This is what sluice.service runs; "sluice admin" talks to it.`,
		Example:           "  systemctl enable --now sluice",
		Args:              argsOfUse,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, stop := interruptible(command.Context())
			defer stop()
			return p.Supervisor(ctx)
		},
	}
}

func (p *program) adminCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "admin",
		Short: "See and steer all users' runs, and drain the system service",
		Long:  "Administer the system service. This is for root, and for the admin_group of\n/etc/sluice/service.toml.",
		Example: `  sluice admin runs
  sluice admin pause USER --all
  sluice admin drain "new disks, until 14:00" --wait`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	pause := pb.SteerUserRequest_ORDER_PAUSE
	command.AddCommand(
		p.overviewCommand("status [USER]", "Show the service and each user's engine", func(service *pb.Service) error {
			if p.json {
				return shape.Write(p.stdout, shape.OfService(service))
			}
			report.Service(p.stdout, service)
			return nil
		}),
		p.overviewCommand("runs [USER]", "List the unfinished runs of all users, or of one", p.printUsersRuns),
		p.adminOrderCommand("pause", "Let no more of a user's jobs start", "Paused", pause),
		p.adminOrderCommand("resume", "Undo a pause of a user's runs", "Resumed", pb.SteerUserRequest_ORDER_RESUME),
		p.adminOrderCommand("cancel", "Stop a user's runs", "Cancelled", pb.SteerUserRequest_ORDER_CANCEL),
		p.drainCommand(), p.undrainCommand(), p.adminReloadCommand())
	return command
}

func (p *program) overviewCommand(use, short string, show func(*pb.Service) error) *cobra.Command {
	command := &cobra.Command{
		Use: use, Short: short, Example: "  sluice admin " + strings.Fields(use)[0] + " --json",
		Args: argsOfUse, ValidArgsFunction: completeUserAndRun,
		RunE: func(command *cobra.Command, args []string) error {
			service, err := client.Administer(command.Context(), pb.SupervisorClient.GetService, &pb.GetServiceRequest{User: strings.Join(args, "")})
			if err != nil {
				return err
			}
			return show(service)
		},
	}
	p.addJSONFlag(command)
	return command
}

func (p *program) printUsersRuns(service *pb.Service) (err error) {
	if p.json {
		err = shape.Write(p.stdout, shape.OfUsersRuns(service))
	} else {
		report.UsersRuns(p.stdout, service, time.Now())
	}
	for _, gap := range report.Gaps(service) {
		p.notify(gap)
	}
	return err
}

func (p *program) adminOrderCommand(verb, short, done string, order pb.SteerUserRequest_Order) *cobra.Command {
	var all, now bool
	command := &cobra.Command{
		Use: verb + " USER [RUN]", Short: short,
		Long:    short + ", as \"sluice " + verb + "\" does for them.\nThe run's history names you.",
		Example: "  sluice admin " + verb + " USER variants\n  sluice admin " + verb + " USER --all",
		Args: cobra.MatchAll(argsOfUse, func(_ *cobra.Command, args []string) error {
			if all == (len(args) == 2) {
				return errors.New("give either a RUN or --all")
			}
			return nil
		}),
		ValidArgsFunction: completeUserAndRun,
		RunE: func(command *cobra.Command, args []string) error {
			request := &pb.SteerUserRequest{User: args[0], Order: order, Target: &pb.SteerUserRequest_All{All: true}}
			if !all {
				request.Target = &pb.SteerUserRequest_Run{Run: args[1]}
			}
			if now {
				request.Order = pb.SteerUserRequest_ORDER_PAUSE_NOW
			}
			reply, err := client.Administer(command.Context(), pb.SupervisorClient.SteerUser, request)
			switch {
			case err != nil:
				return err
			case p.json:
				return shape.Write(p.stdout, shape.OfChanges(reply.Changes))
			}
			report.UsersChanges(p.stdout, reply.Changes, done)
			return nil
		},
	}
	command.Flags().BoolVar(&all, "all", false, verb+" every unfinished run of the user")
	if order == pb.SteerUserRequest_ORDER_PAUSE {
		command.Flags().BoolVar(&now, "now", false, "also freeze the jobs that are running")
	}
	p.addJSONFlag(command)
	return command
}

func completeUserAndRun(command *cobra.Command, args []string, _ string) (words []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(command.Context(), glanceTimeout)
	defer cancel()
	service, _ := client.Administer(ctx, pb.SupervisorClient.GetService, &pb.GetServiceRequest{})
	for _, engine := range service.GetEngines() {
		if len(args) == 0 {
			words = append(words, engine.User)
		}
		for _, run := range engine.Runs {
			// Root's shell must get nothing but a plain word from a user.
			if len(args) == 1 && args[0] == engine.User && strings.HasSuffix(command.Use, "[RUN]") && strings.Trim(run.Id, "abcdefghijklmnopqrstuvwxyz0123456789") == "" {
				words = append(words, run.Id)
			}
		}
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}

func (p *program) adminReloadCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "reload",
		Short:   "Check the service's settings, and apply them",
		Long:    "Check /etc/sluice/service.toml, and apply it to the running engines too. With a\nmistake in it, nothing changes.",
		Example: "  sluice admin reload",
		Args:    argsOfUse, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			_, err := client.Administer(command.Context(), pb.SupervisorClient.Reload, &pb.ReloadRequest{})
			return p.confirm(err, "The service's settings are in force.")
		},
	}
}

// confirm prints a sentence unless there was an error.
func (p *program) confirm(err error, sentence string) error {
	if err == nil {
		p.stdout.Print(text.Plain.Of(sentence))
	}
	return err
}
