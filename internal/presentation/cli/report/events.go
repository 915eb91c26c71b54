package report

import (
	"cmp"
	"iter"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/cli/shape"
	"sluice/internal/presentation/cli/text"
)

var eventStyles = map[pb.EventKind]text.Style{
	pb.EventKind_EVENT_KIND_FAILURE:      text.Red,
	pb.EventKind_EVENT_KIND_HOOK_FAILURE: text.Red,
	pb.EventKind_EVENT_KIND_STALL:        text.Yellow,
}

// Events prints a table of who did what, and when.
func Events(out *text.Printer, events iter.Seq2[*pb.Event, error]) error {
	table := text.NewTable(out, "TIME", "RUN", "WHO", "WHAT")
	defer table.Flush()
	for event, err := range events {
		if err != nil {
			return err
		}
		table.Row(text.Plain.Of(moment(event.At)), text.Plain.Of(event.Run), text.Plain.Of(cmp.Or(event.Who, "-")), happening(event))
	}
	if table.Empty() {
		out.Print(text.Plain.Of("No events yet."))
	}
	return nil
}

func happening(event *pb.Event) text.Line {
	line := cmp.Or(eventStyles[event.Kind], text.Bold).Of(shape.Word(event.Kind))
	if len(event.Patterns) > 0 {
		line = line.Add(text.Plain, " "+shellWords(event.Patterns))
	}
	switch {
	case event.Detail == "":
	case event.Who == "": // a cause
		line = line.Add(text.Plain, ": "+event.Detail)
	default: // a command's options
		line = line.Add(text.Plain, " "+event.Detail)
	}
	if event.Jobs > 0 {
		line = line.Add(text.Faint, " ("+text.Count(event.Jobs, "job")+")")
	}
	return line
}
