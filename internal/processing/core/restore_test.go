package core_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/internal/processing/core"
	"sluice/internal/workflow"
)

// TestRestoreRepeatsNoKnownStart lets random runs go on after a backup, with reruns and skips, leaving traces of some starts.
func TestRestoreRepeatsNoKnownStart(t *testing.T) {
	for seed := range uint64(600) {
		random := rand.New(rand.NewPCG(seed, 0))
		spec := newSpec(randomGraph(random), workflow.Local, 3)
		w, first := spec.Workflow, newDriver()
		first.Attached(local, 0, nil)
		first.submit("run", spec)
		advance(first, random, random.IntN(4+int(seed%3)*12), func(workflow.Report) {})
		if seed%5 == 0 {
			first.steer("run", core.Cancel{}, nil)
			advance(first, random, random.IntN(6), func(workflow.Report) {})
		}
		first.save()

		// An attempt that is open in the backup is as good as a trace.
		d, known := newDriver(), map[workflow.JobIndex]bool{}
		var know func(workflow.Node)
		know = func(n workflow.Node) {
			if n.IsJoin() {
				for _, member := range w.Joins[n.Join()].Members {
					know(workflow.JobNode(member))
				}
				return
			}
			known[n.Job()] = true
			for _, parent := range w.Jobs[n.Job()].After {
				know(parent)
			}
		}
		saved := *first.disk[0]
		saved.Jobs, saved.Marks = slices.Clone(saved.Jobs), slices.Clone(saved.Marks)
		for j := range saved.Jobs {
			saved.Jobs[j].Attempts = slices.Clone(saved.Jobs[j].Attempts)
		}
		for j := range saved.Jobs {
			if saved.Jobs[j].State.Active() {
				know(workflow.JobNode(workflow.JobIndex(j)))
			}
		}
		evidence := core.Evidence{BackupAt: first.now, Now: first.now.Add(time.Hour), WorkerUnheard: seed%2 == 0}
		advanceWithOrders(first, random, func(start workflow.Report) {
			if random.IntN(2) == 0 {
				evidence.Starts = append(evidence.Starts, workflow.Report{Key: start.Key})
				know(workflow.JobNode(start.Key.Job))
			}
		})

		changes := core.NewRun(saved.record, spec, workflow.Progress{Jobs: slices.Clone(saved.Jobs), Marks: saved.Marks}).Restore(evidence)
		if saved.record = changes.Run; changes.Marks != nil {
			saved.Marks = changes.Marks
		}
		saved.Jobs = append(saved.Jobs, make([]workflow.JobStatus, len(w.Jobs)-len(saved.Jobs))...)
		for _, change := range changes.Jobs {
			if saved.Jobs[change.Job] = change.Status; change.Status.State == workflow.Succeeded {
				t.Fatalf("seed %d: job %d is taken to have succeeded", seed, change.Job)
			}
		}
		for _, start := range evidence.Starts {
			if len(saved.Jobs[start.Key.Job].Attempts) < int(start.Key.Number) {
				t.Fatalf("seed %d: the number of %s would be used again", seed, start.Key)
			}
		}
		if saved.record.Settled {
			continue
		}
		d.disk, d.now = []*savedRun{&saved}, evidence.Now
		d.crash()
		d.Attached(local, 0, nil)
		advance(d, random, 3, func(start workflow.Report) { t.Fatalf("seed %d: %s started before a resume", seed, start.Key) })
		d.save()
		d.steer("run", core.Resume{}, nil)
		d.save()
		advance(d, random, 200, func(start workflow.Report) {
			if known[start.Key.Job] {
				t.Fatalf("seed %d: %s repeats a job", seed, start.Key)
			}
		})
		if run := d.byID["run"]; !run.Record().State.Ended() || run.Record().InDoubt {
			t.Fatalf("seed %d: the run is not over: %+v", seed, run.Reasons())
		}
	}
}

