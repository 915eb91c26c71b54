package store

import (
	"bytes"
	"errors"
	"hash/crc32"
	"log/slog"
	"runtime/debug"

	"go.etcd.io/bbolt"

	"sluice/internal/workflow/frame"
)

// A seal vouches for a database's content, of which bbolt keeps no checksums. Unlike a
// checksum in each value, it also shows a record that is missing or out of date.
type seal struct {
	Sum     uint64   `cbor:"1,keyasint"` // of every record's checksum
	Reached position `cbor:"2,keyasint"`
}

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errBrokenSeal = errors.New("its content does not match its checksum")
)

// checksum is zero for a record that does not exist.
func checksum(b bucket, key, value []byte) uint64 {
	if len(value) == 0 {
		return 0
	}
	sum := uint32(len(key))
	for i := range len(b) {
		sum = 31*sum + uint32(b[i])
	}
	return 1<<32 + uint64(crc32.Update(crc32.Update(sum, castagnoli, key), castagnoli, value))
}

func (s seal) put(tx *bbolt.Tx) error {
	return metaBucket.in(tx).Put(sealKey, frame.Append(nil, must(encoding.Marshal(s))))
}

func sealIn(tx *bbolt.Tx) (seal, error) { return decodeSeal(metaBucket.in(tx).Get(sealKey)) }

func sealOf(db *bbolt.DB) (s seal, err error) {
	err = db.View(func(tx *bbolt.Tx) error { s, err = sealIn(tx); return err })
	return s, err
}

func decodeSeal(value []byte) (s seal, err error) {
	record, err := frame.Read(bytes.NewReader(value))
	if err != nil || decoding.Unmarshal(record, &s) != nil {
		return seal{}, errBrokenSeal
	}
	return s, nil
}

// Audit looks for damage that has come since the database was opened. Once any is known, every write fails.
func (s *Store) Audit() (err error) {
	if damage := s.damage.Load(); damage != nil {
		return damage
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil { // bbolt trusts its pages
			err = s.damagedInUse()
		}
	}()
	return s.view(func(tx *bbolt.Tx) error {
		want, err := sealIn(tx)
		for _, b := range dataBuckets {
			for key, value := range withPrefix(b.in(tx), nil) {
				want.Sum -= checksum(b, key, value)
			}
		}
		if err != nil || want.Sum != 0 {
			return s.damagedInUse()
		}
		return nil
	})
}

func (s *Store) damagedInUse() error {
	damage := &Damage{Path: s.path, Cause: errBrokenSeal, Advice: "Run `sluice stop`; the next command says how to recover."}
	if s.damage.CompareAndSwap(nil, damage) {
		slog.Error("nothing more is saved, and no new work is taken", "error", damage)
	}
	return damage
}
