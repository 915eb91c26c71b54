package report

import (
	"fmt"
	"iter"
	"strconv"
	"time"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/cli/text"
	"sluice/internal/workflow"
)

// Runs prints a table of runs.
func Runs(out *text.Printer, runs iter.Seq2[*pb.Run, error], now time.Time) error {
	table := text.NewTable(out, runColumns...)
	defer table.Flush()
	for run, err := range runs {
		if err != nil {
			return err
		}
		table.Row(runRow(run, now)...)
	}
	if table.Empty() {
		out.Print(text.Plain.Of("No runs yet. Start one with: " + Invocation + " run FILE"))
	}
	return nil
}

var runColumns = []string{"RUN", "NAME", "STATE", "SITE", "SUBMITTED", "TIME", "JOBS"}

func runRow(run *pb.Run, now time.Time) []text.Line {
	jobs := Counts(run)
	if run.State == pb.RunState_RUN_STATE_STALLED {
		jobs = jobs.Add(text.Plain, "; ").Add(text.Yellow, run.Trouble)
	}
	return []text.Line{
		text.Bold.Of(run.Id), text.Plain.Of(run.Name), runState(run), text.Plain.Of(run.Site),
		text.Plain.Of(moment(run.SubmittedAt)), text.Plain.Of(text.Clock(Elapsed(run, now))), jobs,
	}
}

// Run prints all that is known of a run.
func Run(out *text.Printer, run *pb.Run, now time.Time) {
	out.Print(Headline(run, now))
	facts := text.NewTable(out)
	facts.Fact("trouble", text.Yellow.Of(run.Trouble))
	facts.Fact("notice", text.Yellow.Of(run.Notice))
	facts.Fact("restored", text.Yellow.Of(doubt(run)))
	facts.Fact("site", text.Plain.Of(run.Site))
	facts.Fact("file", text.Plain.Of(run.File))
	facts.Fact("directory", text.Plain.Of(run.Directory))
	facts.Fact("priority", text.Plain.Of(strconv.Itoa(int(run.Priority))))
	if run.MaxJobs > 0 {
		facts.Fact("limit", text.Plain.Of(text.Count(run.MaxJobs, "job")+" at once"))
	}
	facts.Fact("submitted", text.Plain.Of(moment(run.SubmittedAt)))
	facts.Fact("ended", text.Plain.Of(moment(run.EndedAt)))
	facts.Fact("forecast", text.Plain.Of(TimeLeft(run, 0)))
	facts.Fact("core time", text.Plain.Of(coreTime(run)))
	facts.Flush()
	var hints []Hint
	if run.GetCounts().GetFailed() > 0 {
		hints = append(hints, suggest("Failed jobs", "jobs", run.Id).with("--state", "failed"))
	}
	printHints(out, append(hints, remedies(run)...))
}

// coreTime sets what a run's jobs used against what the batch system allocated,
// or is empty if it has allocated nothing.
func coreTime(run *pb.Run) string {
	used, allocated := run.UsedCoreSeconds, run.AllocatedCoreSeconds
	if run.Site == string(workflow.Local) || allocated <= 0 {
		return ""
	}
	unit, name := time.Hour.Seconds(), "core-hours"
	if allocated < unit/10 {
		unit, name = 1, "core-seconds"
	}
	return fmt.Sprintf("%s %s allocated, %s used (%.0f%%)", text.Decimal(allocated/unit), name, text.Decimal(used/unit), 100*used/allocated)
}

// Headline says in one line how a run stands or how it ended.
func Headline(run *pb.Run, now time.Time) text.Line {
	before, after := " ", " after "
	switch run.State {
	case pb.RunState_RUN_STATE_RUNNING:
		before, after = " has been ", " for "
		if run.Cancelling {
			before, after = " is ", " after "
		}
	case pb.RunState_RUN_STATE_PAUSED, pb.RunState_RUN_STATE_STALLED:
		before = " is "
	case pb.RunState_RUN_STATE_CANCELLED:
		before = " was "
	case pb.RunState_RUN_STATE_SUCCEEDED:
		after = " in "
	default:
	}
	counts := Counts(run)
	if run.GetCounts().GetSucceeded() == run.Jobs {
		counts = text.Plain.Of(text.Count(run.Jobs, "job"))
	}
	return Title(run).Add(text.Plain, before).Join(runState(run)).
		Add(text.Plain, after+text.Duration(Elapsed(run, now))+": ").Join(counts)
}

// Reasons prints why a run's jobs wait or did not succeed.
func Reasons(out *text.Printer, why *pb.WhyResponse, now time.Time) {
	out.Print(Headline(why.Run, now))
	for _, remark := range []string{why.Run.Trouble, why.Run.Notice, doubt(why.Run)} {
		if remark != "" {
			out.Print(text.Yellow.Of(remark))
		}
	}
	if len(why.Reasons) > 0 {
		out.Print(nil)
	}
	table := text.NewTable(out, "JOBS", "STATE", "FIRST", "WHY")
	for _, r := range why.Reasons {
		table.Row(text.Plain.Of(text.Number(r.Count)), JobState(r.State), text.Plain.Of(r.Job), text.Plain.Of(r.Text))
	}
	table.Flush()
	printHints(out, remediesFor(why))
}
