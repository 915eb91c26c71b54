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
	failures, handled := run.GetCounts().GetFailed(), 0
	if run.State == pb.RunState_RUN_STATE_SUCCEEDED {
		failures, handled = 0, int(failures)
	}
	failed, err := engine.FirstJobs(ctx, run.Id, pb.JobState_JOB_STATE_FAILED, min(failures, failuresShown))
	if err != nil {
		return err
	}
	var talkative string // the first job with output to show
	for _, job := range failed {
		out.Print(nil, Explanation(job.Id, job.State, job.Reason))
		if neverStarted(job) {
			continue
		}
		tail, err := outputTail(ctx, engine, run.Id, job.Id)
		switch {
		case err != nil:
			out.Print(text.Faint.Of("  Its output cannot be read: " + err.Error()))
		case tail == "":
			out.Print(text.Faint.Of("  It printed nothing, or its log has been removed."))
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
	if handled > 0 {
		out.Print(text.Plain.Of("  Conditions handled " + text.Count(handled, "failure") + "."))
	}
	if run.Notice != "" {
		out.Print(text.Yellow.Of("  Notice: " + run.Notice))
	}
	if spent := coreTime(run); spent != "" {
		out.Print(text.Plain.Of("  " + spent))
	}
	var hints []Hint
	if talkative != "" {
		hints = append(hints, suggest("Whole output", "logs", run.Id, talkative))
	}
	switch {
	case failures > 0, handled > 0:
		hints = append(hints, suggest("Every cause", "jobs", run.Id).with("--state", "failed,skipped"))
	case run.State == pb.RunState_RUN_STATE_SUCCEEDED && run.GetCounts().GetSkipped() > 0:
		hints = append(hints, suggest("What was skipped", "jobs", run.Id).with("--state", "skipped"))
	}
	out.Print(lineUp(append(hints, remedies(run)...)...)...)
	return nil
}

// neverStarted reports whether a failed job missed its deadline while it waited.
func neverStarted(job *pb.Job) bool {
	last := job.LastAttempt
	return last == nil || last.StartedAt == nil && last.Cause == pb.Cause_CAUSE_OVERDUE
}

// Interruption says what an interrupt has left behind. The run has no id if the
// engine had not yet given one, and no state if the engine does not answer.
func Interruption(run *pb.Run) []text.Line {
	if run.Id == "" {
		return append([]text.Line{text.Plain.Of("Interrupted while submitting, so the run may or may not have started.")},
			lineUp(suggest("Find out", "status"))...)
	}
	stands, steer := " is still going in the background.", suggest("Pause it", "pause", run.Id)
	switch run.State {
	case pb.RunState_RUN_STATE_PAUSED:
		stands, steer = " stays paused.", Resume(run)
	case pb.RunState_RUN_STATE_STALLED:
		stands, steer = " is stalled, and goes on by itself once it can.", explain(run)
	default:
	}
	return append([]text.Line{text.Plain.Of("Interrupted. Run ").Add(text.Bold, run.Id).Add(text.Plain, stands)},
		lineUp(suggest("Look at it", "status", run.Id), wait(run), steer, suggest("Cancel it", "cancel", run.Id))...)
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
