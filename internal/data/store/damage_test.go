package store_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.etcd.io/bbolt"

	"sluice/internal/data/store"
	"sluice/internal/workflow"
	"sluice/internal/workflow/frame"
)

var (
	damageSeed   = flag.Uint64("damage.seed", 1, "for TestAnyDamage")
	damageTrials = flag.Int("damage.trials", 300, "for each case of TestAnyDamage")
)

// addRun saves a run whose environment holds secretOf(id).
func addRun(t failer, s *store.Store, id workflow.RunID, jobs int) workflow.Run {
	run, spec, status := fullRun(id, jobs)
	run.RequestID, spec.Context.Env = "request-"+string(id), []string{secretOf(id)}
	must(t, s.Create(run, spec, &workflow.Event{Run: id, Kind: workflow.Submitted}))
	changes := workflow.Changes{Run: run, Marks: []workflow.Mark{{Cancelled: true}}, Events: []workflow.Event{{Run: id, Kind: workflow.Completion, RequestID: "r"}}}
	for j := range jobs {
		changes.Jobs = append(changes.Jobs, workflow.JobChange{Job: workflow.JobIndex(j), Status: status})
	}
	must(t, s.Save([]workflow.Changes{changes}))
	return run
}

func secretOf(id workflow.RunID) string { return "TOKEN=secret-of-" + string(id) + "." }

func filesIn(t failer, dir string) map[string][]byte {
	entries, err := os.ReadDir(dir)
	must(t, err)
	files := map[string][]byte{}
	for _, entry := range entries {
		files[entry.Name()] = read(t, filepath.Join(dir, entry.Name()))
	}
	return files
}

func putFiles(t *testing.T, dir string, files map[string][]byte) {
	must(t, errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)))
	for name, content := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
}

// harm mostly aims at the start of a page, where bbolt keeps its structure.
func harm(random *rand.Rand, sound []byte) ([]byte, string) {
	file, size := slices.Clone(sound), os.Getpagesize()
	used := len(bytes.TrimRight(file, "\x00"))
	at := random.IntN(used)
	page := file[at/size*size : min(len(file), (at/size+1)*size)]
	switch random.IntN(12) {
	case 0:
		return file[:at], fmt.Sprint("cut at ", at)
	case 1:
		return file[:at%2*at%64], "cut at its start"
	case 2:
		clear(page)
		return file, fmt.Sprint("zeroed round ", at)
	case 3:
		for i := range page {
			page[i] = byte(random.Uint32())
		}
		return file, fmt.Sprint("garbage round ", at)
	case 4:
		copy(page, sound[random.IntN(used)/size*size:])
		return file, fmt.Sprint("another page round ", at)
	case 5:
		at = random.IntN(2)*size + random.IntN(80)
	case 6, 7, 8, 9:
		at = at/size*size + random.IntN(min(len(page), 16<<random.IntN(4)))
	}
	file[at] ^= 1 << random.IntN(8)
	return file, fmt.Sprint("a bit flipped at ", at)
}

// TestAnyDamage expects the right content, in a store that goes on working, or a refusal that changes nothing.
func TestAnyDamage(t *testing.T) {
	source := t.TempDir()
	s := open(t, filepath.Join(source, "state.db"), own(filepath.Join(source, "mirror")))
	for i, jobs := range []int{3, 150, 1, 40} {
		addRun(t, s, workflow.RunID(fmt.Sprint("run", i)), jobs)
	}
	_, err := s.WriteBackup(t.Context(), filepath.Join(source, "backup"), 1)
	must(t, err)
	want := contentOf(t, s)
	must(t, s.Close())
	sound := filesIn(t, source)

	for _, c := range []struct{ name, victim, other, advice string }{
		{"database alone", "state.db", "", "sluice restore"},
		{"database beside a mirror", "state.db", "mirror", "move the damaged file aside"},
		{"mirror alone", "mirror", "", "sluice restore"},
		{"mirror beside a database", "mirror", "state.db", "move it aside"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			dir, random, refusals := t.TempDir(), rand.New(rand.NewPCG(*damageSeed, uint64(len(c.name)))), 0
			db, mirror := filepath.Join(dir, "state.db"), own(filepath.Join(dir, "mirror"))
			if c.victim != "mirror" && c.other == "" {
				mirror = store.Mirror{}
			}
			trials := *damageTrials
			if c.other != "" {
				trials /= 5
			}
			for range trials {
				harmed, how := harm(random, sound[c.victim])
				files := map[string][]byte{c.victim: harmed, c.other: sound[c.other]}
				delete(files, "")
				putFiles(t, dir, files)
				s, err := store.Open(db, mirror)
				if err != nil {
					refusals++
					_, foreign := errors.AsType[*store.FormatError](err) // its number was hit
					if text := err.Error(); !strings.Contains(text, filepath.Join(dir, c.victim)+" is") || !foreign && !strings.Contains(text, c.advice) {
						t.Fatalf("%s: the refusal is %q", how, text)
					} else if !maps.EqualFunc(filesIn(t, dir), files, bytes.Equal) {
						t.Fatalf("%s: the files were changed", how)
					} else if c.other == "" {
						continue
					}
					must(t, os.Remove(filepath.Join(dir, c.victim))) // as advised
					s = open(t, db, mirror)
				}
				if !reflect.DeepEqual(contentOf(t, s), want) {
					t.Fatalf("%s: it opened with other content", how)
				}
				addRun(t, s, "run10", 30)
				must(t, s.Close())
				must(t, open(t, db, mirror).Close())
			}
			if t.Logf("%d refusals in %d trials", refusals, trials); refusals == 0 {
				t.Error("no damage was refused")
			}
		})
	}
	t.Run("backup", func(t *testing.T) {
		dir, random := t.TempDir(), rand.New(rand.NewPCG(*damageSeed, 0))
		for range *damageTrials {
			harmed, how := harm(random, sound["backup"])
			putFiles(t, dir, map[string][]byte{"backup": harmed})
			if backup, err := store.OpenBackup(filepath.Join(dir, "backup"), filepath.Join(dir, "state.db")); err == nil {
				if backup.Close(); !bytes.Equal(harmed, sound["backup"]) {
					t.Fatalf("%s: it was taken for whole", how)
				}
			}
		}
	})
}

