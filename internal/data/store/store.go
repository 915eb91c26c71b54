// Package store keeps runs in bbolt, and optionally in a mirror from which the
// database can be rebuilt.
package store

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"sluice/internal/workflow"
)

// format is the version of the database, its mirror and its backups.
const format = "3"

type bucket string

const (
	metaBucket  bucket = "meta"  // the format and the seal
	runsBucket  bucket = "runs"  // run id → workflow.Run
	specsBucket bucket = "specs" // run id, revision, chunk number → part of a workflow.Spec
	jobsBucket  bucket = "jobs"  // run id, cycle, job → workflow.JobStatus
	marksBucket bucket = "marks" // run id → spans

	eventsBucket    bucket = "events"     // number → workflow.Event
	runEventsBucket bucket = "run-events" // run id, number
	requestsBucket  bucket = "requests"   // run id, request id → number
	outboxBucket    bucket = "outbox"     // number, of an event with hooks yet to run → those that have

	remainsBucket bucket = "remains" // id of a run that is half removed or half restored → Remains
	spentBucket   bucket = "spent"   // request id → the removed run that it submitted
	notesBucket   bucket = "notes"   // the keys below
)

var (
	dataBuckets = []bucket{
		specsBucket, jobsBucket, marksBucket, eventsBucket, runEventsBucket, requestsBucket, outboxBucket, runsBucket,
		remainsBucket, spentBucket, notesBucket,
	}
	formatKey, sealKey = []byte("format"), []byte("seal")

	lastEventKey  = []byte("last-event") // as of the last removal
	residueKey    = []byte("residue")    // present while the files may hold bytes of removed runs
	doubtKey      = []byte("doubt")      // when the state was last known to be the latest, until Reconciled
	nameKey       = []byte("name")       // by which the store knows its own backups
	coveredPrefix = []byte("covered/")   // and another store's name → the last of its events that this one has taken over
)

func (b bucket) in(tx *bbolt.Tx) *bbolt.Bucket { return tx.Bucket([]byte(b)) }

// A Store is safe for concurrent use. A call that returns nil has synced its data.
type Store struct {
	path      string
	mirror    Mirror
	db        atomic.Pointer[bbolt.DB] // a compaction replaces it
	compactor *compactor               // nil unless Open made it
	damage    atomic.Pointer[Damage]   // found since then

	writing   sync.Mutex
	file      fs.FileInfo // the database's, while it is open
	log       *logFile    // the mirror's; nil if there is none
	taps      []*tap
	lastEvent uint64
}

// A Mirror is a file that keeps a copy of the database.
type Mirror struct {
	Path string // empty for none
	// Guard is asked before each write. Another host may have taken the file over.
	Guard func() error
	// LastHost had the file last, if that is known to be another host.
	LastHost string
}

func (s *Store) view(read func(*bbolt.Tx) error) error {
	for {
		db := s.db.Load()
		if err := db.View(read); !errors.Is(err, bolterrors.ErrDatabaseNotOpen) || s.db.Load() == db {
			return err
		}
	}
}

func (s *Store) get(b bucket, key []byte) (value []byte) {
	_ = s.view(func(tx *bbolt.Tx) error { value = bytes.Clone(b.in(tx).Get(key)); return nil })
	return value
}

// An op puts a value or, if that is empty, deletes a key.
type op struct {
	_      struct{} `cbor:",toarray"`
	Bucket bucket
	Key    []byte
	Value  []byte
}

// write applies ops in one transaction.
func (s *Store) write(ops []op, events ...*workflow.Event) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.commit(append(ops, s.numberEvents(events, true)...))
}

// commit needs the write lock. The mirror goes first, so that it never lacks anything
// that the database has.
func (s *Store) commit(ops []op) (err error) {
	if damage := s.damage.Load(); damage != nil {
		return damage
	} else if err := s.writeBack(); err != nil {
		return err
	}
	if s.log == nil {
		err = apply(s.db.Load(), ops, position{})
	} else if err = s.mirror.Guard(); err == nil {
		err = s.log.transact(ops, func(after position) error { return apply(s.db.Load(), ops, after) })
	}
	if err != nil {
		return err
	}
	for _, t := range s.taps {
		t.ops = append(t.ops, ops...)
	}
	return nil
}

// apply is one transaction, which brings the database to a place in its mirror.
func apply(db *bbolt.DB, ops []op, reached position) error {
	return db.Update(func(tx *bbolt.Tx) error {
		was, err := sealIn(tx)
		if err != nil {
			return err
		}
		sum := was.Sum
		for _, o := range ops {
			b := o.Bucket.in(tx)
			if b == nil {
				return fmt.Errorf("there is no bucket %q", o.Bucket)
			}
			b.FillPercent = 0.9 // keys mostly arrive in order
			sum += checksum(o.Bucket, o.Key, o.Value) - checksum(o.Bucket, o.Key, b.Get(o.Key))
			if len(o.Value) == 0 {
				err = b.Delete(o.Key)
			} else {
				err = b.Put(o.Key, o.Value)
			}
			if err != nil {
				return err
			}
		}
		return seal{sum, reached}.put(tx)
	})
}

// inTurn stops at the first step that fails.
func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
