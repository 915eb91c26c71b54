package core_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"pgregory.net/rapid"

	"sluice/internal/processing/core"
	"sluice/internal/workflow"
)

const localCores = 3

// A world is workers and a batch system that misbehave at random, round a core
// that crashes at random. It keeps its own ledger of what really ran.
type world struct {
	looks     map[workflow.ProbeKey]bool // the probes that are running
	sightings int
	*driver
	t *rapid.T

	ledger map[workflow.AttemptKey]workflow.Cause // every attempt that started

	pasts          map[workflow.RunID]*past
	frozenByWorker map[workflow.AttemptKey]bool

	workers  []*fakeWorker // the local one first
	ordered  []core.Start  // for pilots, waiting for a save
	recruits []core.Recruit
	reads    []core.Read

	unsent                 []workflow.Submission // waiting for a save
	calls                  []workflow.Submission
	polls                  []core.Poll
	stops                  []core.Stop
	adjusts, unsentAdjusts []core.Adjust
	queue                  []*batchJob
	spool                  []workflow.Report
	spoolRead              int
	lastPoll               workflow.Instant
}

type batchJob struct {
	key               workflow.AttemptKey
	entry             workflow.Entry
	claimed, declined bool
	purged            bool
	frozen            bool
}

func (w *world) decide() {
	actions := w.Decide()
	w.followLooks(actions.Look)
	for _, start := range actions.Start {
		delete(w.past(start.Task.Key.Run).spent, start.Task.Key) // it was withdrawn, and its number is used again
	}
	for _, submission := range actions.Submit {
		for _, task := range submission.Tasks {
			delete(w.past(task.Key.Run).spent, task.Key)
		}
	}
	again := w.command(actions)
	w.recruits, w.reads = append(w.recruits, actions.Recruit...), append(w.reads, actions.Read...)
	for _, poll := range actions.Poll {
		if w.lastPoll != 0 && w.now.Sub(w.lastPoll) < pollInterval {
			w.t.Fatalf("two status queries %s apart", w.now.Sub(w.lastPoll))
		}
		w.lastPoll, w.polls = w.now, append(w.polls, poll)
	}
	w.unsent, w.stops = append(w.unsent, actions.Submit...), append(w.stops, actions.Stop...)
	for _, adjust := range actions.Adjust {
		if adjust.AfterSave {
			w.unsentAdjusts = append(w.unsentAdjusts, adjust)
		} else {
			w.adjusts = append(w.adjusts, adjust)
		}
	}
	if again {
		w.decide()
	}
}

// commit saves, and then does what had to wait for that.
func (w *world) commit() {
	w.save()
	w.calls, w.unsent = append(w.calls, w.unsent...), nil
	w.adjusts, w.unsentAdjusts = append(w.adjusts, w.unsentAdjusts...), nil
	for _, start := range w.ordered {
		w.worker(start.Worker).receive(start)
	}
	for _, worker := range w.workers {
		worker.forgetConfirmed()
	}
	w.spool, w.spoolRead, w.ordered = w.spool[w.spoolRead:], 0, nil
}

func (w *world) crashEngine() {
	clear(w.looks)
	if rapid.Bool().Draw(w.t, "orders arrive") {
		w.readOrders()
	}
	for _, call := range w.calls {
		if rapid.Bool().Draw(w.t, "call arrives") {
			w.enqueue(call)
		}
	}
	for _, worker := range w.workers {
		worker.disconnect()
	}
	w.answerAdjusts(false, rapid.Bool().Draw(w.t, "change arrives"))
	w.ordered, w.recruits, w.reads, w.unsentAdjusts = nil, nil, nil, nil
	w.unsent, w.calls, w.polls, w.stops, w.spoolRead, w.lastPoll = nil, nil, nil, nil, 0, 0
	w.crash()
}

// begin is the moment that a command starts, wherever that is.
func (w *world) begin(key workflow.AttemptKey) {
	if _, twice := w.ledger[key]; twice {
		w.t.Fatalf("%v started twice", key)
	}
	for other, cause := range w.ledger {
		if other.Run == key.Run && other.Job == key.Job && (cause == workflow.NotEnded || cause == workflow.Success && !w.past(key.Run).spent[other] && !w.past(key.Run).unsure) {
			w.t.Fatalf("%v started although %v is running or succeeded", key, other)
		}
	}
	for _, parent := range parentsOf(w.byID[key.Run].Spec().Workflow, key.Job) {
		if past := w.past(key.Run); !w.succeeded(key.Run, parent) && !past.skipped && !past.spent[key] {
			w.t.Fatalf("%v started before its parent %d had succeeded", key, parent)
		}
	}
	w.ledger[key] = workflow.NotEnded
}

func (w *world) succeeded(run workflow.RunID, j workflow.JobIndex) bool {
	for key, cause := range w.ledger {
		if key.Run == run && key.Job == j && cause == workflow.Success && !w.past(run).spent[key] {
			return true
		}
	}
	return false
}

