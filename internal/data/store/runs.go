package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"go.etcd.io/bbolt"

	"sluice/internal/workflow"
)

// chunkSize bounds a transaction, and so how long a huge submission can keep
// other writers waiting.
const chunkSize = 1 << 20

func runPrefix(id workflow.RunID) []byte { return append([]byte(id), '/') }

func numberedKey(id workflow.RunID, numbers ...int32) []byte {
	key := runPrefix(id)
	for _, n := range numbers {
		key = binary.BigEndian.AppendUint32(key, uint32(n))
	}
	return key
}

func putRun(run *workflow.Run) op {
	return op{Bucket: runsBucket, Key: []byte(run.ID), Value: must(encoding.Marshal(run))}
}

// Create saves a new run in bounded chunks. It exists once the last is saved.
func (s *Store) Create(run workflow.Run, spec *workflow.Spec) error {
	chunks := slices.Collect(slices.Chunk(must(encoding.Marshal(spec)), chunkSize))
	for i, chunk := range chunks {
		ops := []op{{Bucket: specsBucket, Key: numberedKey(run.ID, int32(i)), Value: chunk}}
		if i == len(chunks)-1 {
			ops = append(ops, putRun(&run))
		}
		if err := s.write(ops); err != nil {
			s.dropSpec(run.ID, i)
			return err
		}
	}
	return nil
}

// dropSpec frees the chunks of a run that was never published. If that fails,
// dropUnpublished tries again.
func (s *Store) dropSpec(id workflow.RunID, chunks int) {
	var ops []op
	for i := range int32(chunks) {
		ops = append(ops, op{Bucket: specsBucket, Key: numberedKey(id, i)})
	}
	if ops != nil {
		_ = s.write(ops)
	}
}

func (s *Store) dropUnpublished() {
	chunks := map[workflow.RunID]int{}
	_ = s.db.View(func(tx *bbolt.Tx) error {
		return specsBucket.in(tx).ForEach(func(key, _ []byte) error {
			if id, _, _ := bytes.Cut(key, []byte("/")); runsBucket.in(tx).Get(id) == nil {
				chunks[workflow.RunID(id)]++
			}
			return nil
		})
	})
	for id, n := range chunks {
		s.dropSpec(id, n)
	}
}

// Save writes changes in one transaction.
func (s *Store) Save(changes []workflow.Changes) error {
	var ops []op
	for i := range changes {
		run := &changes[i].Run
		ops = append(ops, putRun(run))
		for j := range changes[i].Jobs {
			job := &changes[i].Jobs[j]
			key := numberedKey(run.ID, int32(job.Cycle), int32(job.Job))
			ops = append(ops, op{Bucket: jobsBucket, Key: key, Value: must(encoding.Marshal(&job.Status))})
		}
	}
	return s.write(ops)
}

// Delete removes a small run, in one transaction.
func (s *Store) Delete(id workflow.RunID) error {
	ops := []op{{Bucket: runsBucket, Key: []byte(id)}}
	err := s.db.View(func(tx *bbolt.Tx) error {
		for _, b := range []bucket{specsBucket, jobsBucket} {
			for rest := range withPrefix(b.in(tx), runPrefix(id)) {
				ops = append(ops, op{Bucket: b, Key: append(runPrefix(id), rest...)})
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.write(ops)
}

// Runs returns every run, oldest first.
func (s *Store) Runs() (runs []workflow.Run, err error) {
	err = s.db.View(func(tx *bbolt.Tx) error {
		return runsBucket.in(tx).ForEach(func(_, value []byte) error {
			runs = append(runs, workflow.Run{})
			return decoding.Unmarshal(value, &runs[len(runs)-1])
		})
	})
	slices.SortFunc(runs, func(a, b workflow.Run) int { return cmp.Compare(a.SubmittedAt, b.SubmittedAt) })
	return runs, err
}

// Load returns a run's spec and the status of each of its jobs.
func (s *Store) Load(id workflow.RunID) (*workflow.Spec, []workflow.JobStatus, error) {
	var spec workflow.Spec
	var jobs []workflow.JobStatus
	err := s.db.View(func(tx *bbolt.Tx) error {
		var encoded []byte
		for _, chunk := range withPrefix(specsBucket.in(tx), runPrefix(id)) {
			encoded = append(encoded, chunk...)
		}
		if err := decoding.Unmarshal(encoded, &spec); err != nil {
			return err
		}
		jobs = make([]workflow.JobStatus, len(spec.Workflow.Jobs))
		for rest, value := range withPrefix(jobsBucket.in(tx), numberedKey(id, 0)) {
			if err := decoding.Unmarshal(value, &jobs[binary.BigEndian.Uint32(rest)]); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, nil, fmt.Errorf("reading run %s from %s: %w", id, s.db.Path(), err)
	}
	return &spec, jobs, nil
}

// withPrefix yields the rest of each key that has the prefix, with its value.
func withPrefix(b *bbolt.Bucket, prefix []byte) func(yield func(rest, value []byte) bool) {
	return func(yield func(rest, value []byte) bool) {
		c := b.Cursor()
		for key, value := c.Seek(prefix); key != nil && bytes.HasPrefix(key, prefix) && yield(key[len(prefix):], value); {
			key, value = c.Next()
		}
	}
}
