package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"go.etcd.io/bbolt"
)

// Keep writes the database back if it was deleted, moved or replaced, and no mirror has its content.
func (s *Store) Keep() error {
	s.writing.Lock()
	orphaned := s.orphaned()
	s.writing.Unlock()
	if !orphaned {
		return nil
	}
	time.Sleep(time.Second) // the whole folder may be on its way out
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.writeBack()
}

// orphaned reports whether the state would go with the open file. A damaged one may.
func (s *Store) orphaned() bool {
	if s.file == nil || s.damage.Load() != nil {
		return false
	} else if found, err := os.Stat(s.path); !errors.Is(err, fs.ErrNotExist) && (err != nil || os.SameFile(found, s.file)) {
		return false
	}
	_, err := os.Stat(s.mirror.Path)
	return errors.Is(err, fs.ErrNotExist)
}

// writeBack needs the write lock.
func (s *Store) writeBack() error {
	if !s.orphaned() {
		return nil
	}
	if err := s.copyToPath(); err != nil {
		return fmt.Errorf("%s was deleted or replaced, and cannot be written back: %w", s.path, err)
	}
	slog.Warn("the database was deleted or replaced, and has been written back with nothing lost", "file", s.path)
	return nil
}

func (s *Store) copyToPath() error {
	if s.mirror.Guard != nil {
		if err := s.mirror.Guard(); err != nil {
			return err
		}
	}
	was, err := sealOf(s.db.Load())
	if err != nil {
		return err
	}
	draft := rescueOf(s.path)
	defer os.Remove(draft)
	db, err := create(draft, s.path)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	return inTurn(
		func() error {
			return s.scanAll(context.Background(), func(ops []op) error { return apply(db, ops, was.Reached) })
		},
		db.Sync,
		func() error { return s.checkCopy(db) },
		func() error { return s.install(draft, &db) },
	)
}

func (s *Store) checkCopy(db *bbolt.DB) error {
	was, wasErr := sealOf(s.db.Load())
	is, err := sealOf(db)
	if errors.Join(wasErr, err) != nil || is.Sum != was.Sum {
		return s.damagedInUse()
	}
	return nil
}

// install makes a synced draft the database, and leaves db with the old one.
func (s *Store) install(draft string, db **bbolt.DB) error {
	file, err := os.Stat(draft)
	if err != nil {
		return err
	}
	if found, err := os.Stat(s.path); err == nil && s.file != nil && !os.SameFile(found, s.file) {
		aside := asideOf(s.path, "unrelated")
		if err := os.Rename(s.path, aside); err != nil {
			return err
		}
		slog.Warn("another file was in the database's place, and has been set aside", "file", aside)
	}
	if err := os.Rename(draft, s.path); err != nil {
		return err
	}
	(*db).NoSync = false
	s.file, *db = file, s.db.Swap(*db)
	return syncFolderOf(s.path)
}
