package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"sync/atomic"
	"testing"

	"sluice/internal/data/store"
	"sluice/internal/workflow"
)

func adopt(t *testing.T, s *store.Store, path string) error {
	backup, err := store.OpenBackup(path, filepath.Join(t.TempDir(), "state.db"))
	must(t, err)
	defer backup.Close()
	runs, err := backup.Runs()
	must(t, err)
	var changes []workflow.Changes
	for _, run := range runs {
		if !s.Has(run.ID) {
			changes = append(changes, workflow.Changes{Run: run})
		}
	}
	return s.Adopt(t.Context(), backup, changes)
}

// restore returns what a backup gives an empty store.
func restore(t *testing.T, path string) content {
	s := open(t, filepath.Join(t.TempDir(), "state.db"), store.Mirror{})
	must(t, adopt(t, s, path))
	if owed, _ := s.Undelivered(); owed != nil {
		t.Error("hooks would fire for ", owed)
	}
	return contentOf(t, s)
}

func sweep(t *testing.T, s *store.Store) error { return s.Sweep(t.Context(), func(store.Remains) {}) }

// TestCopiesAreOfOneMoment keeps a run's record and its first and last jobs in step, while
// backups are made and the files are compacted.
func TestCopiesAreOfOneMoment(t *testing.T) {
	const jobs = 4000
	dir := t.TempDir()
	db, mirror := filepath.Join(dir, "state.db"), own(filepath.Join(dir, "mirror"))
	s := open(t, db, mirror)
	run := addRun(t, s, "busy", jobs)
	step := func() error {
		run.EndedAt++
		status := workflow.JobStatus{Before: int32(run.EndedAt)}
		return s.Save([]workflow.Changes{{Run: run, Jobs: []workflow.JobChange{{Status: status}, {Job: jobs - 1, Status: status}}, Events: []workflow.Event{{Run: run.ID}}}})
	}
	check := func(c content) {
		t.Helper()
		r, events := c.Runs[0], len(c.Events)
		if at := int32(r.Run.EndedAt); r.Jobs[0].Before != at || r.Jobs[jobs-1].Before != at || events != int(at)-30 {
			t.Errorf("the run is at step %d, with jobs at %d and %d, and %d events", at, r.Jobs[0].Before, r.Jobs[jobs-1].Before, events)
		}
	}
	must(t, step())
	var stop atomic.Bool
	stopped := make(chan error)
	go func() {
		var err error
		for err == nil && !stop.Load() {
			err = step()
		}
		stopped <- err
	}()
	for i := range 5 {
		must(t, s.Remove([]workflow.Run{addRun(t, s, workflow.RunID(fmt.Sprint("gone", i)), 1)}, true))
		must(t, sweep(t, s))
		_, err := s.Backup(t.Context(), filepath.Join(dir, "backup"), 1)
		must(t, err)
		check(restore(t, filepath.Join(dir, "backup")))
	}
	stop.Store(true)
	must(t, errors.Join(<-stopped, s.Close()))
	for _, copied := range []*store.Store{open(t, db, store.Mirror{}), open(t, db+".other", mirror)} {
		c := contentOf(t, copied)
		if check(c); c.Runs[0].Run.EndedAt != run.EndedAt {
			t.Errorf("step %d is the last one kept of %d", c.Runs[0].Run.EndedAt, run.EndedAt)
		}
	}
}

// dyingAfter is a mirror that takes no write from a certain one on, as if the engine had died there.
func dyingAfter(path string, writes *atomic.Int32) store.Mirror {
	return store.Mirror{Path: path, Guard: func() error {
		if writes.Add(-1) < 0 {
			return errors.New("dead")
		}
		return nil
	}}
}

// atEachWrite interrupts work at each of its writes, and then has the store checked and swept.
func atEachWrite(t *testing.T, source string, work func(*store.Store) error, check func(*store.Store)) {
	for allowed, done := int32(0), false; !done; allowed++ {
		dir := t.TempDir()
		putFiles(t, dir, filesIn(t, source))
		db, mirror := filepath.Join(dir, "state.db"), filepath.Join(dir, "mirror")
		var writes atomic.Int32
		writes.Store(allowed)
		s := open(t, db, dyingAfter(mirror, &writes))
		err := work(s)
		must(t, s.Close())
		done = err == nil && writes.Load() >= 0
		s = open(t, db, own(mirror))
		check(s)
		must(t, sweep(t, s))
		check(s)
		has := s.Has("big")
		must(t, s.Close())
		for name, content := range filesIn(t, dir) {
			if bytes.Contains(content, []byte(secretOf("big"))) != has || !has && len(content) > 200<<10 {
				t.Errorf("after %d writes the run exists: %v; %s, of %d bytes, disagrees", allowed, has, name, len(content))
			}
		}
	}
}

func TestRemoveAndAdoptAreAllOrNothing(t *testing.T) {
	source, backup := t.TempDir(), filepath.Join(t.TempDir(), "backup")
	s := open(t, filepath.Join(source, "state.db"), own(filepath.Join(source, "mirror")))
	addRun(t, s, "a-small", 2)
	without := contentOf(t, s)
	big := addRun(t, s, "big", 3500)
	with := contentOf(t, s)
	_, err := s.Backup(t.Context(), backup, 1)
	must(t, errors.Join(err, s.Close()))
	check := func(s *store.Store) {
		want := without
		if s.Has("big") {
			want = with
		}
		if got := contentOf(t, s); !reflect.DeepEqual(got.Runs, want.Runs) || len(got.Events) != len(want.Events) {
			t.Errorf("there are %d runs and %d events, and one is not whole", len(got.Runs), len(got.Events))
		}
	}
	remove := func(s *store.Store) error { return errors.Join(s.Remove([]workflow.Run{big}, true), sweep(t, s)) }
	atEachWrite(t, source, remove, check)

	s = open(t, filepath.Join(source, "state.db"), own(filepath.Join(source, "mirror")))
	must(t, errors.Join(remove(s), s.Close()))
	atEachWrite(t, source, func(s *store.Store) error { return adopt(t, s, backup) }, check)

	s = open(t, filepath.Join(t.TempDir(), "state.db"), own(filepath.Join(source, "mirror")))
	must(t, s.Note(workflow.Event{Run: "a-small"}))
	if events := contentOf(t, s).Events; events[2].Number != 5 || s.Spent(big.RequestID) != big.ID {
		t.Errorf("an event got the number %d, and the removed run's request is spent on %q", events[2].Number, s.Spent(big.RequestID))
	}
}

func TestLongMirrorIsCompactedUnasked(t *testing.T) {
	dir := t.TempDir()
	s := open(t, filepath.Join(dir, "state.db"), own(filepath.Join(dir, "mirror")))
	run := addRun(t, s, "run", 1)
	run.Stall = string(make([]byte, 1<<20))
	for range 30 {
		must(t, s.Save([]workflow.Changes{{Run: run}}))
	}
	must(t, s.Close())
	info, err := os.Stat(filepath.Join(dir, "mirror"))
	if must(t, err); info.Size() > 12<<20 {
		t.Errorf("the mirror has %d bytes, for a megabyte of content", info.Size())
	}
}
