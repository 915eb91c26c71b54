package store

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"time"

	"go.etcd.io/bbolt"
)

const (
	// slack is the waste that is never worth a compaction.
	slack = 8 << 20
	// restFactor is how many times its own length a compaction is followed by none.
	restFactor = 10
	// Each failure in a row doubles the wait, as a draft may fill the last of a quota.
	firstRetry, longestRetry = time.Minute, 6 * time.Hour
	closingPatience          = 10 * time.Second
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
		for retry := firstRetry; ; {
			closing := waiting.Err() != nil
			took, err := s.compactIfDue(working)
			rest := restFactor * took
			if err != nil {
				rest, retry = max(rest, retry), min(2*retry, longestRetry)
				slog.Warn("cannot compact the database", "error", err, "next_try_in", rest)
				s.considerCompacting()
			} else {
				retry = firstRetry
			}
			if closing {
				return
			}
			select {
			case <-time.After(rest):
			case <-waiting.Done():
			}
			select {
			case <-s.compactor.wake:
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

func (s *Store) compactIfDue(ctx context.Context) (took time.Duration, err error) {
	residue := s.get(notesBucket, residueKey)
	if residue == nil && !s.wasteful() {
		return 0, nil
	}
	began := time.Now()
	now, err := sealOf(s.db.Load())
	if err == nil {
		err = s.compact(ctx, now.Reached.Lineage.next())
	}
	if took = time.Since(began); err != nil {
		return took, err
	}
	slog.Info("compacted the database", "took", took.Round(time.Millisecond))
	s.writing.Lock()
	defer s.writing.Unlock()
	if residue == nil || !bytes.Equal(residue, s.get(notesBucket, residueKey)) { // more was removed meanwhile
		return took, nil
	}
	return took, s.commit([]op{{Bucket: notesBucket, Key: residueKey}})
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
	db  *bbolt.DB
	log *logFile // nil if there is no mirror
}

func (d *drafts) add(ops []op) error {
	if d.log == nil {
		return apply(d.db, ops, position{})
	}
	return inTurn(func() error { return d.log.add(ops) }, func() error { return apply(d.db, ops, d.log.position()) })
}

func (d *drafts) sync() error {
	if d.log == nil {
		return d.db.Sync()
	}
	return inTurn(d.log.finish, d.db.Sync)
}

// compact replaces the files with ones that hold just the present state. Writers wait
// only while the last changes are copied.
func (s *Store) compact(ctx context.Context, next lineage) (err error) {
	var d drafts
	defer func() { s.discard(d) }()
	if d.db, err = create(draftOf(s.path), s.path); err != nil {
		return err
	}
	if s.mirror.Path != "" {
		if err := s.mirror.Guard(); err != nil {
			return err
		}
		file, err := openAs(draftOf(s.mirror.Path), s.mirror.Path, os.O_RDWR|os.O_CREATE|os.O_TRUNC)
		if err != nil {
			return err
		}
		if d.log, err = startLog(file, logHeader{Lineage: next}); err != nil {
			return err
		}
	}
	t, shut := s.openTap()
	defer shut()
	if err := s.scanAll(ctx, d.add); err != nil {
		return err
	}
	if err := inTurn(d.sync, func() error { return d.add(s.drain(t)) }, d.sync); err != nil {
		return err
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := inTurn(func() error { return d.add(t.ops) }, d.sync); err != nil {
		return err
	}
	return s.exchange(&d)
}

// exchange puts drafts in the files' places, and leaves it with the old ones. A crash half-way
// leaves a database that is not the mirror's, and so is rebuilt.
func (s *Store) exchange(d *drafts) error {
	if err := s.checkCopy(d.db); err != nil {
		return err
	}
	if d.log != nil {
		if err := s.mirror.Guard(); err != nil {
			return err
		}
		if err := os.Rename(draftOf(s.mirror.Path), s.mirror.Path); err != nil {
			return err
		}
		s.log, d.log = d.log, s.log
		if err := syncFolderOf(s.mirror.Path); err != nil {
			return err
		}
	}
	return s.install(draftOf(s.path), &d.db)
}

func (s *Store) discard(d drafts) {
	if d.db != nil {
		_ = d.db.Close() // once its readers have finished
	}
	_ = os.Remove(draftOf(s.path))
	if d.log != nil {
		_, _ = d.log.file.Close(), os.Remove(draftOf(s.mirror.Path))
	}
}
