package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// Open opens or makes a database. If there is a mirror, the database is first brought
// up to date from it, and every write goes to both. After a *Damage or a *FormatError,
// neither file has changed.
func Open(path string, mirror Mirror) (*Store, error) {
	s := &Store{path: path, mirror: mirror}
	if err := s.attach(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.discardUnused()
	s.findLastEvent()
	s.startCompactor()
	return s, nil
}

// attach makes the database and the mirror agree. The mirror is the authority, unless it
// is missing, or the database is known to have all that it had.
func (s *Store) attach() error {
	found, dbErr := inspect(s.path)
	reached := found.Reached
	mirrorErr := s.openMirror()
	noDB, noMirror := errors.Is(dbErr, fs.ErrNotExist), errors.Is(mirrorErr, fs.ErrNotExist)
	if _, foreign := errors.AsType[*FormatError](mirrorErr); foreign {
		return mirrorErr
	}
	if damage, ok := errors.AsType[*Damage](dbErr); ok && mirrorErr == nil {
		damage.Advice = fmt.Sprintf(adviseRebuild, s.mirror.Path)
	}
	if dbErr != nil && !noDB {
		return dbErr
	}
	m := s.log
	related := m != nil && !noDB && reached.Mirror == m.header.ID && m.start > 0
	switch damage, damaged := errors.AsType[*Damage](mirrorErr); {
	case damaged && related && reached.Offset >= m.promised:
		slog.Warn("the mirror is damaged, and is written again from the database", "file", damage.Path, "cause", damage.Cause)
	case damaged:
		damage.Advice, damage.Undecided = s.adviseOnMirror(!noDB), !noDB
		return damage
	case mirrorErr != nil && !noMirror:
		return mirrorErr
	}

	replace := !noMirror && !related
	if replace && found.Sum != 0 && !m.header.Lineage.follows(reached.Lineage) {
		if err := s.keepUnrelated(); err != nil {
			return fmt.Errorf("setting %s aside, as it may hold what %s lacks: %w", s.path, s.mirror.Path, err)
		}
	}
	_, _ = os.Remove(draftOf(s.path)), os.Remove(rescueOf(s.path))
	if err := s.openDatabase(noDB || replace); err != nil || s.mirror.Path == "" {
		return err
	}
	_ = os.Remove(draftOf(s.mirror.Path))
	switch {
	case noMirror || mirrorErr == nil && related && reached.Offset > m.end:
		return s.startLineage(reached)
	case mirrorErr != nil:
		return s.compact(context.Background(), reached.Lineage.next())
	case !related:
		reached.Offset = m.start
	}
	if err := m.replay(s.db.Load(), reached.Offset); err != nil {
		return fmt.Errorf("restoring the database from %s: %w", s.mirror.Path, err)
	}
	// What a crash left unsynced is relied on from here.
	return inTurn(func() error { return m.file.Truncate(m.end) }, m.file.Sync)
}

func (s *Store) openMirror() error {
	file, err := os.OpenFile(s.mirror.Path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	if s.log, err = readLog(file); s.log.header.BackupAt != 0 {
		err = errors.New("it is a backup, whose unfinished runs would repeat jobs")
	} else if err == nil {
		err = s.log.verify()
	}
	return asDamage(s.mirror.Path, err)
}

// openDatabase builds a fresh one under another name, as bbolt cannot recover from a
// power cut during its first write.
func (s *Store) openDatabase(fresh bool) error {
	if fresh {
		draft, err := create(draftOf(s.path), s.path)
		if err == nil {
			err = errors.Join(draft.Sync(), draft.Close())
		}
		if err == nil {
			err = publish(draftOf(s.path), s.path)
		}
		if err != nil {
			return fmt.Errorf("making the database: %w", err)
		}
	}
	db, err := openBolt(s.path, s.path)
	if err != nil {
		return fmt.Errorf("opening %s: %w", s.path, err)
	}
	s.db.Store(db)
	s.file, err = os.Stat(s.path)
	return err
}

func openBolt(path, name string) (*bbolt.DB, error) {
	open := func(path string, flag int, _ os.FileMode) (*os.File, error) { return openAs(path, name, flag) }
	return bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second, FreelistType: bbolt.FreelistMapType, OpenFile: open})
}

// openAs opens a draft whose errors give the name that it is going to have.
func openAs(path, name string, flag int) (*os.File, error) {
	file, err := os.OpenFile(path, flag, 0o600)
	if err != nil || path == name {
		return file, err
	}
	defer file.Close()
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("fcntl", err)
	}
	return os.NewFile(uintptr(fd), name), nil
}

func draftOf(path string) string { return path + ".new" }

// rescueOf names the draft of a write-back, which may overtake a compaction.
func rescueOf(path string) string { return path + ".back" }

// create makes an empty draft of a database, which does not sync its transactions.
func create(path, name string) (*bbolt.DB, error) {
	_ = os.Remove(path)
	db, err := openBolt(path, name)
	if err != nil {
		return nil, err
	}
	db.NoSync = true
	err = db.Update(func(tx *bbolt.Tx) error {
		for _, b := range append([]bucket{metaBucket}, dataBuckets...) {
			if _, err := tx.CreateBucket([]byte(b)); err != nil {
				return err
			}
		}
		return cmp.Or(metaBucket.in(tx).Put(formatKey, []byte(format)), seal{}.put(tx))
	})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// publish gives a synced file its real name, for good.
func publish(draft, path string) error {
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return syncFolderOf(path)
}

func syncFolderOf(path string) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Close releases the files, after giving a compaction that is due a little time.
func (s *Store) Close() error {
	if s.compactor != nil {
		s.compactor.stop()
	}
	err := s.Keep()
	s.writing.Lock()
	defer s.writing.Unlock()
	s.file = nil
	if s.log != nil {
		_ = s.log.file.Close() // every record was synced
	}
	if db := s.db.Load(); db != nil {
		return errors.Join(err, db.Close())
	}
	return err
}
