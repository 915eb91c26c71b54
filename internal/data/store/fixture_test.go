package store_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"sluice/internal/data/store"
	"sluice/internal/workflow"
)

// Never rewrite a released fixture: add a folder for the new format.
const presentFixture = "testdata/format-3"

var rewrite = flag.Bool("rewrite", false, "write content.json and every-field.mirror for the present format")

func eachFixture(t *testing.T, test func(t *testing.T, fixture string)) {
	fixtures, _ := filepath.Glob("testdata/format-*")
	if !slices.Contains(fixtures, presentFixture) {
		t.Fatal(presentFixture, " is missing")
	}
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) { test(t, fixture) })
	}
}

func unzip(t *testing.T, from string) string {
	zipped, err := gzip.NewReader(bytes.NewReader(read(t, from)))
	must(t, err)
	plain, err := io.ReadAll(zipped)
	must(t, err)
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, plain, 0o600))
	return path
}

type content struct {
	Runs   []store.Saved
	Events []workflow.Event
}

func contentOf(t failer, s *store.Store) (c content) {
	t.Helper()
	runs, err := s.Runs()
	must(t, err)
	for _, run := range runs {
		saved, err := s.Load(run.ID)
		must(t, err)
		c.Runs = append(c.Runs, saved)
	}
	c.Events, err = s.Events("", 0, -1)
	must(t, err)
	return c
}

// TestFixtures opens what each format's first release wrote.
func TestFixtures(t *testing.T) {
	eachFixture(t, func(t *testing.T, fixture string) {
		s := open(t, unzip(t, fixture+"/state.db.gz"), store.Mirror{})
		got := contentOf(t, s)
		if *rewrite && fixture == presentFixture {
			text, err := json.Marshal(got)
			must(t, err)
			must(t, os.WriteFile(fixture+"/content.json", text, 0o644))
		}
		var want content
		decoder := json.NewDecoder(bytes.NewReader(read(t, fixture+"/content.json")))
		decoder.DisallowUnknownFields()
		must(t, decoder.Decode(&want))
		if !reflect.DeepEqual(got, want) {
			t.Errorf("the database holds\n%+v\nwant\n%+v", got, want)
		}
		if restored := restore(t, unzip(t, fixture+"/backup.gz")); !reflect.DeepEqual(restored.Runs, want.Runs) {
			t.Errorf("the backup holds\n%+v\nwant\n%+v", restored.Runs, want.Runs)
		}
	})
}

// TestEveryField pins the fields that no local run sets, and the mirror's layout.
func TestEveryField(t *testing.T) {
	run, spec, status := fullRun("run", 2)
	marks := []workflow.Mark{{}, {Priority: 65, Reranked: true, Restraint: workflow.Held, Cancelled: true}}
	event := workflow.Event{Number: 1, At: 66, Run: "run", Kind: workflow.Stall, Who: "w", Patterns: []string{"*"}, Detail: "d", Jobs: 67, Changed: true, RequestID: "r"}
	eachFixture(t, func(t *testing.T, fixture string) {
		dir, original := t.TempDir(), fixture+"/every-field.mirror"
		if *rewrite && fixture == presentFixture {
			_ = os.Remove(original)
			s := open(t, filepath.Join(dir, "first.db"), own(original))
			must(t, s.Create(run, spec))
			must(t, s.Save([]workflow.Changes{{Run: run, Jobs: []workflow.JobChange{{Job: 1, Status: status}}, Marks: marks, Events: []workflow.Event{event}}}))
		}
		copyFile(t, original, filepath.Join(dir, "mirror"))
		s := open(t, filepath.Join(dir, "state.db"), own(filepath.Join(dir, "mirror")))
		expect(t, s, []store.Saved{{Run: run, Spec: spec, Progress: workflow.Progress{Jobs: []workflow.JobStatus{{}, status}, Marks: marks}}})
		ofRun, _ := s.Events("run", 0, 10)
		undelivered, _ := s.Undelivered()
		requested, err := s.Requested("run", "r")
		must(t, err)
		if got := slices.Concat(ofRun, undelivered, []workflow.Event{*requested}); !reflect.DeepEqual(got, []workflow.Event{event, event, event}) {
			t.Errorf("the event came back as %v", got)
		}
	})
}
