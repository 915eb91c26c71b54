package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sluice/internal/workflow"
)

var (
	// ErrNotBackup is about a file that is something else.
	ErrNotBackup = errors.New("is not a Sluice backup")
	// ErrOtherBackup is about a backup that may be the only copy of some runs.
	ErrOtherBackup = errors.New("is a backup of another database, and may have runs that this one lacks")
)

// WriteBackup writes all of the store, as it is at one moment, and returns the file's size. It
// replaces nothing but a backup that the store has outdated, and that only with a whole one.
func (s *Store) WriteBackup(ctx context.Context, path string, at workflow.Instant) (size int64, err error) {
	if err := inTurn(func() error { return s.checkReplaceable(path) }, s.Audit); err != nil {
		return 0, err
	}
	return s.export(ctx, path, logHeader{BackupAt: at, Origin: s.namedOrigin()})
}

func (s *Store) export(ctx context.Context, path string, header logHeader) (size int64, err error) {
	file, err := os.CreateTemp(filepath.Dir(path), ".sluice-backup-*")
	if err != nil {
		return 0, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	l, err := startLog(file, header)
	if err != nil {
		return 0, err
	}
	fill := func() error {
		t, shut := s.openTap()
		defer shut()
		return inTurn(func() error { return s.scanAll(ctx, l.add) }, func() error { return l.add(s.drain(t)) })
	}
	if err := inTurn(fill, l.finish, file.Close, func() error { return s.checkReplaceable(path) }); err != nil {
		return 0, err
	}
	return l.end, publish(file.Name(), path)
}

func (s *Store) checkReplaceable(path string) error {
	notBackup := fmt.Errorf("%s exists and %w", path, ErrNotBackup)
	switch info, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return notBackup
	}
	l, err := readBackup(path)
	if errors.Is(err, ErrNotBackup) {
		return notBackup
	} else if l == nil {
		return err
	}
	defer l.file.Close()
	if !s.covers(l.header.Origin) {
		return fmt.Errorf("%s %w", path, ErrOtherBackup)
	}
	return nil
}

// readBackup returns a log if the file is a backup in the present format, even a damaged one.
func readBackup(path string) (*logFile, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s %w, but a folder", path, ErrNotBackup)
	} else if err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s %w", path, ErrNotBackup)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	l, err := readLog(file)
	switch _, foreign := errors.AsType[*FormatError](err); {
	case foreign || unreadable(err):
	case l.header.BackupAt == 0 && compressed(file):
		err = fmt.Errorf("%s %w, but a compressed file; unpack it first", path, ErrNotBackup)
	case l.header.BackupAt == 0:
		err = fmt.Errorf("%s %w, or has lost its header", path, ErrNotBackup)
	default:
		return l, err
	}
	_ = file.Close()
	return nil, err
}

// compressed knows gzip, bzip2, xz and zstd by their first bytes.
func compressed(file *os.File) bool {
	var head [4]byte
	_, _ = file.ReadAt(head[:], 0)
	return slices.ContainsFunc([]string{"\x1f\x8b", "BZh", "\xfd7zX", "\x28\xb5\x2f\xfd"}, func(magic string) bool {
		return strings.HasPrefix(string(head[:]), magic)
	})
}

// An Unpacked is a backup that has been read and found whole.
type Unpacked struct {
	origin origin
	At     workflow.Instant
	store  Store
}

// OpenBackup unpacks a backup into a nameless file beside the database.
func OpenBackup(path, database string) (*Unpacked, error) {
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
	scratch := database + ".restore-" + rand.Text()
	db, err := create(scratch, scratch)
	if _ = os.Remove(scratch); err == nil {
		if err = l.replay(db, l.start); err != nil {
			_ = db.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("unpacking the backup: %w", err)
	}
	b := &Unpacked{origin: l.header.Origin, At: l.header.BackupAt, store: Store{path: path}}
	b.store.db.Store(db)
	return b, nil
}

// Runs returns every run, oldest first.
func (b *Unpacked) Runs() ([]workflow.Run, error) { return b.store.Runs() }

// Load reads a run.
func (b *Unpacked) Load(id workflow.RunID) (Saved, error) { return b.store.Load(id) }

// Close frees the unpacked copy.
func (b *Unpacked) Close() error { return b.store.Close() }

// Adopt copies runs that the store lacks from a backup, each with some changes. Their events get
// new numbers, and no hook hears of them. After an error, Has tells which are whole, and the
// others are Remains. There must be none when it starts.
func (s *Store) Adopt(ctx context.Context, from *Unpacked, runs []workflow.Changes) error {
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
	b.together(s.cover(append(from.store.covered(), from.origin)...))
	return b.flush()
}
