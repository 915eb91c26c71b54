package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/cli/report"
	"sluice/internal/presentation/cli/shape"
	"sluice/internal/presentation/client"
)

// withRun makes the body of a command whose first argument is a run. A name is
// looked up once, so that all the body's calls are about the same run.
func (p *program) withRun(body func(ctx context.Context, engine *client.Client, run *pb.Run, rest []string) error) func(*cobra.Command, []string) error {
	return p.withEngine(func(ctx context.Context, engine *client.Client, args []string) error {
		run, err := engine.Run(ctx, args[0])
		if err != nil {
			return err
		}
		return body(ctx, engine, run, args[1:])
	})
}

func (p *program) statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:        "status [RUN]",
		SuggestFor: []string{"list", "ls", "ps", "runs", "show"},
		Short:      "List your runs, or show one",
		Example: `  sluice status
  sluice status variants --json | jq .counts.failed`,
		Args:              argsOfUse,
		ValidArgsFunction: p.completeRunAndJobs(0),
		RunE:              p.withEngine(p.status),
	}
	p.addJSONFlag(command)
	return command
}

func (p *program) status(ctx context.Context, engine *client.Client, args []string) error {
	switch {
	case len(args) == 0 && p.json:
		return shape.WriteList(p.stdout, "runs", engine.Runs(ctx), shape.OfRun)
	case len(args) == 0:
		return report.Runs(p.stdout, engine.Runs(ctx), time.Now())
	}
	run, err := engine.Run(ctx, args[0])
	switch {
	case err != nil:
		return err
	case p.json:
		return shape.Write(p.stdout, shape.OfRun(run))
	}
	report.Run(p.stdout, run, time.Now())
	return nil
}

func (p *program) jobsCommand() *cobra.Command {
	var states jobStates
	command := &cobra.Command{
		Use:   "jobs RUN [PATTERN...]",
		Short: "List a run's jobs",
		Long:  "List a run's jobs in document order. A PATTERN is a job's id, in which * stands for any text.",
		Example: `  sluice jobs variants
  sluice jobs variants 'align-*' --state queued,running
  sluice jobs variants --state failed --json | jq -r '.jobs[].id'`,
		Args:              argsOfUse,
		ValidArgsFunction: p.completeRunAndJobs(manyJobs),
		RunE: p.withRun(func(ctx context.Context, engine *client.Client, run *pb.Run, patterns []string) error {
			jobs := engine.Jobs(ctx, &pb.ListJobsRequest{Run: run.Id, Patterns: patterns, States: states})
			if p.json {
				return shape.WriteList(p.stdout, "jobs", jobs, shape.OfJob)
			}
			return report.Jobs(p.stdout, jobs, time.Now())
		}),
	}
	command.Flags().Var(&states, "state", "list only the jobs in these states")
	completeFlag(command, "state", jobStateWords()...)
	p.addJSONFlag(command)
	return command
}

func (p *program) whyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:        "why RUN [JOB]",
		SuggestFor: []string{"explain"},
		Short:      "Explain what jobs wait for, or why they failed",
		Long: `Explain what a run's jobs wait for, or why they failed. For one JOB, also show
its priorities, its command and each of its attempts.`,
		Example: `  sluice why variants
  sluice why variants report`,
		Args:              argsOfUse,
		ValidArgsFunction: p.completeRunAndJobs(1),
		RunE:              p.withRun(p.why),
	}
	p.addJSONFlag(command)
	return command
}

func (p *program) why(ctx context.Context, engine *client.Client, run *pb.Run, args []string) (err error) {
	var job *pb.JobDetail
	if len(args) > 0 {
		if job, err = engine.Job(ctx, run.Id, args[0]); err != nil {
			return err
		}
	}
	why, err := engine.Why(ctx, run.Id, job.GetJob().GetId())
	switch {
	case err != nil:
		return err
	case p.json:
		return shape.Write(p.stdout, shape.OfWhy(why, job))
	case job == nil:
		report.Reasons(p.stdout, why, time.Now())
	default:
		report.Job(p.stdout, why, job, time.Now())
	}
	return nil
}

func (p *program) eventsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:        "events [RUN]",
		SuggestFor: []string{"history", "audit"},
		Short:      "List who did what, and when",
		Long: `List the history of a run, or of all runs, oldest first: who submitted and
steered it, and when it failed, stalled and ended.`,
		Example: `  sluice events variants
  sluice events --json | jq '.events[] | select(.kind == "cancel")'`,
		Args:              argsOfUse,
		ValidArgsFunction: p.completeRunAndJobs(0),
		RunE:              p.withEngine(p.events),
	}
	p.addJSONFlag(command)
	return command
}

func (p *program) events(ctx context.Context, engine *client.Client, args []string) (err error) {
	var run *pb.Run
	if len(args) > 0 {
		if run, err = engine.Run(ctx, args[0]); err != nil {
			return err
		}
	}
	events := engine.Events(ctx, run.GetId())
	if p.json {
		return shape.WriteList(p.stdout, "events", events, shape.OfEvent)
	}
	return report.Events(p.stdout, events)
}