func parentsOf(w *workflow.Workflow, j workflow.JobIndex) (parents []workflow.JobIndex) {
	for _, n := range w.Jobs[j].After {
		if n.IsJoin() {
			parents = append(parents, w.Joins[n.Join()].Members...)
		} else {
			parents = append(parents, n.Job())
		}
	}
	return parents
}

func (w *world) running() []workflow.AttemptKey {
	keys := slices.SortedFunc(maps.Keys(w.ledger), workflow.AttemptKey.Compare)
	return slices.DeleteFunc(keys, func(key workflow.AttemptKey) bool { return w.ledger[key] != workflow.NotEnded })
}

// end ends a running attempt on either site.
func (w *world) end(key workflow.AttemptKey, outcome workflow.Outcome) {
	for _, worker := range w.workers {
		worker.end(key, outcome)
	}
	for _, job := range w.queue {
		if job.key == key && job.claimed {
			w.endBatch(job, outcome)
		}
	}
}

func (w *world) endBatch(job *batchJob, outcome workflow.Outcome) {
	if job.entry.Verdict.Cause != workflow.NotEnded {
		return
	}
	if job.entry.Verdict = outcome; !job.claimed {
		return
	}
	w.ledger[job.key] = outcome.Cause
	w.endPilot(job.key)
	switch outcome.Cause {
	case workflow.NodeFailure: // no record
	case workflow.Timeout, workflow.Cancellation:
		w.record(job, workflow.Exited(143))
	default:
		w.record(job, outcome)
	}
}

func (w *world) record(job *batchJob, outcome workflow.Outcome) {
	handle := job.entry.Handle
	w.spool = append(w.spool, workflow.Report{Key: job.key, Handle: &handle, StartedAt: w.now, EndedAt: w.now, Outcome: outcome})
}

func (w *world) enqueue(call workflow.Submission) string {
	id := fmt.Sprint(len(w.queue) + 1)
	for i, task := range call.Tasks {
		handle := workflow.Handle{Token: call.Token, BatchID: id, Array: len(call.Tasks) > 1, Element: i}
		w.queue = append(w.queue, &batchJob{key: task.Key, entry: workflow.Entry{Handle: handle}})
	}
	return id
}

func (w *world) answerCalls(answer workflow.Answer, arrives bool) {
	for _, call := range w.calls {
		receipt := workflow.Receipt{Answer: answer, Message: "trouble"}
		if answer == workflow.Accepted || answer == workflow.Unknown && arrives {
			receipt.BatchID = w.enqueue(call)
		}
		w.Submitted(slurmSite, receipt)
	}
	w.calls = nil
}

// startQueued runs up to n wrappers, which claim their attempts or do nothing.
func (w *world) startQueued(n int) {
	for _, job := range w.queue {
		if n == 0 || job.entry.Held || job.entry.Started || job.entry.Verdict.Cause != workflow.NotEnded {
			continue
		}
		n--
		job.entry.Started = true
		if _, claimed := w.ledger[job.key]; claimed {
			job.entry.Verdict = workflow.Exited(0)
			continue
		}
		if w.byID[job.key.Run].State(job.key.Job) == workflow.Paused && rapid.Bool().Draw(w.t, "sees the pause") {
			job.declined = true
			w.spool = append(w.spool, workflow.Report{Key: job.key, Handle: new(job.entry.Handle), Declined: true})
			continue
		}
		job.claimed = true
		w.begin(job.key)
		w.startPilot(job.key)
		w.record(job, workflow.Outcome{})
	}
}

func (w *world) readSpool() {
	for _, report := range w.spool[w.spoolRead:] {
		w.Observe(report)
	}
	w.spoolRead = len(w.spool)
}

func (w *world) answerPolls(works bool) {
	for _, poll := range w.polls {
		// A record may be late, but the core is then told that it is blind.
		listing := core.Listing{Poll: poll, Blind: map[workflow.RunID]bool{}}
		for _, report := range w.spool[w.spoolRead:] {
			listing.Blind[report.Key.Run] = true
		}
		for _, job := range w.queue {
			if job.purged == (poll.Departed != nil) {
				listing.Entries = append(listing.Entries, job.entry)
			}
		}
		if !works {
			listing = core.Listing{Poll: poll, Err: errors.New("no answer")}
		}
		w.Listed(listing)
	}
	w.polls = nil
}

func (w *world) answerStops(works bool) {
	for _, stop := range w.stops {
		for _, job := range w.queue {
			whole := workflow.Handle{Token: job.entry.Handle.Token, BatchID: job.entry.Handle.BatchID}
			if works && (slices.Contains(stop.Jobs, job.entry.Handle) || slices.Contains(stop.Jobs, whole)) {
				w.endBatch(job, workflow.Outcome{Cause: workflow.Cancellation})
			}
		}
		w.Stopped(stop, map[bool]error{false: errors.New("no answer")}[works])
	}
	w.stops = nil
}

func (w *world) purge() {
	for _, job := range w.queue {
		if job.declined {
			job.entry.Verdict = workflow.Exited(0)
		}
		job.purged = job.entry.Verdict.Cause != workflow.NotEnded
	}
}
