package core_test

import (
	"errors"
	"slices"
	"time"

	"sluice/internal/processing/core"
	"sluice/internal/workflow"
)

// A fakeWorker behaves as the real one does, a step at a time.
type fakeWorker struct {
	*world
	id    workflow.WorkerID
	until workflow.Instant

	attached, leaving, dead bool
	line                    []core.Start
	journal                 []workflow.Report
	unheard                 []workflow.Report // on their way to the engine
	heard                   []workflow.AttemptKey
}

func (w *world) worker(id workflow.WorkerID) *fakeWorker {
	return w.workers[slices.IndexFunc(w.workers, func(f *fakeWorker) bool { return f.id == id })]
}

func (w *world) onWorkers(step func(*fakeWorker)) {
	for _, worker := range w.workers {
		if !worker.dead {
			step(worker)
		}
	}
}

func (w *world) attach()     { w.onWorkers((*fakeWorker).attach) }
func (w *world) readOrders() { w.onWorkers((*fakeWorker).advance) }
func (w *world) hearWorker() { w.onWorkers((*fakeWorker).speak) }
func (w *world) giveBack()   { w.onWorkers((*fakeWorker).giveBack) }

// command carries out actions, and reports whether the core has had an answer.
func (w *world) command(actions core.Actions) (answered bool) {
	for _, start := range actions.Start {
		if worker := w.worker(start.Worker); start.Worker == local {
			worker.receive(start)
		} else if w.ordered = append(w.ordered, start); w.now > worker.until {
			w.t.Fatalf("%v went to a pilot whose time is up", start.Task.Key)
		}
	}
	for _, kill := range actions.Kill {
		if worker := w.worker(kill.Worker); worker.attached && !worker.dead {
			worker.advance()
			worker.end(kill.Key, workflow.Outcome{Cause: workflow.Cancellation})
			if slices.ContainsFunc(worker.line, func(s core.Start) bool { return s.Task.Key == kill.Key }) {
				worker.giveBack()
				answered = true
			}
		}
	}
	for _, freeze := range actions.Freeze {
		if worker := w.worker(freeze.Worker); worker.attached && slices.Contains(w.running(), freeze.Key) {
			w.frozenByWorker[freeze.Key] = freeze.Frozen
		}
	}
	for _, id := range actions.GiveBack {
		if worker := w.worker(id); !worker.dead {
			worker.giveBack()
			answered = true
		}
	}
	for _, id := range actions.Dismiss {
		worker := w.worker(id)
		worker.leaving = worker.leaving || worker.attached
	}
	return answered
}

func (f *fakeWorker) receive(start core.Start) {
	if f.attached {
		f.line = append(f.line, start)
	}
}

func (f *fakeWorker) attach() {
	if !f.attached {
		f.attached, f.unheard = f.Attached(f.id, f.until.Sub(f.now), f.journal), nil
		if f.leaving = f.leaving || !f.attached; f.attached {
			f.noteHeard(f.journal)
		}
	}
}

// disconnect loses whatever was on its way.
func (f *fakeWorker) disconnect() {
	f.attached, f.line, f.unheard, f.heard = false, nil, nil, nil
	f.ordered = slices.DeleteFunc(f.ordered, func(s core.Start) bool { return s.Worker == f.id })
}

func (f *fakeWorker) cutOff() {
	if f.attached {
		f.disconnect()
		f.Detached(f.id, "")
	}
}

func (f *fakeWorker) noteHeard(reports []workflow.Report) {
	for _, report := range reports {
		if report.Outcome.Cause != workflow.NotEnded {
			f.heard = append(f.heard, report.Key)
		}
	}
}

func (f *fakeWorker) forgetConfirmed() {
	f.journal = slices.DeleteFunc(f.journal, func(r workflow.Report) bool { return slices.Contains(f.heard, r.Key) })
	f.heard = nil
}

func (f *fakeWorker) advance() {
	if f.leaving {
		f.world.end(workflow.AttemptKey{Run: f.id.Pilots, Job: f.id.Element, Number: 1}, outcomes["ok"])
		return
	}
	used := 0
	for _, report := range f.journal {
		if report.Outcome.Cause == workflow.NotEnded {
			used += f.byID[report.Key.Run].Spec().Workflow.TemplateOf(report.Key.Job).Resources.Cores
		}
	}
	for ; len(f.line) > 0 && used+f.line[0].Task.Resources.Cores <= f.line[0].Capacity.Cores; f.line = f.line[1:] {
		task := f.line[0].Task
		used += task.Resources.Cores
		f.begin(task.Key)
		report := workflow.Report{Key: task.Key, StartedAt: f.now}
		f.journal, f.unheard = append(f.journal, report), append(f.unheard, report)
	}
}

func (f *fakeWorker) speak() {
	if f.attached {
		f.Heard(f.id, workflow.News{Reports: f.unheard})
		f.noteHeard(f.unheard)
		f.unheard = nil
	}
}

func (f *fakeWorker) giveBack() {
	if f.speak(); f.attached {
		f.Heard(f.id, workflow.News{Returned: mapped(f.line, func(s core.Start) workflow.AttemptKey { return s.Task.Key })})
		f.line = nil
	}
}

func (f *fakeWorker) end(key workflow.AttemptKey, outcome workflow.Outcome) {
	i := slices.IndexFunc(f.journal, func(r workflow.Report) bool { return r.Key == key })
	if i >= 0 && f.ledger[key] == workflow.NotEnded {
		f.ledger[key], f.journal[i].Outcome, f.journal[i].EndedAt = outcome.Cause, outcome, f.now
		f.unheard = append(f.unheard, f.journal[i])
	}
}

func (w *world) startPilot(key workflow.AttemptKey) {
	if spec := w.byID[key.Run].Spec(); spec.Pool != nil {
		shape := spec.Workflow.Templates[0].Resources
		for node := range int32(shape.Nodes) {
			w.workers = append(w.workers, &fakeWorker{world: w, id: workflow.WorkerID{Pilots: key.Run, Element: key.Job, Node: node}, until: w.now.Add(shape.Walltime)})
		}
	}
}

// endPilot kills an allocation's processes, which leave their journals as they are.
func (w *world) endPilot(key workflow.AttemptKey) {
	w.onWorkers(func(f *fakeWorker) {
		if f.id.Pilots == key.Run && f.id.Element == key.Job {
			for _, report := range f.journal {
				if report.Outcome.Cause == workflow.NotEnded {
					w.ledger[report.Key] = workflow.NodeFailure
				}
			}
			f.cutOff()
			f.dead = true
		}
	})
}

func (w *world) answerPilots(works bool) {
	for _, order := range w.recruits {
		if works {
			w.submitAs(order.Run, order.Spec)
		} else {
			w.NotRecruited(order, "no space", true)
		}
	}
	for _, read := range w.reads {
		if journal := slices.Clone(w.worker(read.Worker).journal); works {
			w.JournalRead(read.Worker, core.Journal{Reports: journal})
		} else {
			w.JournalRead(read.Worker, core.Journal{Err: errors.New("stale handle")})
		}
	}
	w.recruits, w.reads = nil, nil
}

const jobWalltime = time.Minute
