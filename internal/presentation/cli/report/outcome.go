package report

import (
	"context"
	"strings"
	"time"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/cli/text"
	"sluice/internal/presentation/client"
)

// How much of a failure the summary shows.
const (
	failuresShown = 3
	tailLines     = 10
	tailBytes     = 16 << 10
	tailColumns   = 300
)

// Outcome prints how a run ended: its first failures, then its headline and its cost.
func Outcome(ctx context.Context, out *text.Printer, engine *client.Client, run *pb.Run) error {
	failures := run.GetCounts().GetFailed()
	failed, err := engine.FirstJobs(ctx, run.Id, pb.JobState_JOB_STATE_FAILED, min(failures, failuresShown))
	if err != nil {
		return err
	}
	var talkative string // the first job with output to show
	for _, job := range failed {
		out.Print(nil, Explanation(job.Id, job.State, job.Reason))
		tail, err := outputTail(ctx, engine, run.Id, job.Id)
		switch {
		case err != nil:
			out.Print(text.Faint.Of("  Its output cannot be read: " + err.Error()))
		case tail == "":
			out.Print(text.Faint.Of("  It printed nothing."))
		case talkative == "":
			talkative = job.Id
		}
		out.Print(quoted(tail)...)
	}
	if more := int(failures) - len(failed); more > 0 {
		out.Print(nil, text.Red.Of(text.Count(more, "more job")+" failed."))
	}
	if failures > 0 {
		out.Print(nil)
	}
	out.Print(Headline(run, time.Now()))
	if run.Notice != "" {
		out.Print(text.Yellow.Of("  Notice: " + run.Notice))
	}
	if spent := coreTime(run); spent != "" {
		out.Print(text.Plain.Of("  " + spent))
	}
	if talkative != "" {
		out.Print(Suggest("  Whole output:", "logs", run.Id, talkative))
	}
	if failures > 0 {
		out.Print(Suggest("  Every cause: ", "jobs", run.Id, "--state", "failed,skipped"))
	}
	return nil
}

func outputTail(ctx context.Context, engine *client.Client, run, job string) (string, error) {
	var tail []byte
	for chunk, err := range engine.Logs(ctx, &pb.LogsRequest{Run: run, Job: job, TailLines: tailLines}) {
		if err != nil {
			return "", err
		}
		tail = append(tail, chunk.Data...)
		tail = tail[max(0, len(tail)-tailBytes):]
	}
	return string(tail), nil
}

// quoted sets a job's output off from Sluice's own words.
func quoted(output string) []text.Line {
	var lines []text.Line
	for line := range strings.Lines(output) {
		// Of a progress bar that redraws itself, only the last state was visible.
		line = strings.TrimRight(line, "\r\n")
		line = line[strings.LastIndexByte(line, '\r')+1:]
		lines = append(lines, text.Faint.Of("  | ").Add(text.Plain, line).Fit(tailColumns))
	}
	return lines
}
