package report

import (
	"cmp"
	"strings"
	"time"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/cli/text"
)

// A Deed words what an order does: "Moved" the jobs "to queue long".
type Deed struct {
	Verb, Rest string
	Patterns   []string
	// Jobless is the sentence for a change that touched no job, if Verb does not suit it.
	Jobless string
	// Next is what the user may want afterwards, if not what the run's state suggests.
	Next Hint
}

// Chosen names what an order's patterns choose.
func Chosen(patterns []string) string { return cmp.Or(shellWords(patterns), "the run") }

// Change prints what an order changed, how the run stands, and what to do next.
func Change(out *text.Printer, change *pb.Change, deed Deed) {
	Changed(out, change, deed)
	run := change.Run
	out.Print(Headline(run, time.Now()))
	switch {
	case deed.Next.purpose != "" && change.Changed:
		out.Print(lineUp(deed.Next)...)
	case run.State == pb.RunState_RUN_STATE_RUNNING:
		out.Print(lineUp(wait(run))...)
	default:
		out.Print(lineUp(remedies(run)...)...)
	}
}

// Changed prints what an order changed, and the notes on it.
func Changed(out *text.Printer, change *pb.Change, deed Deed) {
	sentence := func(object string) string { return strings.TrimSpace(deed.Verb + " " + object + " " + deed.Rest) }
	switch {
	case change.Jobs > 0:
		line := text.Bold.Of(sentence(text.Count(change.Jobs, "job")))
		if len(change.JobIds) > 0 {
			line = line.Add(text.Plain, ": "+someOf(change.JobIds, int(change.Jobs)))
		}
		out.Print(line)
	case change.Changed:
		out.Print(text.Bold.Of(cmp.Or(deed.Jobless, sentence(Chosen(deed.Patterns))) + "."))
	default:
		out.Print(text.Plain.Of("Nothing had to change."))
	}
	for _, note := range change.Notes {
		out.Print(text.Yellow.Of(note))
	}
}

// UnusedEdit is the note for a rerun that passed over changes to the run's file.
func UnusedEdit(run *pb.Run, patterns []string, file string) string {
	return file + " has changed since it was read, and the saved workflow was kept. To use the file: " +
		Rerun(run, patterns...).with("--file", file).command()
}
