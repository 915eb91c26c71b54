package report

import (
	"fmt"
	"slices"
	"time"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/cli/text"
)

// Removal prints what rm did, or would do.
func Removal(out *text.Printer, reply *pb.RemoveResponse, dryRun bool) error {
	verb := "Removed "
	if dryRun {
		verb = "Would remove "
	}
	err := tableThen(out, reply.Runs, verb+text.Count(len(reply.Runs), "run")+".")
	for _, note := range reply.Notes {
		out.Print(text.Yellow.Of(note))
	}
	return err
}

// Backup prints what has been saved.
func Backup(out *text.Printer, path string, reply *pb.BackupResponse) {
	out.Print(text.Plain.Of(fmt.Sprintf("Saved %s to %s (%s).", text.Count(reply.Runs, "run"), path, text.Bytes(reply.SizeBytes))))
}

// Restoration prints what came back, and what the user has to decide.
func Restoration(out *text.Printer, reply *pb.RestoreResponse) error {
	err := tableThen(out, reply.Restored, fmt.Sprintf("Restored %s from the backup of %s.", text.Count(len(reply.Restored), "run"), moment(reply.MadeAt)))
	if len(reply.Kept) > 0 {
		out.Print(text.Plain.Of(fmt.Sprintf("Left alone %s that the engine already has: %s", text.Count(len(reply.Kept), "run"), someNames(reply.Kept))))
	}
	if i := slices.IndexFunc(reply.Restored, func(run *pb.Run) bool { return run.InDoubt && run.EndedAt == nil }); i >= 0 {
		out.Print(text.Yellow.Of("Runs that were unfinished are paused, as their jobs may have run since. Skip any that did before you resume."))
		out.Print(lineUp(explain(reply.Restored[i]), Resume(reply.Restored[i]))...)
	}
	if i := slices.IndexFunc(reply.Restored, func(run *pb.Run) bool { return run.InDoubt && run.EndedAt != nil }); i >= 0 {
		out.Print(text.Yellow.Of("Some runs went on after the backup, and there is no record of how. Skip or rerun the jobs that show as lost."))
		out.Print(lineUp(explain(reply.Restored[i]))...)
	}
	return err
}

func doubt(run *pb.Run) string {
	const fact = "It comes from an older copy of the state, and its jobs may have run since."
	switch {
	case !run.InDoubt:
		return ""
	case run.EndedAt != nil:
		return fact
	}
	return fact + " Skip any that did before you resume it."
}

func tableThen(out *text.Printer, runs []*pb.Run, sentence string) (err error) {
	if len(runs) > 0 {
		err = Runs(out, func(yield func(*pb.Run, error) bool) {
			for i := 0; i < len(runs) && yield(runs[i], nil); {
				i++
			}
		}, time.Now())
	}
	out.Print(text.Bold.Of(sentence))
	return err
}
