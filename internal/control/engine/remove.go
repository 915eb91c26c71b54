package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sluice/internal/data/store"
	"sluice/internal/processing/core"
	"sluice/internal/workflow"
)

// settlePatience covers the status query that confirms the end of a batch system's jobs.
const settlePatience = 75 * time.Second

// A Removal chooses runs by name or, with none, by the time since their end.
type Removal struct {
	Runs                           []string
	OlderThan                      time.Duration
	KeepLogs, DryRun, AllowMissing bool
}

// Removed is what a removal did.
type Removed struct {
	Runs  []core.Summary
	Notes []string
}

// Remove deletes ended runs. If one that is named cannot go, none does.
func (e *Engine) Remove(ctx context.Context, removal Removal) (Removed, error) {
	ids, err := ask(ctx, e, func() ([]workflow.RunID, error) {
		if removal.Runs == nil {
			return e.endedBy(now().Add(-removal.OlderThan), func(r *workflow.Run) workflow.Instant { return r.EndedAt }), nil
		}
		return e.resolveEnded(removal.Runs, removal.AllowMissing)
	})
	if err != nil {
		return Removed{}, err
	}
	if removal.DryRun {
		return ask(ctx, e, func() (would Removed, _ error) {
			for _, id := range e.known(ids) {
				would.Runs = append(would.Runs, e.summary(id))
			}
			return would, nil
		})
	}
	if removal.Runs != nil {
		e.awaitQuiet(ctx, ids)
	}
	return e.remove(ctx, ids, removal)
}

func (e *Engine) known(ids []workflow.RunID) []workflow.RunID {
	return slices.DeleteFunc(slices.Clone(ids), func(id workflow.RunID) bool { _, known := e.runs.byID[id]; return !known })
}

func (e *Engine) endedBy(cutoff workflow.Instant, since func(*workflow.Run) workflow.Instant) (ids []workflow.RunID) {
	for i := range e.runs.records {
		if record := &e.runs.records[i]; e.core.Run(record.ID) == nil && since(record) <= cutoff {
			ids = append(ids, record.ID)
		}
	}
	return ids
}

func (e *Engine) resolveEnded(refs []string, allowMissing bool) (ids []workflow.RunID, err error) {
	seen := map[workflow.RunID]bool{}
	for _, ref := range refs {
		switch id, err := e.resolve(ref); {
		case seen[id], allowMissing && errors.Is(err, ErrNotFound):
		case err != nil:
			return nil, err
		case !e.summary(id).State.Ended():
			return nil, e.whyNeeded(id)
		default:
			ids, seen[id] = append(ids, id), true
		}
	}
	return ids, nil
}

// whyNeeded returns nil for a run that nothing more will happen to.
func (e *Engine) whyNeeded(id workflow.RunID) error {
	switch run := e.core.Run(id); {
	case run != nil && !run.Record().State.Ended():
		return refuse(fmt.Sprintf("run %s has not ended", id), fmt.Sprintf("wait for it, or first run sluice cancel %s", id))
	case run != nil:
		return refuse(fmt.Sprintf("run %s has ended, but its site has yet to confirm that", id), "try again later")
	case e.hooks.end(id) != nil:
		return refuse(fmt.Sprintf("the hooks of run %s are still running", id), "try again later")
	}
	return nil
}

// awaitQuiet gives runs that have just ended some time to settle and to fire their hooks.
func (e *Engine) awaitQuiet(ctx context.Context, ids []workflow.RunID) {
	settling, cancel := context.WithTimeout(ctx, settlePatience)
	defer cancel()
	_, _ = await(settling, e, func() (bool, error) {
		for _, id := range ids {
			if run := e.core.Run(id); run != nil && run.Record().State.Ended() {
				return false, errNotYet
			}
		}
		return true, nil
	})
	firing, cancel := context.WithTimeout(ctx, hookPatience)
	defer cancel()
	for _, id := range ids {
		if end := e.hooks.end(id); end != nil {
			select {
			case <-end:
			case <-firing.Done():
			}
		}
	}
}

