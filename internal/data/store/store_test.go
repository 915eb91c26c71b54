package store_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sluice/internal/data/store"
	"sluice/internal/workflow"
)

// fullRun sets every stored field, so that the fixture pins them all.
func fullRun(id workflow.RunID, jobs int) (workflow.Run, *workflow.Spec, workflow.JobStatus) {
	scale := 0.5
	options := []workflow.Option{{System: workflow.Slurm, Name: "qos", Value: "high"}}
	w := &workflow.Workflow{
		Name: "name", Priority: -1, MaxJobs: 2, Commands: []string{"", "true"},
		Templates: []workflow.Template{{}, {
			Source:    workflow.Position{File: "w.xml", Line: 3},
			Resources: workflow.Resources{Nodes: 4, Cores: 5, GPUs: 6, Memory: 7, Walltime: 8},
			Retry:     workflow.Retry{Times: 9, Delay: 10, MaxMemory: 11, MaxWalltime: 12, NotRestartable: true},
			Priority:  13, Queue: "q", Account: "a", Options: options, Dir: "d", Shell: []string{"sh"}, Modules: []string{"m"}, Image: "i",
			Written: &workflow.Request{Resources: workflow.Resources{Cores: 68}, Queue: "q", Account: "a"},
		}},
		Scopes: []workflow.Scope{{}, {Parent: 14, Vars: []workflow.Var{{Name: "n", Value: "v"}}}},
		Groups: []workflow.Group{{}, {Name: "g", Parent: 15, MaxJobs: 16}},
		Joins:  []workflow.Join{{Name: "*", Members: []workflow.JobIndex{17}}},
	}
	for j := range jobs {
		w.Jobs = append(w.Jobs, workflow.Job{
			ID: fmt.Sprint("job-", j), After: []workflow.Node{workflow.JoinNode(0)}, Estimate: 18, Estimated: true, Command: 19, Template: 20, Scope: 21, Group: 22, Dropped: true,
		})
	}
	queue := workflow.Queue{Name: "q", Default: true, MaxWalltime: 23, Closed: "c", Nodes: []workflow.NodeKind{{Count: 24, Cores: 25, GPUs: 26, Memory: 27}}}
	spec := &workflow.Spec{
		Workflow: w, Replay: &scale, Context: workflow.Context{Env: []string{"NOT_TEXT=\xff"}, Umask: 0o22, StackLimit: 43},
		Pack: workflow.PackAlways, History: map[workflow.CommandIndex]workflow.Runtime{1: {Count: 51, Total: 52, Longest: 53}},
		Pool: &workflow.PoolKey{Site: workflow.SiteKey{Name: "p"}, Queue: "q", Account: "a", Options: "o", Memory: true, GPUs: true},
		Site: workflow.Site{
			Pilots: workflow.PilotSettings{Short: 54, MaxNodes: 55, Cores: 56, Nodes: 57},
			Key:    workflow.SiteKey{Name: "s", Cluster: "c"}, Kind: workflow.Slurm, MaxJobs: 28, Queue: "sq", Account: "sa", Options: options,
			PollInterval: time.Minute, Offer: workflow.Offer{Queues: []workflow.Queue{queue}, MaxArray: 29, Accounting: true, Forgetful: true},
		},
	}
	run := workflow.Run{
		ID: id, Name: "name", Source: workflow.Source{File: "f", Params: map[string]string{"p": "v"}, ReadAt: 58}, Dir: "/d", Site: "s", Priority: 30, RequestID: "r", SubmittedAt: 31, EndedAt: 32,
		State: workflow.RunFailed, Counts: workflow.Counts{1, 2, 3, 4, 5, 6, 7, 8, 9}, Cancelled: true, Settled: true, Folder: "/d/f",
		Unpacked: "u", Used: 49, Idle: 50, Pilots: true, Revision: 59, MaxJobs: 60, Paused: true, Held: true, Reranked: true, Stall: "s", Failing: true,
		RestoredAt: 69, InDoubt: true,
		Overrides: workflow.Overrides{Priority: new(int32(0)), MaxJobs: new(0), Groups: map[string]int{"g": 61}, SiteMaxJobs: new(62), Cores: 63},
	}
	return run, spec, workflow.JobStatus{State: workflow.Running, StopAs: workflow.Skipped, Blame: 33, MayBeQueued: true, Waived: true, Again: true, Before: 64, Attempts: []workflow.Attempt{{
		Resources: workflow.Resources{Memory: 34, Walltime: 35}, Queue: "q", Handle: &workflow.Handle{Token: "t", BatchID: "36", Array: true, Element: 37, Cluster: "c"}, Host: "h",
		QueuedAt: 38, StartedAt: 39, EndedAt: 40, Outcome: workflow.Outcome{Cause: workflow.ExitCode, Code: 41, Detail: "x"},
		Provisional: true, KilledWith: 42, Outlasted: true, Frozen: true, Reordered: true, Recalled: true, InDoubt: true, Usage: workflow.Usage{PeakMemory: 44, CPU: 45},
		Seat: &workflow.Seat{Worker: workflow.WorkerID{Pilots: "p", Element: 46, Node: 47}, BatchID: "48"},
	}}}
}

