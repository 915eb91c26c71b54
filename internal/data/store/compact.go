package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"go.etcd.io/bbolt"
)

const (
	// slack is the waste that is never worth a compaction.
	slack           = 8 << 20
	compactionRetry = time.Minute
	closingPatience = 10 * time.Second
)

// A compactor rewrites the files in the background, as neither ever shrinks or forgets by itself.
type compactor struct {
	wake chan struct{}
	stop func()
}

func (s *Store) startCompactor() {
	working, abandon := context.WithCancel(context.Background())
	waiting, leave := context.WithCancel(working)
	done := make(chan struct{})
	s.compactor = &compactor{wake: make(chan struct{}, 1), stop: func() {
		leave()
		defer time.AfterFunc(closingPatience, abandon).Stop()
		<-done
	}}
	go func() {
		defer close(done)
		for {
			closing, wake, retry := waiting.Err() != nil, s.compactor.wake, (<-chan time.Time)(nil)
			if err := s.compactIfDue(working); err != nil {
				slog.Warn("cannot compact the database; it will be tried again", "error", err)
				wake, retry = nil, time.After(compactionRetry)
			}
			if closing {
				return
			}
			select {
			case <-wake:
			case <-retry:
			case <-waiting.Done():
			}
		}
	}()
}

func (s *Store) considerCompacting() {
	select {
	case s.compactor.wake <- struct{}{}:
	default:
	}
}

func (s *Store) compactIfDue(ctx context.Context) error {
	residue := s.get(notesBucket, residueKey)
	if residue == nil && !s.wasteful() {
		return nil
	}
	began := time.Now()
	if err := s.compact(ctx); err != nil {
		return err
	}
	slog.Info("compacted the database", "took", time.Since(began).Round(time.Millisecond))
	s.writing.Lock()
	defer s.writing.Unlock()
	if residue == nil || !bytes.Equal(residue, s.get(notesBucket, residueKey)) { // more was removed meanwhile
		return nil
	}
	return s.commit([]op{{Bucket: notesBucket, Key: residueKey}})
}

// wasteful reports whether either file is over twice what it need be.
func (s *Store) wasteful() (is bool) {
	_ = s.view(func(tx *bbolt.Tx) error {
		used := tx.Size() - int64(tx.DB().Stats().FreeAlloc)
		found, err := sealIn(tx)
		is = max(tx.Size(), found.Reached.Offset) > 2*used+slack
		return err
	})
	return is
}

// drafts are the files that will replace a store's.
type drafts struct {
	db     *bbolt.DB
	mirror *logFile // nil if there is none
}

func (d *drafts) add(ops []op) error {
	if d.mirror == nil {
		return apply(d.db, ops, position{})
	}
	return cmp.Or(d.mirror.add(ops), apply(d.db, ops, d.mirror.position()))
}

func (d *drafts) sync() error {
	if d.mirror == nil {
		return d.db.Sync()
	}
	return cmp.Or(d.mirror.finish(), d.db.Sync())
}

// compact replaces the files with ones that hold just the present state. Writers wait
// only while the last changes are copied.
func (s *Store) compact(ctx context.Context) (err error) {
	var d drafts
	defer func() { s.discard(d) }()
	if d.db, err = create(draftOf(s.path)); err != nil {
		return err
	}
	if s.lasting.Path != "" {
		if err := s.lasting.Guard(); err != nil {
			return err
		}
		file, err := os.OpenFile(draftOf(s.lasting.Path), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		if d.mirror, err = startLog(file, 0); err != nil {
			return err
		}
	}
	t, shut := s.openTap()
	defer shut()
	if err := s.scanAll(ctx, d.add); err != nil {
		return err
	}
	if err := cmp.Or(d.sync(), d.add(s.drain(t)), d.sync()); err != nil {
		return err
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := cmp.Or(d.add(t.ops), d.sync()); err != nil {
		return err
	}
	return s.exchange(&d)
}

// exchange puts drafts in the files' places, and leaves it with the old ones. A crash half-way
// leaves a database that is not the mirror's, and so is rebuilt.
func (s *Store) exchange(d *drafts) error {
	was, wasErr := sealOf(s.db.Load())
	is, err := sealOf(d.db)
	if errors.Join(wasErr, err) != nil || is.Sum != was.Sum {
		return s.damagedInUse()
	}
	if d.mirror != nil {
		if err := s.lasting.Guard(); err != nil {
			return err
		}
		if err := os.Rename(draftOf(s.lasting.Path), s.lasting.Path); err != nil {
			return err
		}
		s.mirror, d.mirror = d.mirror, s.mirror
		if err := syncFolderOf(s.lasting.Path); err != nil {
			return err
		}
	}
	if err := os.Rename(draftOf(s.path), s.path); err != nil {
		return err
	}
	d.db.NoSync = false
	d.db = s.db.Swap(d.db)
	return syncFolderOf(s.path)
}

func (s *Store) discard(d drafts) {
	if d.db != nil {
		_ = d.db.Close() // once its readers have finished
	}
	_ = os.Remove(draftOf(s.path))
	if d.mirror != nil {
		_, _ = d.mirror.file.Close(), os.Remove(draftOf(s.lasting.Path))
	}
}
