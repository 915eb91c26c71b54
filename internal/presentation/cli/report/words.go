// Package report words runs, jobs and workflows for people.
package report

import (
	"math"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/cli/shape"
	"sluice/internal/presentation/cli/text"
)

var stateStyles = map[string]text.Style{
	"running":    text.Cyan,
	"succeeded":  text.Green,
	"failed":     text.Red,
	"cancelling": text.Yellow,
	"cancelled":  text.Yellow,
	"skipped":    text.Yellow,
	"paused":     text.Yellow,
	"stalled":    text.Red,
}

func state(word string) text.Line { return stateStyles[word].Of(word) }

// JobState is a state in its colour.
func JobState(s pb.JobState) text.Line { return state(shape.Word(s)) }

func runState(run *pb.Run) text.Line {
	if run.Cancelling && live(run) {
		return state("cancelling")
	}
	return state(shape.Word(run.State))
}

func live(run *pb.Run) bool {
	return run.State == pb.RunState_RUN_STATE_RUNNING || run.State == pb.RunState_RUN_STATE_PAUSED || run.State == pb.RunState_RUN_STATE_STALLED
}

// Ended tells whether a job in this state is over.
func Ended(s pb.JobState) bool {
	return s == pb.JobState_JOB_STATE_SUCCEEDED || s == pb.JobState_JOB_STATE_FAILED ||
		s == pb.JobState_JOB_STATE_CANCELLED || s == pb.JobState_JOB_STATE_SKIPPED
}

// EndedJobs is how many of a run's jobs are over.
func EndedJobs(run *pb.Run) int32 {
	c := run.GetCounts()
	return c.GetSucceeded() + c.GetFailed() + c.GetCancelled() + c.GetSkipped()
}

// Counts lists the states that some job is in: "3 succeeded, 2 running".
func Counts(run *pb.Run) text.Line { return CountsWithin(run, math.MaxInt)[0] }

// CountsWithin is Counts, broken into lines of at most width columns.
func CountsWithin(run *pb.Run, width int) []text.Line {
	c := run.GetCounts()
	var lines []text.Line
	var line text.Line
	for _, count := range []struct {
		jobs int32
		word string
	}{
		{c.GetSucceeded(), "succeeded"}, {c.GetFailed(), "failed"}, {c.GetCancelled(), "cancelled"}, {c.GetSkipped(), "skipped"},
		{c.GetRunning(), "running"}, {c.GetQueued(), "queued"}, {c.GetReady(), "ready"}, {c.GetWaiting(), "waiting"},
		{c.GetPaused(), "paused"},
	} {
		if count.jobs == 0 {
			continue
		}
		phrase := stateStyles[count.word].Of(text.Number(count.jobs) + " " + count.word)
		switch longer := line.Add(text.Plain, ", ").Join(phrase); {
		case line == nil:
			line = phrase
		case longer.Width() > width:
			lines, line = append(lines, line), phrase
		default:
			line = longer
		}
	}
	return append(lines, line)
}

// Title names a run: "Run 12 (variants)".
func Title(run *pb.Run) text.Line {
	title := text.Plain.Of("Run ").Add(text.Bold, run.Id)
	if run.Name == "" {
		return title
	}
	return title.Add(text.Plain, " ("+run.Name+")")
}

// Elapsed is how long a run has lasted.
func Elapsed(run *pb.Run, now time.Time) time.Duration {
	return between(run.SubmittedAt, run.EndedAt, now)
}

// TimeLeft words a run's forecast, made a while ago, or is empty if there is none.
func TimeLeft(run *pb.Run, age time.Duration) string {
	left := run.TimeLeft.AsDuration() - age
	if left < time.Second {
		return ""
	}
	return "about " + text.Clock(left) + " left"
}

// RunTime is how long an attempt has run, or empty if it has not started.
func RunTime(a *pb.Attempt, now time.Time) string {
	switch {
	case a.GetStartedAt() == nil:
		return ""
	case a.EndedAt == nil:
		return text.Clock(between(a.StartedAt, nil, now))
	default:
		return text.Duration(between(a.StartedAt, a.EndedAt, now))
	}
}

func between(start, end *timestamppb.Timestamp, now time.Time) time.Duration {
	if end != nil {
		now = end.AsTime()
	}
	return now.Sub(start.AsTime())
}

func moment(t *timestamppb.Timestamp) string {
	if t == nil {
		return ""
	}
	return t.AsTime().Local().Format(time.DateTime)
}

// firstLine shortens a command to one line.
func firstLine(command string) string {
	first, _, more := strings.Cut(strings.TrimSpace(command), "\n")
	if more {
		return strings.TrimSpace(first) + " ..."
	}
	return first
}
