package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"sluice/internal/data/store"
)

// BackedUp is what a backup holds.
type BackedUp struct {
	Runs int
	Size int64
}

// Backup writes the state to a file, while all else goes on.
func (e *Engine) Backup(ctx context.Context, path string) (backup BackedUp, err error) {
	if !filepath.IsAbs(path) {
		return backup, notAbsolute(path)
	}
	folder, err := os.Stat(filepath.Dir(path))
	if err != nil {
		return backup, fileMistake("cannot write the backup", err)
	}
	for _, own := range []string{e.home.Dir, e.home.State} {
		if info, err := os.Stat(own); err == nil && os.SameFile(info, folder) {
			return backup, refuse(own+" is the engine's own folder", "put the backup where it will outlast that")
		}
	}
	if backup.Runs, err = ask(ctx, e, func() (int, error) { return len(e.runs.records), nil }); err != nil {
		return backup, err
	}
	if backup.Size, err = e.store.WriteBackup(ctx, path, now()); err != nil {
		return backup, fileMistake("cannot write the backup", err)
	}
	slog.Info("backed up", "file", path, "runs", backup.Runs)
	return backup, nil
}

func notAbsolute(path string) error {
	return refuse(fmt.Sprintf("%q is not an absolute path on the engine's host", path), "")
}

// fileMistake makes bad input of an error that lies in the choice of a file.
func fileMistake(doing string, err error) error {
	if errors.Is(err, store.ErrOtherBackup) {
		return refuse(doing+": "+err.Error(), "run `sluice restore` on it first, or choose another name")
	} else if format, other := errors.AsType[*store.FormatError](err); other {
		return refuse(fmt.Sprintf("%s: %s is from another version of Sluice, in format %s", doing, format.Path, format.Found), "move it aside, or choose another name")
	} else if errors.Is(err, store.ErrNotBackup) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return refuse(doing+": "+err.Error(), "")
	}
	return fmt.Errorf("%s: %w", doing, err)
}
