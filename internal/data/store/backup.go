package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"sluice/internal/workflow"
)

// ErrNotBackup is about a file that is something else.
var ErrNotBackup = errors.New("is not a Sluice backup")

// Backup writes all of the store, as it is at one moment, and returns the file's size. It
// replaces nothing but a backup, and that only with a whole one.
func (s *Store) Backup(ctx context.Context, path string, at workflow.Instant) (size int64, err error) {
	if err := cmp.Or(checkReplaceable(path), s.audit()); err != nil {
		return 0, err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".sluice-backup-*")
	if err != nil {
		return 0, err
	}
	defer os.Remove(file.Name())
	l, err := startLog(file, at)
	t, shut := s.openTap()
	err = cmp.Or(err, s.scanAll(ctx, l.add))
	last := s.drain(t)
	shut()
	if err := cmp.Or(err, l.add(last), l.finish(), file.Close(), checkReplaceable(path)); err != nil {
		return 0, err
	}
	return l.end, publish(file.Name(), path)
}

func checkReplaceable(path string) error {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if info.Mode().IsRegular() {
		if l, _ := readBackup(path); l != nil {
			return l.file.Close()
		}
	}
	return fmt.Errorf("%s exists and %w", path, ErrNotBackup)
}

// readBackup returns a log if the file is a backup, even one that is of no use.
func readBackup(path string) (*logFile, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may be a pipe
	if err != nil {
		return nil, err
	}
	l, err := readLog(file)
	if l.header.BackupAt == 0 {
		_ = file.Close()
		return nil, fmt.Errorf("%s %w, or has lost its header", path, ErrNotBackup)
	}
	return l, err
}

// A Backup is one that has been read and found whole.
type Backup struct {
	At    workflow.Instant
	store Store
}

// OpenBackup unpacks a backup into a nameless file beside the database.
func OpenBackup(path, database string) (*Backup, error) {
	l, err := readBackup(path)
	if l == nil {
		return nil, err
	}
	defer l.file.Close()
	if err == nil {
		err = l.verify()
	}
	if err = asDamage(path, err); err != nil {
		if damage, ok := errors.AsType[*Damage](err); ok {
			damage.Advice = "Nothing has been restored; use another backup."
		}
		return nil, err
	}
	scratch := database + ".restore"
	db, err := create(scratch)
	if _ = os.Remove(scratch); err == nil {
		if err = l.replay(db, l.start); err != nil {
			_ = db.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("unpacking the backup: %w", err)
	}
	b := &Backup{At: l.header.BackupAt, store: Store{path: path}}
	b.store.db.Store(db)
	return b, nil
}

// Runs returns every run, oldest first.
func (b *Backup) Runs() ([]workflow.Run, error) { return b.store.Runs() }

// Load reads a run.
func (b *Backup) Load(id workflow.RunID) (Saved, error) { return b.store.Load(id) }

// Close frees the unpacked copy.
func (b *Backup) Close() error { return b.store.Close() }

// Adopt copies runs that the store lacks from a backup, each with some changes. Their events get
// new numbers, and no hook hears of them. After an error, Has tells which are whole, and the
// others are Remains. There must be none when it starts.
func (s *Store) Adopt(ctx context.Context, from *Backup, runs []workflow.Changes) error {
	b, wanted := bulk{store: s}, map[workflow.RunID]bool{}
	for i := range runs {
		run := &runs[i].Run
		wanted[run.ID] = true
		b.together([]op{putRemains(Remains{Run: run.ID})})
		b.scan(ctx, &from.store, specsBucket, numberedKey(run.ID, run.Revision), b.add)
		b.scan(ctx, &from.store, jobsBucket, runPrefix(run.ID), b.add)
		b.together([]op{{Bucket: marksBucket, Key: []byte(run.ID), Value: from.store.get(marksBucket, []byte(run.ID))}})
		_ = b.add(appendProgress(nil, &runs[i]))
	}
	b.scan(ctx, &from.store, eventsBucket, nil, func(records []op) error {
		for _, record := range records {
			var event workflow.Event
			if err := decoding.Unmarshal(record.Value, &event); err != nil {
				return err
			} else if wanted[event.Run] {
				b.together(nil, event)
			}
		}
		return b.err
	})
	for i := range runs {
		b.together([]op{putRun(&runs[i].Run), dropRemains(runs[i].Run.ID)}, runs[i].Events...)
	}
	return b.flush()
}
