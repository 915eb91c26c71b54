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

// Save writes changes in one transaction, and numbers their events.
func (s *Store) Save(changes []workflow.Changes) error {
	defer s.considerCompacting()
	var ops []op
	var events []*workflow.Event
	for i := range changes {
		ops = appendProgress(append(ops, putRun(&changes[i].Run)), &changes[i])
		for n := range changes[i].Events {
			events = append(events, &changes[i].Events[n])
		}
	}
	return s.write(ops, events...)
}

func appendProgress(ops []op, changes *workflow.Changes) []op {
	for j := range changes.Jobs {
		job := &changes.Jobs[j]
		key := numberedKey(changes.Run.ID, int32(job.Cycle), int32(job.Job))
		ops = append(ops, op{Bucket: jobsBucket, Key: key, Value: must(encoding.Marshal(&job.Status))})
	}
	if changes.Marks != nil {
		ops = append(ops, op{Bucket: marksBucket, Key: []byte(changes.Run.ID), Value: encodeMarks(changes.Marks)})
	}
	return ops
}

// Has reports whether a run exists. Whatever else is saved of one counts only while it does.
func (s *Store) Has(id workflow.RunID) bool { return s.get(runsBucket, []byte(id)) != nil }

// Runs returns every run, oldest first.
func (s *Store) Runs() (runs []workflow.Run, err error) {
	err = s.view(func(tx *bbolt.Tx) error {
		return runsBucket.in(tx).ForEach(func(_, value []byte) error {
			runs = append(runs, workflow.Run{})
			return decoding.Unmarshal(value, &runs[len(runs)-1])
		})
	})
	slices.SortFunc(runs, func(a, b workflow.Run) int { return cmp.Compare(a.SubmittedAt, b.SubmittedAt) })
	return runs, err
}

// A Saved is all of a run as it was at one moment.
type Saved struct {
	Run  workflow.Run
	Spec *workflow.Spec
	workflow.Progress
}

// Load reads a run.
func (s *Store) Load(id workflow.RunID) (saved Saved, err error) {
	err = s.view(func(tx *bbolt.Tx) error {
		if err := decoding.Unmarshal(runsBucket.in(tx).Get([]byte(id)), &saved.Run); err != nil {
			return err
		}
		var encoded []byte
		for _, chunk := range withPrefix(specsBucket.in(tx), numberedKey(id, saved.Run.Revision)) {
			encoded = append(encoded, chunk...)
		}
		if err := decoding.Unmarshal(encoded, &saved.Spec); err != nil {
			return err
		}
		saved.Jobs = make([]workflow.JobStatus, len(saved.Spec.Workflow.Jobs))
		for rest, value := range withPrefix(jobsBucket.in(tx), numberedKey(id, 0)) {
			if err := decoding.Unmarshal(value, &saved.Jobs[binary.BigEndian.Uint32(rest)]); err != nil {
				return err
			}
		}
		saved.Marks, err = decodeMarks(marksBucket.in(tx).Get([]byte(id)))
		return err
	})
	if err != nil {
		return Saved{}, fmt.Errorf("reading run %s from %s: %w", id, s.path, err)
	}
	return saved, nil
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