func TestRestoredBatchJobUsesNoTimeUnseen(t *testing.T) {
	w, d := newWorkflow(), newDriver()
	w.Templates, w.Jobs = []workflow.Template{{Resources: workflow.Resources{Nodes: 1, Cores: 1}}}, []workflow.Job{{ID: "only"}}
	spec := newSpec(w, workflow.Slurm, 0)
	d.submit("run", spec)
	d.save()
	saved := d.disk[0]
	claim := workflow.Report{Key: workflow.AttemptKey{Run: "run", Number: 1}, Handle: &workflow.Handle{Token: "t", BatchID: "1"}, StartedAt: d.now}
	changes := core.NewRun(saved.record, spec, workflow.Progress{}).Restore(core.Evidence{BackupAt: d.now, Now: d.now.Add(time.Hour), Starts: []workflow.Report{claim}})
	saved.record, saved.Marks, saved.Jobs = changes.Run, changes.Marks, []workflow.JobStatus{changes.Jobs[0].Status}
	d.now = d.now.Add(time.Hour)
	d.crash()
	expect := func(state workflow.JobState) {
		t.Helper()
		run := d.byID["run"]
		if reason := run.Reason(0); reason.State != state || !strings.Contains(reason.Text, "skip it") || run.Summary().Used != 0 {
			t.Fatalf("it has used %v, and is %+v", run.Summary().Used, reason)
		}
	}
	expect(workflow.Running)
	d.pass(time.Hour)
	d.Listed(core.Listing{Poll: d.Decide().Poll[0]})
	d.Unrecorded(d.Decide().Probe[0])
	expect(workflow.Failed)
}

func randomGraph(random *rand.Rand) *workflow.Workflow {
	w := newWorkflow()
	w.Templates = []workflow.Template{{Resources: workflow.Resources{Nodes: 1, Cores: 1}, Retry: workflow.Retry{Times: 2}}}
	for j := range 12 {
		job := workflow.Job{ID: fmt.Sprint(j)}
		switch {
		case j < 2:
		case random.IntN(4) == 0:
			job.After = []workflow.Node{workflow.JoinNode(workflow.JoinIndex(len(w.Joins)))}
			w.Joins = append(w.Joins, workflow.Join{Members: []workflow.JobIndex{workflow.JobIndex(random.IntN(j - 1)), workflow.JobIndex(j - 1)}})
		case random.IntN(3) > 0:
			job.After = []workflow.Node{workflow.JobNode(workflow.JobIndex(random.IntN(j)))}
		}
		w.Jobs = append(w.Jobs, job)
	}
	return w
}

func advanceWithOrders(d *driver, random *rand.Rand, started func(workflow.Report)) {
	for _, order := range []core.Order{core.Resume{}, core.Skip{}, core.Rerun{}, core.Rerun{}} {
		if random.IntN(2) == 0 {
			one := workflow.JobIndex(random.IntN(len(d.byID["run"].Spec().Workflow.Jobs)))
			d.steer("run", order, []core.Choice{nil, {one}}[random.IntN(2)])
			d.save()
		}
		advance(d, random, random.IntN(6), started)
	}
}

// advance has the local worker start what it is given, and end some of what it has, mostly well.
func advance(d *driver, random *rand.Rand, steps int, started func(workflow.Report)) {
	for range steps {
		run := d.byID["run"]
		for j := range workflow.JobIndex(len(run.Spec().Workflow.Jobs)) {
			if job := run.Job(j); job.State == workflow.Running && random.IntN(2) == 0 {
				key := workflow.AttemptKey{Run: "run", Job: j, Number: int32(len(job.Attempts))}
				end := workflow.Report{Key: key, StartedAt: d.now.Add(-time.Second), EndedAt: d.now, Outcome: workflow.Exited(random.IntN(5) / 4)}
				d.Heard(local, workflow.News{Reports: []workflow.Report{end}})
			}
		}
		for _, start := range d.Decide().Start {
			report := workflow.Report{Key: start.Task.Key, StartedAt: d.now}
			d.Heard(local, workflow.News{Reports: []workflow.Report{report}})
			started(report)
		}
		d.pass(time.Second)
	}
}
