package store

import (
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"path/filepath"

	"sluice/internal/workflow"
)

// A lineage is a row of mirrors, each of which began with all that the one before it had.
type lineage struct {
	ID         string `cbor:"1,keyasint"`
	Generation uint64 `cbor:"2,keyasint"`
}

func (l lineage) next() lineage { return lineage{l.ID, l.Generation + 1} }

func (l lineage) follows(other lineage) bool {
	return l.ID == other.ID && l.Generation > other.Generation
}

// startLineage writes a mirror from the database alone. If there was one before, another host
// may have gone on from it, so the state is in doubt, and may lack what its later backups have.
func (s *Store) startLineage(reached position) error {
	if reached.Mirror != "" && s.Doubt() == 0 {
		slog.Warn("the mirror is missing or has gone back, and is written again from this host's database, which may be out of date; "+
			"unfinished runs are paused", "mirror", s.mirror.Path, "database", s.path)
		at, err := changedAt(s.path)
		if err != nil {
			return err
		}
		s.findLastEvent()
		ops := []op{{Bucket: notesBucket, Key: doubtKey, Value: must(encoding.Marshal(at))}, {Bucket: notesBucket, Key: nameKey}}
		if err := apply(s.db.Load(), append(ops, s.cover(s.origin())...), reached); err != nil {
			return err
		}
	}
	return s.compact(context.Background(), lineage{ID: rand.Text()})
}

// Doubt returns a moment after which the runs may have gone on elsewhere, or zero.
func (s *Store) Doubt() (since workflow.Instant) {
	_ = decoding.Unmarshal(s.get(notesBucket, doubtKey), &since) // there is mostly none
	return since
}

// Reconciled ends the Doubt.
func (s *Store) Reconciled() error { return s.write([]op{{Bucket: notesBucket, Key: doubtKey}}) }

// keepUnrelated saves a database that is about to be replaced, as a backup beside the mirror.
func (s *Store) keepUnrelated() error {
	at, err := changedAt(s.path)
	if err != nil {
		return err
	}
	db, err := openBolt(s.path, s.path)
	if err != nil {
		return err
	}
	defer db.Close()
	unrelated := &Store{path: s.path}
	unrelated.db.Store(db)
	unrelated.findLastEvent()
	aside := asideOf(filepath.Join(filepath.Dir(s.mirror.Path), "state"), "unrelated")
	if _, err := unrelated.export(context.Background(), aside, logHeader{BackupAt: at, Origin: unrelated.origin()}); err != nil {
		return err
	}
	slog.Warn("this host's database may hold what the mirror lacks, and has been set aside as a backup; `sluice restore FILE` brings back its runs, "+
		"after `sluice rm --keep-logs` of any that the engine has an older copy of", "database", s.path, "file", aside)
	return nil
}

func changedAt(path string) (workflow.Instant, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	return workflow.At(info.ModTime()), nil
}