func (e *Engine) remove(ctx context.Context, ids []workflow.RunID, removal Removal) (removed Removed, err error) {
	e.tending.Lock()
	defer e.tending.Unlock()
	records, err := e.unlist(ctx, ids, removal)
	for _, record := range records {
		slog.Info("removed", "run", record.ID, "name", record.Name)
		removed.Runs = append(removed.Runs, core.Summary{Run: record})
		if !removal.KeepLogs && checkHost(record) != nil {
			removed.Notes = append(removed.Notes, logsStay(record.Folder, fmt.Errorf("they are on a disk of %s, and the engine is on another host", record.Host)))
		}
	}
	if records != nil { // even if some could not go, as that makes room
		notes, sweepErr := sweep(e.ctx, e.store)
		if removed.Notes = append(removed.Notes, notes...); err == nil && sweepErr != nil {
			err = fmt.Errorf("the runs are removed, but their records stay until the next removal or start: %w", sweepErr)
		}
	}
	if err != nil && e.ctx.Err() != nil {
		err = ErrClosed // the next engine finishes it
	}
	return removed, err
}

// unlist ends the existence of runs, while no order can bring them back to life.
func (e *Engine) unlist(ctx context.Context, ids []workflow.RunID, removal Removal) ([]workflow.Run, error) {
	for _, id := range ids {
		defer e.steering.lock(id)()
	}
	records, err := ask(ctx, e, func() (records []workflow.Run, _ error) {
		for _, id := range e.known(ids) {
			switch record, err := e.summary(id).Run, e.whyNeeded(id); {
			case err != nil && removal.Runs != nil:
				return nil, err
			case err == nil && (removal.Runs != nil || now().Sub(record.EndedAt) >= removal.OlderThan): // it may just have been rerun
				records = append(records, record)
			}
		}
		return records, nil
	})
	if err != nil || records == nil {
		return nil, err
	}
	if err = e.store.Remove(records, removal.KeepLogs); err != nil {
		err = fmt.Errorf("%w: %w", ErrCannotSave, err)
		records = slices.DeleteFunc(records, func(record workflow.Run) bool { return e.store.Has(record.ID) })
	}
	_, _ = ask(e.ctx, e, func() (bool, error) { e.drop(records); return true, nil })
	return records, err
}

// finishRemovals clears away what is left of pilots, and of runs whose removal or restoration a crash interrupted.
func (e *Engine) finishRemovals() {
	e.tending.Lock()
	defer e.tending.Unlock()
	if _, err := sweep(e.ctx, e.store); err != nil && e.ctx.Err() == nil {
		slog.Warn("cannot clear away removed runs", "error", err)
	}
}

func sweep(ctx context.Context, db *store.Store) (notes []string, err error) {
	err = db.Sweep(ctx, func(remains store.Remains) {
		if err := removeLogs(remains); err != nil && !errors.Is(err, fs.ErrNotExist) {
			notes = append(notes, logsStay(remains.Folder, err))
		}
	})
	return notes, err
}

func logsStay(folder string, why error) (note string) {
	slog.Warn("a removed run's logs stay", "folder", folder, "error", why)
	return fmt.Sprintf("The logs in %s stay: %v.", folder, why)
}

// removeLogs removes nothing but .sluice/RUN, and follows no link from .sluice on.
func removeLogs(remains store.Remains) error {
	if remains.Folder == "" {
		return nil
	}
	parent, name := filepath.Dir(remains.Folder), filepath.Base(remains.Folder)
	if name != string(remains.Run) || !strings.HasPrefix(filepath.Base(parent), ".sluice") {
		return errors.New("that is not a folder that Sluice makes")
	}
	root, err := os.OpenRoot(parent)
	if err != nil {
		return err
	}
	defer root.Close()
	opened, _ := root.Stat(".")
	if named, err := os.Lstat(parent); err != nil || !os.SameFile(opened, named) {
		return fmt.Errorf("%s is a symbolic link", parent)
	}
	return root.RemoveAll(name)
}
