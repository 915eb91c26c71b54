package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"

	"sluice/internal/workflow"
)

// Remains are what is left to clear away of a run that does not exist.
type Remains struct {
	Run    workflow.RunID `cbor:"1,keyasint"`
	Folder string         `cbor:"2,keyasint,omitempty"` // empty if its logs stay
	// Borrowed says that its environment is that of a run which exists, and so calls for no compaction.
	Borrowed bool `cbor:"3,keyasint,omitempty"`
}

func putRemains(r Remains) op {
	return op{Bucket: remainsBucket, Key: []byte(r.Run), Value: must(encoding.Marshal(r))}
}

func dropRemains(id workflow.RunID) op { return op{Bucket: remainsBucket, Key: []byte(id)} }

// Remove ends the existence of runs, each at one stroke, and leaves their records to Sweep.
// After an error, Has tells which are left.
func (s *Store) Remove(runs []workflow.Run, keepLogs bool) error {
	b := bulk{store: s}
	for i := range runs {
		run := &runs[i]
		remains := Remains{Run: run.ID, Borrowed: run.Lender != "" && s.Has(run.Lender)}
		if !keepLogs {
			remains.Folder = run.Folder
		}
		ops := []op{{Bucket: runsBucket, Key: []byte(run.ID)}, putRemains(remains)}
		if run.RequestID != "" {
			ops = append(ops, op{Bucket: spentBucket, Key: []byte(run.RequestID), Value: []byte(run.ID)})
		}
		b.together(ops)
	}
	return b.flush()
}

// Spent returns the removed run that a request submitted, or "".
func (s *Store) Spent(requestID string) workflow.RunID {
	return workflow.RunID(s.get(spentBucket, []byte(requestID)))
}

// Sweep calls tidy for all Remains, which may make room on a full disk, then deletes their records
// and has the files compacted. What a crash interrupts is done again. It must not overlap an Adopt.
func (s *Store) Sweep(ctx context.Context, tidy func(Remains)) error {
	var all []Remains
	err := s.scan(ctx, remainsBucket, nil, func(ops []op) (err error) {
		for _, o := range ops {
			all = append(all, Remains{})
			err = cmp.Or(err, decoding.Unmarshal(o.Value, &all[len(all)-1]))
		}
		return err
	})
	if err != nil || all == nil {
		return err
	}
	for _, remains := range all {
		tidy(remains)
	}
	defer s.considerCompacting()
	b := bulk{store: s}
	s.writing.Lock()
	b.err = s.commit([]op{{Bucket: notesBucket, Key: lastEventKey, Value: eventKey(nil, s.lastEvent)}})
	s.writing.Unlock()
	for _, remains := range all {
		b.erase(ctx, remains.Run)
	}
	if slices.ContainsFunc(all, func(r Remains) bool { return !r.Borrowed }) {
		b.together([]op{{Bucket: notesBucket, Key: residueKey, Value: []byte(rand.Text())}})
	}
	for _, remains := range all {
		b.together([]op{dropRemains(remains.Run)})
	}
	return b.flush()
}

func (b *bulk) erase(ctx context.Context, id workflow.RunID) {
	prefix := runPrefix(id)
	for _, in := range []bucket{specsBucket, jobsBucket, requestsBucket, runEventsBucket} {
		b.scan(ctx, b.store, in, prefix, func(records []op) error {
			for _, record := range records {
				ops := []op{{Bucket: in, Key: record.Key}}
				if number := record.Key[len(prefix):]; in == runEventsBucket {
					ops = append(ops, op{Bucket: eventsBucket, Key: number}, op{Bucket: outboxBucket, Key: number})
				}
				b.together(ops)
			}
			return b.err
		})
	}
	b.together([]op{{Bucket: marksBucket, Key: []byte(id)}})
}
