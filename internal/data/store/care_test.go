package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"sluice/internal/data/store"
	"sluice/internal/workflow"
	"sluice/internal/workflow/frame"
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
		_, err := s.WriteBackup(t.Context(), filepath.Join(dir, "backup"), 1)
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
	_, err := s.WriteBackup(t.Context(), backup, 1)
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

func idsOf(c content) (ids []workflow.RunID) {
	for _, saved := range c.Runs {
		ids = append(ids, saved.Run.ID)
	}
	slices.Sort(ids)
	return ids
}

// TestNoDatabaseIsLostToAMirror has two hosts take turns on a mirror.
func TestNoDatabaseIsLostToAMirror(t *testing.T) {
	for name, c := range map[string]struct {
		harm         func(mirror string, earlier []byte) error
		doubt, aside bool
	}{
		"compacted":   {harm: func(string, []byte) error { return nil }},
		"lost":        {func(mirror string, _ []byte) error { return os.Remove(mirror) }, true, true},
		"rolled back": {func(mirror string, earlier []byte) error { return os.WriteFile(mirror, earlier, 0o600) }, false, true},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			mirror := filepath.Join(dir, "mirror")
			on := func(host string, work func(*store.Store)) {
				s := open(t, filepath.Join(dir, host), own(mirror))
				work(s)
				must(t, s.Close())
			}
			compact := func(s *store.Store) {
				must(t, errors.Join(s.Remove([]workflow.Run{addRun(t, s, "gone", 1)}, true), sweep(t, s)))
			}
			on("a", func(s *store.Store) { addRun(t, s, "old", 1) })
			earlier := read(t, mirror)
			on("b", func(s *store.Store) { addRun(t, s, "new", 1); compact(s) })
			must(t, c.harm(mirror, earlier))
			on("a", func(*store.Store) {}) // as if it died before it could reconcile
			on("a", func(s *store.Store) {
				if doubt := s.Doubt() != 0; doubt != c.doubt {
					t.Errorf("the state is in doubt: %v", doubt)
				}
				compact(s)
			})
			on("b", func(s *store.Store) {
				aside, _ := filepath.Glob(filepath.Join(dir, "state.unrelated-*"))
				if len(aside) > 0 != c.aside {
					t.Errorf("%v were set aside", aside)
				}
				for _, file := range aside {
					must(t, adopt(t, s, file))
				}
				if got := idsOf(contentOf(t, s)); !slices.Equal(got, []workflow.RunID{"new", "old"}) {
					t.Errorf("the runs are %v", got)
				}
			})
		})
	}
}

func TestBackupReplacesOnlyWhatItOutdates(t *testing.T) {
	dir := t.TempDir()
	nightly, weekly, mirror := filepath.Join(dir, "nightly"), filepath.Join(dir, "weekly"), own(filepath.Join(dir, "mirror"))
	write := func(s *store.Store, path string, want error) {
		t.Helper()
		before, _ := os.ReadFile(path)
		if _, err := s.WriteBackup(t.Context(), path, 1); !errors.Is(err, want) || bytes.Equal(before, read(t, path)) != (want != nil) {
			t.Fatalf("writing %s gave %v, want %v", path, err, want)
		}
	}
	s := open(t, filepath.Join(dir, "stale.db"), mirror)
	first := addRun(t, s, "first", 1)
	write(s, weekly, nil)
	must(t, s.Close())
	s = open(t, filepath.Join(dir, "state.db"), mirror)
	second := addRun(t, s, "second", 1)
	write(s, nightly, nil)
	must(t, errors.Join(s.Close(), os.Remove(mirror.Path)))
	write(open(t, filepath.Join(dir, "stale.db"), mirror), nightly, store.ErrOtherBackup)

	s = open(t, filepath.Join(dir, "new.db"), store.Mirror{})
	write(s, nightly, store.ErrOtherBackup)
	must(t, adopt(t, s, weekly))
	write(s, nightly, store.ErrOtherBackup)
	must(t, adopt(t, s, nightly))
	write(s, nightly, nil)
	must(t, errors.Join(s.Remove([]workflow.Run{first, second}, true), sweep(t, s), s.Close()))
	write(open(t, filepath.Join(dir, "new.db"), store.Mirror{}), nightly, nil)

	s = open(t, filepath.Join(dir, "third.db"), store.Mirror{})
	must(t, adopt(t, s, nightly))
	write(s, weekly, nil)

	newer := frame.Append(nil, []byte("\xa2\x01\x4299\x03\x01")) // {1: "99", 3: 1}
	must(t, os.WriteFile(nightly, newer, 0o600))
	if _, err := s.WriteBackup(t.Context(), nightly, 1); !errors.As(err, new(*store.FormatError)) || !bytes.Equal(read(t, nightly), newer) {
		t.Errorf("replacing a newer format gave %v", err)
	}
}

