package engine

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sluice/internal/control/home"
	"sluice/internal/data/store"
	"sluice/internal/processing/core"
	"sluice/internal/workflow"
)

// A Restoration is what came of a backup.
type Restoration struct {
	BackupAt workflow.Instant
	Restored []core.Summary
	Kept     []workflow.RunID // as they were, since they may be newer
	SetAside []string
}

// Restore adds the runs of a backup that the engine lacks.
func (e *Engine) Restore(ctx context.Context, path, who string) (Restoration, error) {
	backup, err := openBackup(e.home, path)
	if err != nil {
		return Restoration{}, err
	}
	defer backup.Close()
	if err := e.store.Audit(); err != nil { // or it would leave alone runs that are about to be lost
		return Restoration{}, fmt.Errorf("%w, so nothing has been restored: %w", ErrCannotSave, err)
	}
	e.tending.Lock()
	defer e.tending.Unlock()
	done, err := (&restorer{backup: backup, into: e.store, path: path, who: who}).restore(ctx)
	// What was saved must reach the loop, even after an error.
	var settled []workflow.Run
	var live []*core.Run
	for _, summary := range done.Restored {
		if summary.Settled {
			settled = append(settled, summary.Run)
		} else if run, loadErr := e.load(summary.ID); loadErr == nil {
			live = append(live, run)
		} else {
			err = errors.Join(err, loadErr)
		}
	}
	_, addErr := ask(context.WithoutCancel(ctx), e, func() (bool, error) {
		e.runs.add(settled...)
		for _, run := range live {
			e.add(run)
		}
		return true, nil
	})
	return done, errors.Join(err, addErr)
}

// RestoreStopped is Restore while no engine runs. It sets damaged files aside. The runs
// are in place before an engine hears from the local worker, whose jobs therefore go on.
func RestoreStopped(ctx context.Context, h home.Home, lease *home.Lease, path, who string) (Restoration, error) {
	backup, err := openBackup(h, path)
	if err != nil {
		return Restoration{}, err
	}
	defer backup.Close()
	db, setAside, err := openDespiteDamage(h, lease)
	if err != nil {
		return Restoration{SetAside: setAside}, err
	}
	r := restorer{backup: backup, into: db, path: path, who: who, traces: tracesAtRest(h)}
	done, err := r.restore(ctx)
	done.SetAside = setAside
	return done, errors.Join(err, db.Close())
}

func openDespiteDamage(h home.Home, lease *home.Lease) (db *store.Store, setAside []string, err error) {
	for {
		db, err = openStore(h, lease)
		damage, damaged := errors.AsType[*store.Damage](err)
		if !damaged || damage.Undecided {
			return db, setAside, err
		}
		aside, err := damage.SetAside()
		if err != nil {
			return nil, setAside, err
		}
		setAside = append(setAside, aside)
	}
}

func openBackup(h home.Home, path string) (*store.Unpacked, error) {
	if !filepath.IsAbs(path) {
		return nil, notAbsolute(path)
	}
	backup, err := store.OpenBackup(path, h.Database())
	if IsRefusedFile(err) {
		return nil, refuse(strings.ReplaceAll(err.Error(), "\n", " "), "")
	} else if err != nil {
		return nil, fileMistake("cannot read the backup", err)
	}
	return backup, nil
}

// IsRefusedFile reports whether an error is about a file that is damaged or of another version.
func IsRefusedFile(err error) bool {
	_, damaged := errors.AsType[*store.Damage](err)
	_, foreign := errors.AsType[*store.FormatError](err)
	return damaged || foreign
}

type restorer struct {
	backup    *store.Unpacked
	into      *store.Store
	path, who string
	traces
}

// restore lists the runs that it has added, also when it fails.
func (r *restorer) restore(ctx context.Context) (Restoration, error) {
	done := Restoration{BackupAt: r.backup.At}
	records, err := r.backup.Runs()
	if err != nil {
		return done, err
	}
	var changes []workflow.Changes
	var summaries []core.Summary
	for _, record := range records {
		switch {
		case record.Pilots: // they leave, or have left
		case r.into.Has(record.ID):
			done.Kept = append(done.Kept, record.ID)
		default:
			change, summary, err := r.catchUp(record, r.backup.Load, r.backup.At)
			if err != nil {
				return done, err
			}
			detail := fmt.Sprintf("%s, made %s", workflow.Quote(r.path), r.backup.At.Time().Format(time.RFC3339))
			change.Events = []workflow.Event{{At: change.Run.RestoredAt, Run: record.ID, Kind: workflow.Restore, Who: r.who, Detail: detail}}
			changes, summaries = append(changes, change), append(summaries, summary)
		}
	}
	if _, err = sweep(ctx, r.into); err == nil {
		err = r.into.Adopt(ctx, r.backup, changes)
	}
	done.Restored = slices.DeleteFunc(summaries, func(s core.Summary) bool { return !r.into.Has(s.ID) })
	if err != nil {
		_, _ = sweep(context.WithoutCancel(ctx), r.into) // else the next engine does
		return done, fmt.Errorf("%d of %d runs were restored, and trying again adds the rest: %w", len(done.Restored), len(changes), err)
	}
	return done, nil
}
