package store

import (
	"bytes"
	"encoding/binary"

	"go.etcd.io/bbolt"

	"sluice/internal/workflow"
)

var present = []byte{1}

func eventKey(prefix []byte, number uint64) []byte {
	return binary.BigEndian.AppendUint64(prefix, number)
}

// numberEvents gives events their numbers, and returns the ops that save them. The
// caller holds the write lock, so that the numbers are in the order of the commits.
func (s *Store) numberEvents(events []*workflow.Event, announce bool) (ops []op) {
	for _, event := range events {
		s.lastEvent++
		event.Number = s.lastEvent
		key := eventKey(nil, event.Number)
		ops = append(ops,
			op{Bucket: eventsBucket, Key: key, Value: must(encoding.Marshal(event))},
			op{Bucket: runEventsBucket, Key: eventKey(runPrefix(event.Run), event.Number), Value: present})
		if event.RequestID != "" {
			ops = append(ops, op{Bucket: requestsBucket, Key: append(runPrefix(event.Run), event.RequestID...), Value: key})
		}
		if announce && event.Kind.Announced() {
			ops = append(ops, op{Bucket: outboxBucket, Key: key, Value: present})
		}
	}
	return ops
}

func (s *Store) findLastEvent() {
	_ = s.view(func(tx *bbolt.Tx) error {
		newest, _ := eventsBucket.in(tx).Cursor().Last()
		for _, key := range [][]byte{newest, notesBucket.in(tx).Get(lastEventKey)} {
			if key != nil {
				s.lastEvent = max(s.lastEvent, binary.BigEndian.Uint64(key))
			}
		}
		return nil
	})
}

// Note adds an event to a run's history.
func (s *Store) Note(event workflow.Event) error { return s.write(nil, &event) }

// Events returns up to limit events from a number on: those of a run, or with none of all.
func (s *Store) Events(run workflow.RunID, from uint64, limit int) ([]workflow.Event, error) {
	if run == "" {
		return s.eventsIn(eventsBucket, nil, from, limit)
	}
	return s.eventsIn(runEventsBucket, runPrefix(run), from, limit)
}

// Undelivered returns the announced events that have not been Delivered.
func (s *Store) Undelivered() ([]workflow.Event, error) { return s.eventsIn(outboxBucket, nil, 0, -1) }

// Delivered says that an event's hooks have run.
func (s *Store) Delivered(number uint64) error {
	return s.write([]op{{Bucket: outboxBucket, Key: eventKey(nil, number)}})
}

// eventsIn reads the events that a bucket's keys end with.
func (s *Store) eventsIn(index bucket, prefix []byte, from uint64, limit int) (events []workflow.Event, err error) {
	err = s.view(func(tx *bbolt.Tx) error {
		c := index.in(tx).Cursor()
		for key, _ := c.Seek(eventKey(prefix, from)); key != nil && bytes.HasPrefix(key, prefix) && len(events) != limit; key, _ = c.Next() {
			var event workflow.Event
			if err := decoding.Unmarshal(eventsBucket.in(tx).Get(key[len(prefix):]), &event); err != nil {
				return err
			}
			if runsBucket.in(tx).Get([]byte(event.Run)) != nil {
				events = append(events, event)
			}
		}
		return nil
	})
	return events, err
}

// Requested returns the event of a request to a run, or nil if there has been none.
func (s *Store) Requested(run workflow.RunID, requestID string) (event *workflow.Event, err error) {
	err = s.view(func(tx *bbolt.Tx) error {
		if key := requestsBucket.in(tx).Get(append(runPrefix(run), requestID...)); key != nil {
			return decoding.Unmarshal(eventsBucket.in(tx).Get(key), &event)
		}
		return nil
	})
	return event, err
}
