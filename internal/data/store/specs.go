package store

import (
	"bytes"
	"slices"

	"go.etcd.io/bbolt"

	"sluice/internal/workflow"
)

// chunkSize bounds a transaction, and so how long a huge submission can keep
// other writers waiting.
const chunkSize = 1 << 20

// Create saves a new run and its first event. It exists once all of it is saved.
func (s *Store) Create(run workflow.Run, spec *workflow.Spec, events ...*workflow.Event) error {
	return s.putSpec(run.ID, run.Revision, spec, []op{putRun(&run)}, events)
}

// Revise saves a spec, which is the run's once its record is saved with that revision.
func (s *Store) Revise(id workflow.RunID, revision int32, spec *workflow.Spec) error {
	return s.putSpec(id, revision, spec, nil, nil)
}

// putSpec writes bounded chunks, and the rest with the last of them.
func (s *Store) putSpec(id workflow.RunID, revision int32, spec *workflow.Spec, rest []op, events []*workflow.Event) error {
	prefix := numberedKey(id, revision)
	err := s.deleteAll(specsBucket, prefix) // from a try that failed
	chunks := slices.Collect(slices.Chunk(must(encoding.Marshal(spec)), chunkSize))
	for i := 0; i < len(chunks) && err == nil; i++ {
		ops := []op{{Bucket: specsBucket, Key: numberedKey(id, revision, int32(i)), Value: chunks[i]}}
		if i < len(chunks)-1 {
			err = s.write(ops)
		} else {
			err = s.write(append(ops, rest...), events...)
		}
	}
	if err != nil {
		s.Discard(id, revision)
	}
	return err
}

// Discard frees a spec that is not the run's. If that fails, the next Open does it.
func (s *Store) Discard(id workflow.RunID, revision int32) {
	_ = s.deleteAll(specsBucket, numberedKey(id, revision))
}

func (s *Store) deleteAll(b bucket, prefix []byte) error {
	var ops []op
	err := s.view(func(tx *bbolt.Tx) error {
		for rest := range withPrefix(b.in(tx), prefix) {
			ops = append(ops, op{Bucket: b, Key: slices.Concat(prefix, rest)})
		}
		return nil
	})
	if err != nil || ops == nil {
		return err
	}
	return s.write(ops)
}

func (s *Store) discardUnused() {
	var ops []op
	_ = s.view(func(tx *bbolt.Tx) error {
		return specsBucket.in(tx).ForEach(func(key, _ []byte) error {
			id, _, _ := bytes.Cut(key, []byte("/"))
			var run workflow.Run
			record := runsBucket.in(tx).Get(id)
			if record == nil || decoding.Unmarshal(record, &run) == nil && !bytes.HasPrefix(key, numberedKey(run.ID, run.Revision)) {
				ops = append(ops, op{Bucket: specsBucket, Key: bytes.Clone(key)})
			}
			return nil
		})
	})
	if ops != nil {
		_ = s.write(ops)
	}
}
