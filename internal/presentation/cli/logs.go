package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/cli/report"
	"sluice/internal/presentation/client"
)

func (p *program) logsCommand() *cobra.Command {
	var follow bool
	var attempt, lines count
	command := &cobra.Command{
		Use:        "logs RUN JOB",
		SuggestFor: []string{"tail", "output"},
		Short:      "Print a job's output",
		Long:       "Print a job's standard output and error, merged, byte for byte.",
		Example: `  sluice logs variants index
  sluice logs variants index -f -n 20
  sluice logs variants index --attempt 1`,
		Args:              argsOfUse,
		ValidArgsFunction: p.completeRunAndJobs(1),
		RunE: p.withRun(func(ctx context.Context, engine *client.Client, run *pb.Run, args []string) error {
			return p.logs(ctx, engine, &pb.LogsRequest{
				Run: run.Id, Job: args[0], Attempt: int32(attempt), Follow: follow, TailLines: int32(lines),
			})
		}),
	}
	command.Flags().BoolVarP(&follow, "follow", "f", false, "wait for the job to start, and print until it ends, through its retries")
	command.Flags().VarP(&lines, "lines", "n", "start N lines before the end")
	command.Flags().Var(&attempt, "attempt", "print attempt N (default: the latest)")
	completeFlag(command, "lines")
	completeFlag(command, "attempt")
	return command
}

func (p *program) logs(ctx context.Context, engine *client.Client, request *pb.LogsRequest) error {
	var printed *pb.LogPosition
	for chunk, err := range engine.Logs(ctx, request) {
		if err != nil {
			return err
		}
		if len(chunk.Data) == 0 {
			continue
		}
		if attempt := chunk.Position.GetAttempt(); printed != nil && attempt != printed.Attempt {
			p.notify(fmt.Sprintf("attempt %d of %s follows", attempt, request.Job))
		}
		printed = chunk.Position
		p.stdout.Text(string(chunk.Data))
		if err := p.stdout.Flush(); err != nil {
			return err
		}
	}
	if printed != nil {
		return nil
	}
	detail, err := engine.Job(ctx, request.Run, request.Job)
	if err == nil {
		p.notify(explainSilence(detail.Job, request.Attempt))
	}
	return err
}

// explainSilence says why an attempt, 0 for the latest, has no output. A silent one leaves no log, so it looks like one whose log has gone.
func explainSilence(job *pb.Job, attempt int32) string {
	switch {
	case attempt != 0 && attempt < job.Attempts:
		return fmt.Sprintf("no output: attempt %d of %s printed nothing, or its log has been removed", attempt, job.Id)
	case job.LastAttempt.GetStartedAt() == nil:
		return "no output: " + report.Explanation(job.Id, job.State, job.Reason).String()
	case job.LastAttempt.EndedAt == nil:
		return "no output: " + job.Id + " has printed nothing so far"
	default:
		return "no output: " + job.Id + " printed nothing, or its log has been removed"
	}
}
