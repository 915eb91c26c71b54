// Package store keeps runs in bbolt, and optionally in a mirror from which the
// database can be rebuilt.
package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"go.etcd.io/bbolt"

	"sluice/internal/workflow"
)

// format is the version of the database and its mirror.
const format = "2"

type bucket string

const (
	metaBucket  bucket = "meta"
	runsBucket  bucket = "runs"  // run id → workflow.Run
	specsBucket bucket = "specs" // run id, revision, chunk number → part of a workflow.Spec
	jobsBucket  bucket = "jobs"  // run id, cycle, job → workflow.JobStatus
	marksBucket bucket = "marks" // run id → spans

	eventsBucket    bucket = "events"     // number → workflow.Event
	runEventsBucket bucket = "run-events" // run id, number
	requestsBucket  bucket = "requests"   // run id, request id → number
	outboxBucket    bucket = "outbox"     // number, of an event with hooks yet to run → those that have
)

var (
	dataBuckets = []bucket{specsBucket, jobsBucket, marksBucket, eventsBucket, runEventsBucket, requestsBucket, outboxBucket, runsBucket}
	formatKey   = []byte("format")
)

func (b bucket) in(tx *bbolt.Tx) *bbolt.Bucket { return tx.Bucket([]byte(b)) }

// A Store is safe for concurrent use. A call that returns nil has synced its data.
type Store struct {
	db        *bbolt.DB
	writing   sync.Mutex
	mirror    *mirror // nil if there is none
	guard     func() error
	lastEvent uint64
}

// A Mirror is a file that keeps a copy of the database.
type Mirror struct {
	Path string // empty for none
	// Guard is asked before each write. Another host may have taken the file over.
	Guard func() error
}

// Open opens or makes a database. If there is a mirror, the database is first
// brought up to date from it, and every write goes to both.
func Open(path string, lasting Mirror) (*Store, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := create(path); err != nil {
			return nil, fmt.Errorf("making the database: %w", err)
		}
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second, FreelistType: bbolt.FreelistMapType})
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	s := &Store{db: db, guard: lasting.Guard}
	err = db.View(func(tx *bbolt.Tx) error {
		if metaBucket.in(tx) == nil {
			return fmt.Errorf("%s is not a Sluice database", path)
		}
		return checkFormat(path, string(metaBucket.in(tx).Get(formatKey)))
	})
	if err == nil && lasting.Path != "" {
		err = s.attachMirror(lasting.Path)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.discardUnused()
	s.findLastEvent()
	return s, nil
}

func checkFormat(path, found string) error {
	if found != format {
		return fmt.Errorf("%s has format %s and this Sluice reads format %s; use the Sluice that wrote it", path, found, format)
	}
	return nil
}

// create builds the file under another name, as bbolt cannot recover from a
// power cut during its first write.
func create(path string) error {
	draft := path + ".new"
	_ = os.Remove(draft)
	db, err := bbolt.Open(draft, 0o600, nil)
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		for _, b := range append([]bucket{metaBucket}, dataBuckets...) {
			if _, err := tx.CreateBucket([]byte(b)); err != nil {
				return err
			}
		}
		return metaBucket.in(tx).Put(formatKey, []byte(format))
	})
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	return publish(draft, path)
}

// publish gives a synced file its real name, for good.
func publish(draft, path string) error {
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Close releases the files.
func (s *Store) Close() error {
	if s.mirror != nil {
		_ = s.mirror.file.Close() // every write was synced
	}
	return s.db.Close()
}

// An op puts a value or, if that is empty, deletes a key.
type op struct {
	_      struct{} `cbor:",toarray"`
	Bucket bucket
	Key    []byte
	Value  []byte
}

// write applies ops in one transaction. The mirror goes first, so that it never
// lacks anything that the database has.
func (s *Store) write(ops []op, events ...*workflow.Event) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if ops = append(ops, s.numberEvents(events)...); s.mirror == nil {
		return s.db.Update(func(tx *bbolt.Tx) error { return apply(tx, ops) })
	}
	if err := s.guard(); err != nil {
		return err
	}
	return s.mirror.append(ops, func(after position) error { return s.applyAt(ops, after) })
}

func apply(tx *bbolt.Tx, ops []op) error {
	for _, o := range ops {
		b := o.Bucket.in(tx)
		b.FillPercent = 0.9 // keys mostly arrive in order
		var err error
		if len(o.Value) == 0 {
			err = b.Delete(o.Key)
		} else {
			err = b.Put(o.Key, o.Value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
