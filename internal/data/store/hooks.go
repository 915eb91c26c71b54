package store

import (
	"slices"
	"strings"

	"go.etcd.io/bbolt"
)

// Fired returns the names that SetFired last gave for an undelivered event.
func (s *Store) Fired(number uint64) (hooks []string) {
	_ = s.view(func(tx *bbolt.Tx) error {
		if value := outboxBucket.in(tx).Get(eventKey(nil, number)); value != nil {
			hooks = strings.Fields(string(value[len(present):]))
		}
		return nil
	})
	return hooks
}

// SetFired says which hooks have run for an event that is not yet Delivered. A name is one word.
func (s *Store) SetFired(number uint64, hooks []string) error {
	return s.write([]op{{Bucket: outboxBucket, Key: eventKey(nil, number), Value: slices.Concat(present, []byte(strings.Join(hooks, " ")))}})
}