// TestSoundFilesAreNeverRefused churns trees through splits and merges.
func TestSoundFilesAreNeverRefused(t *testing.T) {
	path, random := filepath.Join(t.TempDir(), "state.db"), rand.New(rand.NewPCG(*damageSeed, 0))
	var runs []workflow.Run
	for range *damageTrials / 5 {
		s := open(t, path, store.Mirror{})
		for range random.IntN(3) {
			runs = append(runs, addRun(t, s, workflow.RunID(fmt.Sprint(random.Uint64())), 1<<random.IntN(12)))
		}
		for len(runs) > 0 && random.IntN(2) == 0 {
			i := random.IntN(len(runs))
			runs[i].Lender = runs[i].ID // so that nothing is compacted
			must(t, errors.Join(s.Remove(runs[i:i+1], true), sweep(t, s)))
			runs = slices.Delete(runs, i, i+1)
		}
		must(t, s.Close())
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	for _, victim := range []string{"state.db", "mirror"} {
		dir := t.TempDir()
		path, mirror := filepath.Join(dir, "state.db"), own(filepath.Join(dir, "mirror"))
		must(t, open(t, path, mirror).Close())
		if victim == "mirror" {
			must(t, os.WriteFile(mirror.Path, frame.Append(nil, []byte("\xa1\x01\x4299")), 0o600)) // {1: "99"}
		} else {
			db, err := bbolt.Open(path, 0o600, nil)
			must(t, err)
			must(t, db.Update(func(tx *bbolt.Tx) error {
				return errors.Join(tx.DeleteBucket([]byte("jobs")), tx.Bucket([]byte("meta")).Put([]byte("format"), []byte("99")))
			}))
			must(t, db.Close())
		}
		before := filesIn(t, dir)
		_, err := store.Open(path, mirror)
		if err == nil || !strings.Contains(err.Error(), victim+" is from a newer Sluice") || !maps.EqualFunc(filesIn(t, dir), before, bytes.Equal) {
			t.Errorf("a newer %s gave %v, or was changed", victim, err)
		}
	}
}

func TestDamageInUseReachesNoBackup(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.db")
	s := open(t, path, store.Mirror{})
	addRun(t, s, "run", 1)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	_, err = file.Write(bytes.ReplaceAll(read(t, path), []byte("secret"), []byte("SECRET")))
	must(t, errors.Join(err, file.Close()))
	if _, err := s.WriteBackup(t.Context(), path+".backup", 1); err == nil || !strings.Contains(err.Error(), "is damaged") {
		t.Errorf("got %v", err)
	}
}

// TestReadErrorIsNoDamage uses files that open, and then cannot be read.
func TestReadErrorIsNoDamage(t *testing.T) {
	dir := t.TempDir()
	folder, pipe := filepath.Join(dir, "folder"), filepath.Join(dir, "pipe")
	must(t, errors.Join(os.MkdirAll(filepath.Join(folder, "inner"), 0o700), syscall.Mkfifo(pipe, 0o600)))
	_, ofDatabase := store.Open(folder, store.Mirror{})
	_, ofMirror := store.Open(filepath.Join(dir, "state.db"), own(pipe))
	_, ofBackup := store.OpenBackup("/proc/self/mem", filepath.Join(dir, "state.db"))
	for cause, err := range map[error]error{syscall.EISDIR: ofDatabase, syscall.ESPIPE: ofMirror, syscall.EIO: ofBackup} {
		if !errors.Is(err, cause) || errors.As(err, new(*store.Damage)) {
			t.Errorf("%v was reported as: %v", cause, err)
		}
	}
}
