package report

import (
	"fmt"
	"iter"
	"strings"
	"time"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/cli/shape"
	"sluice/internal/presentation/cli/text"
	"sluice/internal/workflow"
)

// Jobs prints a table of jobs.
func Jobs(out *text.Printer, jobs iter.Seq2[*pb.Job, error], now time.Time) error {
	table := text.NewTable(out, "JOB", "STATE", "ATTEMPTS", "TIME", "WHERE", "WHY")
	defer table.Flush()
	for job, err := range jobs {
		if err != nil {
			return err
		}
		table.Row(text.Plain.Of(job.Id), JobState(job.State), text.Plain.Of(text.Number(job.Attempts)),
			text.Plain.Of(RunTime(job.LastAttempt, now)), text.Plain.Of(place(job.LastAttempt)), text.Plain.Of(job.Reason))
	}
	if table.Empty() {
		out.Print(text.Plain.Of("No such jobs."))
	}
	return nil
}

// Job prints why a job is in its state, where it stands in line, and its attempts.
func Job(out *text.Printer, why *pb.WhyResponse, detail *pb.JobDetail, now time.Time) {
	for _, r := range why.Reasons {
		out.Print(Explanation(r.Job, r.State, r.Text))
	}
	facts := text.NewTable(out)
	facts.Fact("state", JobState(detail.Job.State))
	facts.Fact("trouble", text.Yellow.Of(why.Run.Trouble))
	facts.Fact("notice", text.Yellow.Of(why.Run.Notice))
	facts.Fact("priority", text.Plain.Of(fmt.Sprintf("%d direct, %d indirect", detail.DirectPriority, detail.IndirectPriority)))
	if path := detail.PathToEnd.AsDuration(); path > 0 {
		facts.Fact("path to end", text.Plain.Of(text.Seconds(path.Seconds())))
	}
	label := "command"
	for line := range strings.Lines(strings.TrimSpace(detail.Command)) {
		facts.Fact(label, text.Plain.Of(strings.TrimRight(line, "\r\n")))
		label = ""
	}
	facts.Fact("log", text.Plain.Of(detail.Job.LastAttempt.GetLogPath()))
	facts.Flush()
	condition(out, why)

	if len(detail.History) > 0 {
		out.Print(nil)
	}
	attempts := text.NewTable(out, "ATTEMPT", "ASKED FOR", "WHERE", "STARTED", "TIME", "USED", "OUTCOME")
	for _, a := range detail.History {
		attempts.Row(text.Plain.Of(text.Number(a.Number)), text.Plain.Of(asked(a)), text.Plain.Of(place(a)),
			text.Plain.Of(moment(a.StartedAt)), text.Plain.Of(RunTime(a, now)), text.Plain.Of(usage(a)), text.Plain.Of(a.Outcome))
	}
	attempts.Flush()
	printHints(out, remediesFor(why, detail.Job.Id))
}

var truthStyles = map[pb.Truth]text.Style{pb.Truth_TRUTH_YES: text.Green, pb.Truth_TRUTH_UNKNOWN: text.Yellow, pb.Truth_TRUTH_NEVER: text.Red}

func condition(out *text.Printer, why *pb.WhyResponse) {
	if len(why.Condition) == 0 {
		return
	}
	title := "WAITS FOR"
	if why.ForHang {
		title = "IS HUNG GIVEN"
	}
	out.Print(nil)
	table := text.NewTable(out, "HOLDS", title, "NOW")
	for _, part := range why.Condition {
		table.Row(truthStyles[part.Truth].Of(shape.Word(part.Truth)), text.Plain.Of(strings.Repeat("  ", int(part.Depth))+part.Text), text.Plain.Of(part.Detail))
	}
	table.Flush()
}

// Explanation says in one line what state a job is in, and why.
func Explanation(job string, s pb.JobState, reason string) text.Line {
	line := text.Bold.Of(job + " ")
	switch {
	case s == pb.JobState_JOB_STATE_FAILED:
		return line.Join(JobState(s)).Add(text.Plain, ": "+reason)
	case s == pb.JobState_JOB_STATE_SKIPPED:
		return line.Add(text.Plain, "was ").Join(JobState(s)).Add(text.Plain, strings.TrimPrefix(": it "+reason, ": it was skipped"))
	case reason != "": // such as "waits for index"
		return line.Add(text.Plain, reason)
	case Ended(s):
		return line.Join(JobState(s))
	default:
		return line.Add(text.Plain, "is ").Join(JobState(s))
	}
}

func place(a *pb.Attempt) string {
	if a.GetBatchId() == "" {
		return a.GetHost()
	}
	id := a.BatchId
	if a.Packed {
		id = "pilot " + id
	}
	return strings.TrimSpace(a.Host + " [" + id + "]")
}

// usage words what a worker measured: "4.2s CPU, 1.5G peak".
func usage(a *pb.Attempt) string {
	var parts []string
	if a.CpuTime != nil {
		parts = append(parts, text.Duration(a.CpuTime.AsDuration())+" CPU")
	}
	if a.PeakMemoryBytes > 0 {
		parts = append(parts, text.Bytes(a.PeakMemoryBytes)+" peak")
	}
	return strings.Join(parts, ", ")
}

func asked(a *pb.Attempt) string {
	words := request(resourcesOf(a.Resources))
	if a.Queue != "" {
		words += ", queue " + a.Queue
	}
	return words
}

func resourcesOf(r *pb.Resources) workflow.Resources {
	return workflow.Resources{
		Nodes: int(r.GetNodes()), Cores: int(r.GetCores()), GPUs: int(r.GetGpus()),
		Memory: workflow.Size(r.GetMemoryBytes()), Walltime: r.GetWalltime().AsDuration(),
	}
}

// request words resources: "2 nodes x 8 cores, 16G, 2h".
func request(r workflow.Resources) string {
	words := text.Count(r.Cores, "core")
	if r.Nodes > 1 {
		words = text.Count(r.Nodes, "node") + " x " + words
	}
	if r.GPUs > 0 {
		words += ", " + text.Count(r.GPUs, "GPU")
	}
	if r.Memory > 0 {
		words += ", " + r.Memory.String()
	}
	if r.Walltime > 0 {
		words += ", " + workflow.FormatDuration(r.Walltime)
	}
	return words
}
