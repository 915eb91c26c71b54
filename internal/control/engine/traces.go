package engine

import (
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"
	"time"

	"sluice/internal/control/home"
	"sluice/internal/data/store"
	"sluice/internal/interface/worker"
	"sluice/internal/interface/wrapper"
	"sluice/internal/processing/core"
	"sluice/internal/workflow"
)

// traces show what runs have done since an old copy of them was saved.
type traces struct {
	workerUnheard bool
	journal       []workflow.Report
}

// tracesAtRest are those from before an engine has heard from the local worker.
func tracesAtRest(h home.Home) traces {
	journal, _ := worker.ReadJournalIn(h.Dir) // there may be none
	return traces{true, journal}
}

// reconcile treats a database that may be out of date as it would a backup.
func reconcile(h home.Home, db *store.Store) error {
	since := db.Doubt()
	if since == 0 {
		return nil
	}
	records, err := db.Runs()
	if err != nil {
		return err
	}
	t, detail := tracesAtRest(h), "this host's database of "+since.Time().Format(time.RFC3339)+", as the mirror was lost"
	var changes []workflow.Changes
	for _, record := range records {
		if record.Pilots {
			continue
		}
		change, _, err := t.catchUp(record, db.Load, since)
		if err != nil {
			return err
		} else if change.Run.InDoubt {
			change.Events = []workflow.Event{{At: change.Run.RestoredAt, Run: record.ID, Kind: workflow.Restore, Detail: detail}}
			changes = append(changes, change)
		}
	}
	if err := db.Save(changes); err != nil {
		return err
	}
	return db.Reconciled()
}

// catchUp brings a copy of a run up to its traces. Even a settled one may have been rerun.
func (t traces) catchUp(record workflow.Run, load func(workflow.RunID) (store.Saved, error), savedAt workflow.Instant) (workflow.Changes, core.Summary, error) {
	starts := t.starts(&record)
	if record.Settled && starts == nil {
		record.RestoredAt = now()
		return workflow.Changes{Run: record}, core.Summary{Run: record}, nil
	}
	saved, err := load(record.ID)
	if err != nil {
		return workflow.Changes{}, core.Summary{}, err
	}
	run := core.NewRun(saved.Run, saved.Spec, saved.Progress)
	changes := run.Restore(core.Evidence{BackupAt: savedAt, Now: now(), Starts: starts, WorkerUnheard: t.workerUnheard})
	return changes, run.Summary(), nil
}

// starts finds the attempts that have left a log, a claim or an entry in the local worker's journal.
func (t traces) starts(record *workflow.Run) (starts []workflow.Report) {
	_ = filepath.WalkDir(filepath.Join(record.Folder, "logs"), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			if !errors.Is(err, fs.ErrNotExist) {
				slog.Warn("a restored run's logs cannot all be read", "error", err)
			}
		} else if key, ok := record.AttemptOfLog(entry.Name()); ok {
			starts = append(starts, workflow.Report{Key: key})
		}
		return nil
	})
	for _, report := range t.journal {
		if report.Key.Run == record.ID && report.StartedAt != 0 {
			starts = append(starts, report)
		}
	}
	return append(starts, wrapper.Claims(record)...)
}
