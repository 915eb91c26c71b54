package worker

import (
	"fmt"
	"path/filepath"
	"testing"

	pb "sluice/api/sluice/v1"
	"sluice/internal/workflow"
)

func TestJournalAfterACrashOrReboot(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	j, err := openJournal(path, "boot")
	if err != nil {
		t.Fatal(err)
	}
	put := func(job int32, started int64, pid int32, cause workflow.Cause) {
		report := &pb.Report{Key: &pb.AttemptKey{Run: "run", Job: job}, StartedUnixNanos: started, Cause: int32(cause)}
		if err := j.put(&pb.JournalEntry{Report: report, Pid: pid}); err != nil {
			t.Fatal(err)
		}
	}
	put(3, 1, 0, workflow.Success)
	put(2, 1, 77, workflow.NotEnded)
	put(1, 0, 0, workflow.NotEnded)
	// Enough confirmed attempts to fill the file several times.
	for job := int32(10); job < 50_000; job++ {
		put(job, 1, 0, workflow.Success)
		delete(j.held, workflow.AttemptKey{Run: "run", Job: workflow.JobIndex(job)})
	}

	for boot, want := range map[string]string{
		"boot":      "[3:ended 2:pid 77]",
		"next boot": "[3:ended 2:pid 0 1:pid 0]", // the claim may have started, and pids mean nothing
	} {
		reopened, err := openJournal(path, boot)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, e := range reopened.entries() {
			if job := e.Report.Key.Job; job < 10 && e.Report.Cause != 0 {
				got = append(got, fmt.Sprint(job, ":ended"))
			} else if job < 10 {
				got = append(got, fmt.Sprint(job, ":pid ", e.Pid))
			}
		}
		if fmt.Sprint(got) != want || len(reopened.held) > 20_000 {
			t.Errorf("%s: got %v among %d, want %s", boot, got, len(reopened.held), want)
		}
	}
}
