package wrapper

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"sluice/internal/workflow"
)

func spoolDir(folder string) string { return filepath.Join(folder, "spool") }

func claimsDir(folder string) string { return filepath.Join(folder, "claims") }

// Prepare makes what scripts need in a run's folder.
func Prepare(folder string) error {
	return errors.Join(os.MkdirAll(claimsDir(folder), 0o700), os.MkdirAll(spoolDir(folder), 0o700))
}

// Clean removes all but the logs from a settled run's folder. A script that is
// somehow still queued then finds nowhere to claim its attempt, and does not run.
func Clean(folder string) {
	_, _ = os.Remove(contextFile(folder)), os.Remove(pausesFile(folder))
	_ = os.RemoveAll(claimsDir(folder))
	_ = os.RemoveAll(spoolDir(folder))
	logs, _ := os.ReadDir(filepath.Join(folder, "logs"))
	for _, shard := range logs {
		_ = os.Remove(filepath.Join(folder, "logs", shard.Name())) // only if empty, like the next
	}
	_ = os.Remove(filepath.Join(folder, "logs"))
	_ = os.Remove(folder)
}

// Unclaimed reports whether an attempt has surely never started. Its batch job must be gone.
func Unclaimed(folder string, key workflow.AttemptKey) bool {
	return vacant(filepath.Join(claimsDir(folder), attemptName(key)))
}

// Unrecorded reports whether an attempt surely has no exit record waiting. Its batch job must be gone.
func Unrecorded(folder string, key workflow.AttemptKey) bool {
	return vacant(filepath.Join(spoolDir(folder), attemptName(key)+".ended"))
}

// vacant tries to make the file itself: only that gets past a file system's cache.
func vacant(path string) bool {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		_, _ = file.Close(), os.Remove(path)
	}
	return err == nil
}

// Claims tells which batch job has claimed each attempt of a run, and when.
func Claims(run *workflow.Run) (reports []workflow.Report) {
	entries, _ := os.ReadDir(claimsDir(run.Folder))
	for _, entry := range entries {
		claimant, _ := os.ReadFile(filepath.Join(claimsDir(run.Folder), entry.Name()))
		info, err := entry.Info()
		if err != nil {
			continue
		}
		// A claim is the middle of a start record.
		line := fmt.Sprintf("1 %s - %d", strings.TrimSpace(string(claimant)), info.ModTime().UnixNano())
		if report, err := parseRecord(run.ID, entry.Name()+".started", line); err == nil {
			report.Host = ""
			reports = append(reports, report)
		}
	}
	return reports
}

func attemptName(key workflow.AttemptKey) string {
	return fmt.Sprintf("%d.%d.%d", key.Cycle, key.Job, key.Number)
}

// parseRecord reads a file named CYCLE.JOB.ATTEMPT.KIND, which holds one line:
//
//	1 TOKEN ID[;CLUSTER] ELEMENT HOST STARTED [ENDED CODE OOM_KILLS]
//
// The 1 is the format's version, ELEMENT is - outside arrays, times are in
// nanoseconds, and the last three are for the kind "ended".
func parseRecord(run workflow.RunID, name, line string) (workflow.Report, error) {
	r := workflow.Report{Key: workflow.AttemptKey{Run: run}, Handle: new(workflow.Handle)}
	var kind, element string
	if _, err := fmt.Sscanf(name, "%d.%d.%d.%s", &r.Key.Cycle, &r.Key.Job, &r.Key.Number, &kind); err != nil {
		return r, err
	}
	fields := strings.NewReader(line)
	if _, err := fmt.Fscanf(fields, "1 %s %s %s %s %d", &r.Handle.Token, &r.Handle.BatchID, &element, &r.Host, &r.StartedAt); err != nil {
		return r, err
	}
	r.Handle.BatchID, r.Handle.Cluster, _ = strings.Cut(r.Handle.BatchID, ";")
	_, notArray := fmt.Sscan(element, &r.Handle.Element)
	r.Handle.Array = notArray == nil
	switch kind, _, _ = strings.Cut(kind, "."); kind { // each copy may decline, so its token follows
	case "started":
		return r, nil
	case "declined":
		r.Declined = true
		return r, nil
	case "requeued":
		r.EndedAt = r.StartedAt
		r.Outcome = workflow.Requeued()
		return r, nil
	case "homeless":
		r.EndedAt = r.StartedAt
		r.Outcome = workflow.Outcome{Cause: workflow.CannotStart, Detail: "the node cannot enter the job's directory"}
		return r, nil
	case "bare":
		r.EndedAt = r.StartedAt
		r.Outcome = workflow.Outcome{Cause: workflow.Lost, Detail: "the node cannot read the run's environment in .sluice"}
		return r, nil
	case "ended":
		var code, oomKills int
		_, err := fmt.Fscan(fields, &r.EndedAt, &code, &oomKills)
		if r.Outcome = workflow.Exited(code); oomKills > 0 {
			r.Outcome = workflow.Outcome{Cause: workflow.OutOfMemory}
		}
		return r, err
	}
	return r, fmt.Errorf("unknown kind of record %q", kind)
}
