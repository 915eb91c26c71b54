package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/cli/shape"
	"sluice/internal/presentation/cli/text"
	"sluice/internal/workflow"
)

// Service prints how the system service and its engines stand.
func Service(out *text.Printer, service *pb.Service) {
	out.Print(text.Plain.Of("Sluice " + service.Version))
	if service.Drained != "" {
		out.Print(text.Yellow.Of("No job starts, because " + service.Drained))
	}
	table := text.NewTable(out, "USER", "ENGINE", "VERSION", "RUNS", "QUEUED", "RUNNING", "")
	defer table.Flush()
	for _, e := range shape.OfService(service).Engines {
		number := func(n int) text.Line {
			if !e.Counted {
				return nil
			}
			return text.Plain.Of(text.Number(n))
		}
		table.Row(text.Bold.Of(e.User), text.Plain.Of(e.State), text.Plain.Of(e.Version), number(e.Runs), number(e.Queued), number(e.Running), text.Yellow.Of(e.Trouble))
	}
}

// UsersRuns prints a table of all users' unfinished runs.
func UsersRuns(out *text.Printer, service *pb.Service, now time.Time) {
	table := text.NewTable(out, append([]string{"USER"}, runColumns...)...)
	defer table.Flush()
	for _, e := range service.Engines {
		for _, run := range e.Runs {
			table.Row(append([]text.Line{text.Plain.Of(e.User)}, runRow(run, now)...)...)
		}
	}
	if table.Empty() && len(Gaps(service)) == 0 {
		out.Print(text.Plain.Of("No run is unfinished."))
	}
}

// Gaps says whose runs are not all known, and why.
func Gaps(service *pb.Service) (gaps []string) {
	for _, e := range service.Engines {
		if e.Presence != pb.Presence_PRESENCE_RUNNING || e.Trouble != "" {
			gaps = append(gaps, fmt.Sprintf("runs of %s may be left out; their engine: %s", e.User, cmp.Or(e.Trouble, "it is "+shape.Word(e.Presence))))
		}
	}
	return gaps
}

// UsersChanges prints what an administrator's order did to each run.
func UsersChanges(out *text.Printer, changes []*pb.Change, verb string) {
	if len(changes) == 0 {
		out.Print(text.Plain.Of("The user has no unfinished run."))
	}
	for _, change := range changes {
		Changed(out, change, Deed{Verb: verb})
		out.Print(Headline(change.Run, time.Now()))
	}
}

// Undrained names the jobs that a drain is waiting for, and the engines that may have some. It is empty if there are none.
func Undrained(service *pb.Service, everywhere bool) string {
	var left []string
	for _, e := range service.Engines {
		var jobs, frozen int32
		for _, run := range e.Runs {
			if everywhere || run.Site == string(workflow.Local) {
				jobs += run.GetCounts().GetRunning() + run.GetCounts().GetQueued() + run.Frozen
			}
			frozen += run.Frozen
		}
		switch {
		case jobs > 0 && frozen > 0:
			left = append(left, text.Count(jobs, "job")+" of "+e.User+", who has some frozen")
		case jobs > 0:
			left = append(left, text.Count(jobs, "job")+" of "+e.User)
		case e.Presence != pb.Presence_PRESENCE_RUNNING || e.Trouble != "":
			left = append(left, fmt.Sprintf("the engine of %s (%s)", e.User, cmp.Or(e.Trouble, shape.Word(e.Presence))))
		}
	}
	return strings.Join(left, "; ")
}