type failer interface {
	Helper()
	Fatal(...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t failer, s *store.Store, want []store.Saved) {
	t.Helper()
	got := contentOf(t, s).Runs
	if len(got)+len(want) > 0 && !reflect.DeepEqual(got, want) {
		t.Fatal("the store holds", len(got), "runs, which differ from the", len(want), "that were saved")
	}
}

func read(t failer, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func copyFile(t failer, from, to string) { must(t, os.WriteFile(to, read(t, from), 0o600)) }

// open returns a store that closes with the test, if not before.
func open(t *testing.T, path string, mirror store.Mirror) *store.Store {
	t.Helper()
	s, err := store.Open(path, mirror)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

// TestEitherCopyIsEnough loses, outdates or tears one copy between writes.
func TestEitherCopyIsEnough(t *testing.T) {
	must(t, flag.Set("rapid.seed", "1"))
	must(t, flag.Set("rapid.checks", "8"))
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "")
		must(t, err)
		db, mirror := filepath.Join(dir, "state.db"), filepath.Join(dir, "mirror")
		s, err := store.Open(db, own(mirror))
		must(t, err)
		defer func() { s.Close() }()
		copyFile(t, db, db+".old")
		var want []store.Saved
		var made workflow.Instant
		reopenAfter := func(harm func()) func(*rapid.T) {
			return func(*rapid.T) {
				must(t, s.Close())
				harm()
				s, err = store.Open(db, own(mirror))
				must(t, err)
				expect(t, s, want)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"create": func(t *rapid.T) {
				run, spec, _ := fullRun(workflow.RunID(fmt.Sprint("run", made)), 5)
				made++
				run.SubmittedAt += made
				spec.Workflow.Commands[0] = strings.Repeat("x", rapid.SampledFrom([]int{0, 0, 0, 3 << 19}).Draw(t, "size"))
				must(t, s.Create(run, spec))
				want = append(want, store.Saved{Run: run, Spec: spec, Progress: workflow.Progress{Jobs: make([]workflow.JobStatus, 5)}})
			},
			"save": func(t *rapid.T) {
				if len(want) == 0 {
					t.Skip()
				}
				r, j := &want[rapid.IntRange(0, len(want)-1).Draw(t, "run")], rapid.IntRange(0, 4).Draw(t, "job")
				r.Run.EndedAt++
				r.Jobs[j].Blame++
				// A revision counts only once the run's record names it.
				spec := *r.Spec
				spec.Site.MaxJobs++
				must(t, s.Revise(r.Run.ID, r.Run.Revision+1, &spec))
				if rapid.Bool().Draw(t, "adopted") {
					r.Run.Revision, r.Spec = r.Run.Revision+1, &spec
				}
				must(t, s.Save([]workflow.Changes{{Run: r.Run, Jobs: []workflow.JobChange{{Job: workflow.JobIndex(j), Status: r.Jobs[j]}}}}))
			},
			"remove": func(t *rapid.T) {
				if len(want) == 0 {
					t.Skip()
				}
				must(t, s.Remove([]workflow.Run{want[0].Run}, true))
				if want = want[1:]; rapid.Bool().Draw(t, "swept") {
					must(t, s.Sweep(t.Context(), func(store.Remains) {}))
				}
			},
			"keep a copy":      reopenAfter(func() { copyFile(t, db, db+".old") }),
			"outdate database": reopenAfter(func() { copyFile(t, db+".old", db) }),
			"lose database":    reopenAfter(func() { must(t, os.Remove(db)) }),
			"lose mirror":      reopenAfter(func() { must(t, os.Remove(mirror)) }),
			"tear mirror": reopenAfter(func() {
				content, err := os.ReadFile(mirror)
				must(t, err)
				must(t, os.WriteFile(mirror, slices.Concat(content, rapid.SliceOfN(rapid.Byte(), 1, 20).Draw(t, "tail")), 0o600))
			}),
		})
	})
}

func own(path string) store.Mirror {
	return store.Mirror{Path: path, Guard: func() error { return nil }}
}

func TestGuardKeepsWritesFromTheMirror(t *testing.T) {
	dir := t.TempDir()
	mirror := store.Mirror{Path: filepath.Join(dir, "mirror"), Guard: func() error { return os.ErrPermission }}
	must(t, open(t, filepath.Join(dir, "state.db"), own(mirror.Path)).Close())
	s, err := store.Open(filepath.Join(dir, "state.db"), mirror)
	must(t, err)
	run, spec, _ := fullRun("run", 1)
	if s.Create(run, spec) == nil {
		t.Error("the write was allowed")
	}
	must(t, s.Close())
	s, err = store.Open(filepath.Join(dir, "other.db"), own(mirror.Path))
	must(t, err)
	defer s.Close()
	expect(t, s, nil)
}
