package progress

import (
	"fmt"
	"strings"
	"time"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/cli/report"
	"sluice/internal/presentation/cli/text"
)

const (
	activeShown = 5
	failedShown = 3

	minBarWidth = 10
	maxBarWidth = 40
	// figuresWidth is room for the words beside the bar, so that its length holds still.
	figuresWidth = len("  100%  59m59s, about 59m59s left")
	indent       = "  "
)

// A frame is the live display at one instant.
type frame struct {
	run       *pb.Run
	updatedAt time.Time
	jobs      map[pb.JobState][]*pb.Job
	now       time.Time
	unicode   bool
}

// A quota is how many jobs of one state a frame names.
type quota struct {
	state pb.JobState
	jobs  int32
}

func quotas(run *pb.Run) []quota {
	c := run.GetCounts()
	running := min(c.GetRunning(), activeShown)
	queued := min(c.GetQueued(), activeShown-running)
	return []quota{
		{pb.JobState_JOB_STATE_RUNNING, running},
		{pb.JobState_JOB_STATE_QUEUED, queued},
		{pb.JobState_JOB_STATE_PAUSED, min(c.GetPaused(), activeShown-running-queued)},
		{pb.JobState_JOB_STATE_FAILED, min(c.GetFailed(), failedShown)},
	}
}

// lines lays the frame out within columns and rows.
func (f frame) lines(columns, rows int) []text.Line {
	width := columns - len(indent)
	lines := append([]text.Line{f.gauge(width)}, report.CountsWithin(f.run, width)...)
	if f.run.State == pb.RunState_RUN_STATE_PAUSED {
		lines = append(lines, text.Yellow.Of("Paused. Carry on with: "+report.Invocation+" resume "+f.run.Id))
	}
	if f.run.State == pb.RunState_RUN_STATE_STALLED {
		lines = append(lines, text.Red.Of("Stalled: "+f.run.Trouble))
	} else if f.run.Trouble != "" {
		lines = append(lines, text.Yellow.Of("Held up: "+f.run.Trouble))
	}
	if f.run.Notice != "" {
		lines = append(lines, text.Yellow.Of("Notice: "+f.run.Notice))
	}
	if f.run.Cancelling {
		lines = append(lines, text.Yellow.Of("Cancelled; waiting for its jobs to stop."))
	}
	if jobs := f.jobLines(columns / 2); jobs != nil {
		lines = append(append(lines, nil), jobs...)
	}
	lines = lines[:min(len(lines), rows)]
	for i, line := range lines {
		lines[i] = text.Plain.Of(indent).Join(line).Fit(columns)
	}
	return lines
}

func (f frame) gauge(width int) text.Line {
	percent := 100 * int64(report.EndedJobs(f.run)) / int64(max(1, f.run.Jobs))
	times := text.Clock(report.Elapsed(f.run, f.now))
	if left := report.TimeLeft(f.run, f.now.Sub(f.updatedAt)); left != "" {
		times += ", " + left
	}
	figures := text.Bold.Of(fmt.Sprintf("%3d%%", percent)).Add(text.Plain, "  "+times)
	if width -= figuresWidth; width < minBarWidth {
		return figures
	}
	return f.bar(min(width, maxBarWidth)).Add(text.Plain, "  ").Join(figures)
}

func (f frame) bar(width int) text.Line {
	full, empty := "#", "-"
	if f.unicode {
		full, empty = "━", "─"
	}
	c := f.run.GetCounts()
	var bar text.Line
	var jobs int64
	var filled int
	for _, part := range []struct {
		style text.Style
		jobs  int32
	}{{text.Red, c.GetFailed()}, {text.Yellow, c.GetCancelled() + c.GetSkipped()}, {text.Green, c.GetSucceeded()}} {
		jobs += int64(part.jobs)
		end := max(filled, int(jobs*int64(width)/int64(max(1, f.run.Jobs))))
		if part.style == text.Red && jobs > 0 {
			end = max(end, 1) // one failure in a million still shows
		}
		bar = bar.Add(part.style, strings.Repeat(full, end-filled))
		filled = end
	}
	return bar.Add(text.Faint, strings.Repeat(empty, max(0, width-filled)))
}

func (f frame) jobLines(maxIDWidth int) []text.Line {
	var jobs []*pb.Job
	idWidth := 0
	for _, quota := range quotas(f.run) {
		// The jobs may be older than the counts.
		found := f.jobs[quota.state]
		for _, job := range found[:min(len(found), int(quota.jobs))] {
			jobs = append(jobs, job)
			idWidth = min(maxIDWidth, max(idWidth, text.Plain.Of(job.Id).Width()))
		}
	}
	var lines []text.Line
	for _, job := range jobs {
		note := job.Reason
		if job.State == pb.JobState_JOB_STATE_RUNNING {
			note = report.RunTime(job.LastAttempt, f.now)
			if job.Attempts > 1 {
				note += fmt.Sprintf(", attempt %d", job.Attempts)
			}
		}
		id := text.Plain.Of(job.Id).Fit(idWidth).Pad(idWidth)
		lines = append(lines, report.JobState(job.State).Pad(len("running  ")).Join(id).Add(text.Faint, "  "+note))
	}
	return lines
}
