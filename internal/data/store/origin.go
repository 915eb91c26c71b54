package store

import (
	"crypto/rand"
	"encoding/binary"
	"slices"

	"go.etcd.io/bbolt"
)

// An origin is the store that a backup is of, and how far its history had come.
type origin struct {
	Name      string `cbor:"1,keyasint"`
	LastEvent uint64 `cbor:"2,keyasint"`
}

func (o origin) within(other origin) bool {
	return o.Name == other.Name && o.LastEvent <= other.LastEvent
}

func (s *Store) origin() origin { return origin{string(s.get(notesBucket, nameKey)), s.lastEvent} }

// namedOrigin gives the store a name if it has none.
func (s *Store) namedOrigin() origin {
	s.writing.Lock()
	defer s.writing.Unlock()
	o := s.origin()
	if o.Name == "" {
		o.Name = rand.Text()
		_ = s.commit([]op{{Bucket: notesBucket, Key: nameKey, Value: []byte(o.Name)}}) // a full disk must not prevent a backup
	}
	return o
}

// covers reports whether the store has had every run of a backup.
func (s *Store) covers(o origin) bool {
	return o.Name != "" && o.Name == string(s.get(notesBucket, nameKey)) ||
		slices.ContainsFunc(s.covered(), o.within)
}

// covered lists the other stores that this one has taken over from.
func (s *Store) covered() (origins []origin) {
	_ = s.view(func(tx *bbolt.Tx) error {
		for name, value := range withPrefix(notesBucket.in(tx), coveredPrefix) {
			origins = append(origins, origin{string(name), binary.BigEndian.Uint64(value)})
		}
		return nil
	})
	return origins
}

// cover returns the ops that add to them.
func (s *Store) cover(origins ...origin) (ops []op) {
	for _, o := range origins {
		if !slices.ContainsFunc(s.covered(), o.within) {
			ops = append(ops, op{Bucket: notesBucket, Key: slices.Concat(coveredPrefix, []byte(o.Name)), Value: eventKey(nil, o.LastEvent)})
		}
	}
	return ops
}
