package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/cli/progress"
	"sluice/internal/presentation/cli/report"
	"sluice/internal/presentation/cli/shape"
	"sluice/internal/presentation/cli/text"
	"sluice/internal/presentation/client"
)

func (p *program) runCommand() *cobra.Command {
	return p.submitting(p.follow, &cobra.Command{
		Use:   "run FILE",
		Short: "Start a workflow and follow it to its end",
		Long: `Start a workflow and follow it to its end. FILE is Sluice XML, a .star script,
Pegasus DAX or WfFormat. Jobs run in this directory, with this environment; with
--remote, in --dir, with your login environment on the engine's host.

Exits 0 if the run succeeded and 1 if it did not. Ctrl-C leaves the run going.`,
		Example: `  sluice run workflow.xml
  sluice run workflow.xml --site slurm --set ref=hg38.fa --max-jobs 200
  sluice run workflow.xml --site slurm --dry-run
  sluice run montage.dax --site local --cores 64 --replay 0.01`,
	})
}

func (p *program) submitCommand() *cobra.Command {
	return p.submitting(p.printID, &cobra.Command{
		Use:     "submit FILE",
		Short:   "Start a workflow and print the run's id",
		Long:    "Start a workflow and print the run's id. Once that is printed, the run is on disk.",
		Example: `  id=$(sluice submit workflow.xml) && sluice wait "$id"`,
	})
}

func (p *program) waitCommand() *cobra.Command {
	command := &cobra.Command{
		Use:               "wait RUN",
		Short:             "Wait for a run to end",
		Long:              "Wait for a run to end, also through a pause or a stall, then sum it up.\nExits 0 if it succeeded and 1 if it did not.",
		Example:           "  sluice wait variants && ./publish",
		Args:              argsOfUse,
		ValidArgsFunction: p.completeRunAndJobs(0),
		RunE: p.withEngine(func(ctx context.Context, engine *client.Client, args []string) error {
			ctx, stop := interruptible(ctx)
			defer stop()
			run, err := engine.Run(ctx, args[0])
			if err == nil {
				err = p.wait(ctx, engine, run)
			}
			return p.explainInterrupt(ctx, args[0], err)
		}),
	}
	p.addJSONFlag(command)
	return command
}

// submitting completes a command that submits its FILE and hands the run to then.
func (p *program) submitting(then func(context.Context, *client.Client, *pb.Run) error, command *cobra.Command) *cobra.Command {
	flags := addSubmissionFlags(command)
	p.addJSONFlag(command)
	command.Args, command.ValidArgsFunction = argsOfUse, completeWorkflowFile
	command.RunE = p.withEngine(func(ctx context.Context, engine *client.Client, args []string) error {
		request, err := p.request(ctx, engine, flags, args[0])
		switch {
		case err != nil:
			return err
		case flags.dryRun && p.json:
			return shape.WriteList(p.stdout, "scripts", engine.DryRun(ctx, request), shape.OfScript)
		case flags.dryRun:
			return report.Scripts(p.stdout, engine.DryRun(ctx, request))
		}
		ctx, stop := interruptible(ctx)
		defer stop()
		run, err := engine.Submit(ctx, request)
		if host := engine.OtherHost(); host != "" && run.GetSite() == "local" {
			p.notify("the jobs run on " + host + ", where the engine is")
		}
		if err == nil {
			err = then(ctx, engine, run)
		}
		return p.explainInterrupt(ctx, run.GetId(), err)
	})
	return command
}

func (p *program) printID(_ context.Context, _ *client.Client, run *pb.Run) error {
	if p.json {
		return shape.Write(p.stdout, shape.OfRun(run))
	}
	p.stdout.Print(text.Plain.Of(run.Id))
	return nil
}

// progressOutput leaves standard output to the JSON, if there is any.
func (p *program) progressOutput() *text.Printer {
	if p.json {
		return p.stderr
	}
	return p.stdout
}

func (p *program) follow(ctx context.Context, engine *client.Client, run *pb.Run) error {
	out := p.progressOutput()
	out.Print(report.Title(run).Add(text.Plain, ": "+text.Count(run.Jobs, "job")+" on "+run.Site))
	run, err := progress.Follow(ctx, out, engine, run, time.Time{})
	if err != nil {
		return err
	}
	return p.conclude(ctx, engine, run)
}

func (p *program) wait(ctx context.Context, engine *client.Client, run *pb.Run) error {
	run, err := progress.Await(ctx, engine, run)
	if err != nil {
		return err
	}
	return p.conclude(ctx, engine, run)
}

// conclude sums up a run that has ended.
func (p *program) conclude(ctx context.Context, engine *client.Client, run *pb.Run) error {
	if p.json {
		return verdict(run, shape.Write(p.stdout, shape.OfRun(run)))
	}
	return verdict(run, report.Outcome(ctx, p.stdout, engine, run))
}

// verdict is how a command ends that has summed a run up, or met err in doing so.
func verdict(run *pb.Run, err error) error {
	if err == nil && run.State != pb.RunState_RUN_STATE_SUCCEEDED {
		return errRunFailed
	}
	return err
}

// explainInterrupt passes err on, unless it came of an interrupt. The run is
// empty if that came before the engine's reply.
func (p *program) explainInterrupt(ctx context.Context, run string, err error) error {
	if err == nil || ctx.Err() == nil {
		return err
	}
	latest := &pb.Run{Id: run}
	if run != "" {
		p.glance(context.WithoutCancel(ctx), func(ctx context.Context, engine *client.Client) {
			if found, err := engine.Run(ctx, run); err == nil {
				latest = found
			}
		})
	}
	p.aside(report.Interruption(latest)...)
	return errInterrupted
}
