package core_test

import (
	"errors"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"sluice/internal/processing/core"
	"sluice/internal/processing/revise"
	"sluice/internal/workflow"
)

// A past is what has been ordered for a run, which changes what may be expected of it.
type past struct {
	cancelled, skipped, rerun, limited, unsure bool
	// spent marks the attempts from before their job's last rerun.
	spent map[workflow.AttemptKey]bool
}

// steerAtRandom gives an order, twice, and saves it as the engine does.
func (w *world) steerAtRandom() {
	t := w.t
	id := rapid.SampledFrom(w.order).Draw(t, "run")
	run, past := w.byID[id], w.past(id)
	chosen := core.Choice(mapped(rapid.SliceOfN(rapid.IntRange(0, len(run.Spec().Workflow.Jobs)-1), 0, 2).Draw(t, "jobs"), func(j int) workflow.JobIndex { return workflow.JobIndex(j) }))
	slices.Sort(chosen)
	chosen = slices.Compact(chosen)
	var order core.Order
	switch rapid.SampledFrom([]string{"pause", "resume", "freeze", "resume", "priority", "rerun", "skip", "cancel", "limit", "move", "resize"}).Draw(t, "order") {
	case "pause":
		order = core.Pause{}
	case "freeze":
		order = core.Pause{Now: true}
	case "resume":
		order = core.Resume{}
	case "priority":
		order = core.Prioritise{To: rapid.Int32Range(-1, 3).Draw(t, "priority")}
	case "rerun":
		order, past.rerun = core.Rerun{}, true
	case "resize":
		revision := w.revision(id, revise.Retemplate(run.Spec().Workflow, chosen, func(t *workflow.Template) { t.Resources.Cores = 3 - t.Resources.Cores }))
		order, past.rerun = core.Rerun{Revision: revision}, true
	case "skip":
		order, past.skipped = core.Skip{}, true
	case "cancel":
		order, past.cancelled = core.Cancel{}, true
	case "limit":
		order, past.limited = core.Limit{MaxJobs: new(rapid.IntRange(0, 3).Draw(t, "limit"))}, true
	case "move":
		order = core.Move{Revision: w.revision(id, revise.Retemplate(run.Spec().Workflow, run.Unfinished(chosen), func(t *workflow.Template) { t.Queue = "only" }))}
	}
	w.give(id, order, chosen)
}

func (w *world) past(id workflow.RunID) *past {
	if w.pasts[id] == nil {
		w.pasts[id] = &past{spent: map[workflow.AttemptKey]bool{}}
	}
	return w.pasts[id]
}

func (w *world) give(id workflow.RunID, order core.Order, chosen core.Choice) {
	w.commit()
	revision := w.byID[id].Record().Revision
	if w.steer(id, order, chosen); w.byID[id].Record().Revision == revision {
		if again := w.steer(id, order, chosen); again.Changed {
			w.t.Fatalf("%#v changed %v the second time", order, again.First)
		}
	}
	if _, rerun := order.(core.Rerun); rerun {
		w.spend(id)
	}
	w.decide()
	w.commit()
	w.decide()
}

// spend writes off the attempts of the jobs that are to run again.
func (w *world) spend(id workflow.RunID) {
	run := w.byID[id]
	for key := range w.ledger {
		// Whether one that a crash made the core forget will count depends on what is rerun.
		w.past(id).unsure = w.past(id).unsure || key.Run == id && int(key.Number) > len(run.Job(key.Job).Attempts)
	}
	for j := range workflow.JobIndex(len(run.Spec().Workflow.Jobs)) {
		if job := run.Job(j); job.State != workflow.Succeeded {
			for _, a := range job.Attempts {
				if key := (workflow.AttemptKey{Run: id, Job: j, Number: a.Number}); a.Outcome.Cause != workflow.NotEnded || strings.HasPrefix(job.Reason, "is being stopped, ") || job.State == workflow.Skipped {
					w.past(id).spent[key] = true
				}
			}
		}
	}
}

// answerAdjusts changes batch jobs as PBS does, which cannot hold one element.
func (w *world) answerAdjusts(works, arrives bool) {
	for _, adjust := range w.adjusts {
		var recalled []workflow.Handle
		for _, job := range w.queue {
			handle := job.entry.Handle
			element := slices.Contains(adjust.Jobs, handle)
			if !works && !arrives || job.entry.Verdict.Cause != workflow.NotEnded || !element && !slices.Contains(adjust.Jobs, handle.Whole()) {
				continue
			}
			switch change := adjust.Change; {
			case change == workflow.Freeze, change == workflow.Thaw:
				job.frozen = change == workflow.Freeze
			case job.entry.Started, change == workflow.Recall && !job.entry.Held:
			case change.MayDelete(handle, map[bool]workflow.Handle{true: handle}[element]):
				recalled, job.entry.Verdict = append(recalled, handle), workflow.Outcome{Cause: workflow.Cancellation}
			case change == workflow.Hold, change == workflow.Release:
				job.entry.Held = change == workflow.Hold
			}
		}
		if works {
			w.Adjusted(slurmSite, recalled, nil)
		} else {
			w.Adjusted(slurmSite, nil, errors.New("no answer"))
		}
	}
	w.adjusts = nil
}

func (w *world) frozen(key workflow.AttemptKey) bool {
	return w.frozenByWorker[key] || slices.ContainsFunc(w.queue, func(job *batchJob) bool { return job.key == key && job.claimed && job.frozen })
}

// checkPauses holds once the faults have stopped for a while: the sites have each job
// as it is shown.
func (w *world) checkPauses() {
	for _, key := range w.running() {
		if run := w.byID[key.Run]; !run.Record().Pilots && w.frozen(key) != (run.State(key.Job) == workflow.Paused) {
			w.t.Fatalf("%v is %s, and frozen: %t", key, run.State(key.Job), w.frozen(key))
		}
	}
	for _, job := range w.queue {
		if run := w.byID[job.key.Run]; !job.entry.Started && job.entry.Verdict.Cause == workflow.NotEnded && run.State(job.key.Job) == workflow.Paused && !job.entry.Held {
			if attempts := run.Job(job.key.Job).Attempts; len(attempts) > 0 && attempts[len(attempts)-1].Handle != nil && *attempts[len(attempts)-1].Handle == job.entry.Handle {
				w.t.Fatalf("%v is paused, and not held", job.key)
			}
		}
	}
}
