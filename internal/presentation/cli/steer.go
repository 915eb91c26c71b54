package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/cli/report"
	"sluice/internal/presentation/cli/shape"
	"sluice/internal/presentation/client"
)

const aboutPatterns = "\n\nA PATTERN is a job's id, in which * stands for any text."

// A sender gives the engine one command's order.
type sender func(ctx context.Context, engine *client.Client, run *pb.Run, patterns []string) (*pb.Change, report.Deed, error)

// steering completes a command that sends an order and reports what it changed.
func (p *program) steering(command *cobra.Command, send sender) *cobra.Command {
	if command.Args == nil {
		command.Args = argsOfUse
	}
	command.ValidArgsFunction = p.completeRunAndJobs(manyJobs)
	command.RunE = p.withRun(func(ctx context.Context, engine *client.Client, run *pb.Run, patterns []string) error {
		change, deed, err := send(ctx, engine, run, patterns)
		switch {
		case err != nil:
			return err
		case p.json:
			return shape.Write(p.stdout, shape.OfChange(change))
		}
		deed.Patterns = patterns
		report.Change(p.stdout, change, deed)
		return nil
	})
	p.addJSONFlag(command)
	return command
}

func (p *program) pauseCommand() *cobra.Command {
	command := &cobra.Command{
		Use:        "pause RUN [PATTERN...]",
		SuggestFor: []string{"hold", "suspend", "freeze"},
		Short:      "Let nothing more start",
		Long: `Let no more of a run's jobs start, or none that match a PATTERN, and hold those
that are queued. Running jobs carry on, unless --now freezes them. A frozen job
keeps its cores and memory, and its allocation's clock runs on.` + aboutPatterns,
		Example: `  sluice pause variants
  sluice pause variants report     let all else run, and stop short of this job
  sluice pause variants 'align-*' --now`,
	}
	now := command.Flags().Bool("now", false, "also freeze the jobs that are running")
	return p.steering(command, func(ctx context.Context, engine *client.Client, run *pb.Run, patterns []string) (*pb.Change, report.Deed, error) {
		change, err := client.Steer(ctx, engine, pb.SluiceClient.Pause, &pb.PauseRequest{Run: run.Id, Patterns: patterns, Now: *now})
		return change, report.Deed{Verb: "Paused", Next: report.Resume(run, patterns...)}, err
	})
}

func (p *program) resumeCommand() *cobra.Command {
	return p.steering(&cobra.Command{
		Use:        "resume RUN [PATTERN...]",
		SuggestFor: []string{"release", "unpause", "continue", "thaw"},
		Short:      "Undo a pause",
		Long:       "Undo a pause, with or without --now, for a whole run or for the jobs that match\na PATTERN." + aboutPatterns,
		Example: `  sluice resume variants
  sluice resume variants 'align-*'`,
	}, func(ctx context.Context, engine *client.Client, run *pb.Run, patterns []string) (*pb.Change, report.Deed, error) {
		change, err := client.Steer(ctx, engine, pb.SluiceClient.Resume, &pb.ResumeRequest{Run: run.Id, Patterns: patterns})
		return change, report.Deed{Verb: "Resumed"}, err
	})
}

func (p *program) cancelCommand() *cobra.Command {
	return p.steering(&cobra.Command{
		Use:        "cancel RUN [PATTERN...]",
		SuggestFor: []string{"kill", "abort"},
		Short:      "Stop a run, or some of its jobs",
		Long: `Stop a run, or the jobs that match a PATTERN and whatever depends on them.
Running jobs may take a moment to stop; "sluice wait" returns once they have.` + aboutPatterns,
		Example: `  sluice cancel variants
  sluice cancel variants 'call-NA12878-*'`,
	}, func(ctx context.Context, engine *client.Client, run *pb.Run, patterns []string) (*pb.Change, report.Deed, error) {
		change, err := client.Steer(ctx, engine, pb.SluiceClient.Cancel, &pb.CancelRequest{Run: run.Id, Patterns: patterns})
		return change, report.Deed{Verb: "Cancelled", Next: report.Rerun(run, patterns...)}, err
	})
}

func (p *program) skipCommand() *cobra.Command {
	return p.steering(&cobra.Command{
		Use:        "skip RUN [PATTERN...]",
		SuggestFor: []string{"ignore", "complete"},
		Short:      "Count jobs as done, so that the rest can run",
		Long: `Count the jobs that match a PATTERN as done, or with none the jobs that failed.
One that is running is stopped. What depends on a skipped job can run once that
job's own parents are done, and the run can succeed, also after it has ended.` + aboutPatterns,
		Example: `  sluice skip variants             go on without the jobs that failed
  sluice skip variants 'qc-*'`,
	}, func(ctx context.Context, engine *client.Client, run *pb.Run, patterns []string) (*pb.Change, report.Deed, error) {
		change, err := client.Steer(ctx, engine, pb.SluiceClient.Skip, &pb.SkipRequest{Run: run.Id, Patterns: patterns})
		return change, report.Deed{Verb: "Skipped"}, err
	})
}

func (p *program) priorityCommand() *cobra.Command {
	command := &cobra.Command{
		Use:        "priority RUN [PATTERN...]",
		SuggestFor: []string{"prioritize", "prioritise", "nice", "boost"},
		Short:      "Change which runs or jobs go first",
		Long: `Set the priority of the jobs that match a PATTERN, or with none the run's, which
is added to each job's. Higher goes first, and lifts whatever a job waits for.` + aboutPatterns,
		Example: `  sluice priority variants --to 10
  sluice priority variants 'call-NA12878-*' --to 5
  sluice priority variants 'qc-*' --to -1`,
		Args: cobra.MatchAll(argsOfUse, needsFlag("to")),
	}
	to := command.Flags().Int32("to", 0, "set the priority to `N`, which may be negative")
	completeFlag(command, "to")
	return p.steering(command, func(ctx context.Context, engine *client.Client, run *pb.Run, patterns []string) (*pb.Change, report.Deed, error) {
		change, err := client.Steer(ctx, engine, pb.SluiceClient.Prioritize, &pb.PrioritizeRequest{Run: run.Id, Patterns: patterns, Priority: *to})
		gave := fmt.Sprintf("Gave %s priority %d", report.Chosen(patterns), *to)
		return change, report.Deed{Verb: gave + ", which affects", Jobless: gave}, err
	})
}

func (p *program) moveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:        "move RUN [PATTERN...]",
		SuggestFor: []string{"queue", "partition", "mv"},
		Short:      "Send jobs that have not started to another queue",
		Long: `Send a run's jobs, or those that match a PATTERN, to another queue of its batch
system; Slurm calls it a partition. Jobs that have started stay where they are.` + aboutPatterns,
		Example: `  sluice move variants --to long
  sluice move variants 'align-*' --to bigmem`,
		Args: cobra.MatchAll(argsOfUse, needsFlag("to")),
	}
	to := addNameFlag(command, "to", "send them to `QUEUE`")
	return p.steering(command, func(ctx context.Context, engine *client.Client, run *pb.Run, patterns []string) (*pb.Change, report.Deed, error) {
		change, err := client.Steer(ctx, engine, pb.SluiceClient.Move, &pb.MoveRequest{Run: run.Id, Patterns: patterns, Queue: to.String()})
		return change, report.Deed{Verb: "Moved", Rest: "to queue " + to.String()}, err
	})
}