func TestBackupsAreUnpackedAtOnce(t *testing.T) {
	dir := t.TempDir()
	s := open(t, filepath.Join(dir, "state.db"), store.Mirror{})
	addRun(t, s, "run", 1)
	_, err := s.WriteBackup(t.Context(), filepath.Join(dir, "backup"), 1)
	must(t, err)
	var all sync.WaitGroup
	for range 16 {
		all.Go(func() {
			for range 5 {
				backup, err := store.OpenBackup(filepath.Join(dir, "backup"), filepath.Join(dir, "state.db"))
				if err == nil {
					_, err = backup.Load("run")
					backup.Close()
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
}

func TestLogsGoWhenNothingCanBeWritten(t *testing.T) {
	dir := t.TempDir()
	var writes atomic.Int32
	writes.Store(100)
	s := open(t, filepath.Join(dir, "state.db"), dyingAfter(filepath.Join(dir, "mirror"), &writes))
	must(t, s.Remove([]workflow.Run{addRun(t, s, "run", 1)}, false))
	writes.Store(0)
	var tidied string
	if err := s.Sweep(t.Context(), func(r store.Remains) { tidied = r.Folder }); err == nil || tidied != "/d/f" {
		t.Errorf("the sweep gave %v, and tidied %q", err, tidied)
	}
}

func TestErrorsNameTheMirrorAndNotItsDraft(t *testing.T) {
	dir := t.TempDir()
	s := open(t, filepath.Join(dir, "state.db"), own(filepath.Join(dir, "mirror")))
	must(t, s.Close())
	if err := s.Note(workflow.Event{Run: "run"}); err == nil || !strings.Contains(err.Error(), "/mirror: ") {
		t.Errorf("got %v", err)
	}
}

func TestPilotsAreCompactedAwayOnlyAfterTheirLender(t *testing.T) {
	for lender, want := range map[workflow.RunID]bool{"kept": true, "removed": false} {
		dir := t.TempDir()
		s := open(t, filepath.Join(dir, "state.db"), own(filepath.Join(dir, "mirror")))
		addRun(t, s, "kept", 1)
		pilots := addRun(t, s, "pilots", 1)
		pilots.Lender = lender
		must(t, errors.Join(s.Remove([]workflow.Run{pilots}, true), sweep(t, s), s.Close()))
		if stays := bytes.Contains(read(t, filepath.Join(dir, "mirror")), []byte(secretOf("pilots"))); stays != want {
			t.Errorf("the environment of a %s run stays: %v", lender, stays)
		}
	}
}

// TestCompactionRests removes run after run, on a false clock by which each compaction takes a second.
// No removal may fall on the instant at which one begins or ends, as the guard could not tell them apart.
func TestCompactionRests(t *testing.T) {
	for _, c := range []struct {
		outcome error
		every   time.Duration
		want    string
	}{
		{nil, 2310 * time.Millisecond, "[0s 11s 22s 33s 44s]"},
		{errors.New("over quota"), 50 * time.Second, "[0s 1m1s 3m2s 7m3s 15m4s]"},
	} {
		synctest.Test(t, func(t *testing.T) {
			dir, start := t.TempDir(), time.Now()
			db, mirror := filepath.Join(dir, "state.db"), filepath.Join(dir, "mirror")
			must(t, open(t, db, own(mirror)).Close())
			var compacting atomic.Bool
			began := make(chan time.Duration, 100)
			s := open(t, db, store.Mirror{Path: mirror, Guard: func() error {
				_, noDraft := os.Stat(db + ".new")
				if _, noSecond := os.Stat(mirror + ".new"); noDraft != nil || noSecond == nil || compacting.Swap(true) {
					return nil // it is not the start of a compaction
				}
				defer compacting.Store(false)
				began <- time.Since(start)
				time.Sleep(time.Second)
				return c.outcome
			}})
			synctest.Wait()
			for i := range 20 {
				must(t, errors.Join(s.Remove([]workflow.Run{{ID: workflow.RunID(fmt.Sprint(i))}}, true), sweep(t, s)))
				time.Sleep(c.every)
			}
			var got []time.Duration
			for len(began) > 0 {
				got = append(got, <-began)
			}
			if fmt.Sprint(got) != c.want {
				t.Errorf("compactions began at %v, want %s", got, c.want)
			}
		})
	}
}
