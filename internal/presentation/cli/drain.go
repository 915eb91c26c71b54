package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/cli/report"
	"sluice/internal/presentation/client"
)

func (p *program) drainCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "drain [REASON]",
		Short: "Take no runs and start no jobs, before maintenance",
		Long: `Have every engine refuse new runs and start no more jobs, and show users the
REASON. Jobs that are running or in a batch system's queue carry on. The drain
lasts, also through a reboot, until "sluice admin undrain".`,
		Example: `  sluice admin drain "new disks, until 14:00" --wait && reboot`,
		Args:    argsOfUse, ValidArgsFunction: cobra.NoFileCompletions,
	}
	wait := command.Flags().Bool("wait", false, "wait until no job is running on this host")
	waitAll := command.Flags().Bool("wait-all", false, "wait until no job is running or queued anywhere")
	command.RunE = func(command *cobra.Command, args []string) error {
		ctx := command.Context()
		_, err := client.Administer(ctx, pb.SupervisorClient.Drain, &pb.DrainRequest{Reason: strings.Join(args, "")})
		if err := p.confirm(err, "The service is drained. To end that: sluice admin undrain"); err != nil || !*wait && !*waitAll {
			return err
		}
		if *waitAll {
			return p.confirm(p.awaitQuiet(ctx, true), "No job is running or queued.")
		}
		return p.confirm(p.awaitQuiet(ctx, false), "No job is running on this host.")
	}
	return command
}

func (p *program) awaitQuiet(ctx context.Context, everywhere bool) error {
	for said := ""; ; time.Sleep(time.Second) {
		service, err := client.Administer(ctx, pb.SupervisorClient.GetService, &pb.GetServiceRequest{})
		if err != nil {
			return err
		} else if service.Drained == "" {
			return errUndrained
		}
		left := report.Undrained(service, everywhere)
		if left == "" {
			return nil
		} else if left != said {
			p.notify("waiting for " + left)
			said = left
		}
	}
}

var errUndrained = errors.New("someone has ended the drain")

func (p *program) undrainCommand() *cobra.Command {
	return &cobra.Command{
		Use:        "undrain",
		SuggestFor: []string{"open"},
		Short:      "End a drain",
		Example:    "  sluice admin undrain",
		Args:       argsOfUse, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			_, err := client.Administer(command.Context(), pb.SupervisorClient.Undrain, &pb.UndrainRequest{})
			return p.confirm(err, "The service takes runs and starts jobs.")
		},
	}
}
