package core

import (
	"cmp"
	"slices"
	"time"

	"sluice/internal/processing/place"
	"sluice/internal/workflow"
)

// A belief is what is known of a batch job, given that a command which fails may
// still have worked.
type belief uint8

const (
	no belief = iota
	yes
	unsure
)

func believe(fact bool) belief {
	if fact {
		return yes
	}
	return no
}

func unsureIf(possible bool) belief {
	if possible {
		return unsure
	}
	return no
}

// standing is how a batch system has an attempt, as against how its marks want it.
type standing struct {
	held, frozen belief
	level        int              // -1 if unsure
	recalled     belief           // yes while a call that may delete it, to be submitted again, is open
	adjustedAt   workflow.Instant // never, while a call is open

	refused need
	refusal string
	backoff time.Duration
}

// A need is an Adjustment without its jobs.
type need struct {
	change workflow.Change
	level  int
	queue  string
}

func (n need) compare(o need) int {
	return cmp.Or(cmp.Compare(n.change, o.change), cmp.Compare(n.level, o.level), cmp.Compare(n.queue, o.queue))
}

// doubt is for an attempt from before a restart.
func (w *watch) doubt() {
	a := w.attempt()
	w.held, w.frozen, w.recalled = unsureIf(w.run.record.Held), unsureIf(a.Frozen), unsureIf(a.Recalled)
	if a.Reordered {
		w.level = -1
	}
}

func (w *watch) queued() bool { return w.open() && w.job().State == workflow.Queued }

func (w *watch) misplaced() bool {
	queue := w.run.queueOf(w.key.Job)
	return queue != "" && queue != w.attempt().Queue
}

// need is the next thing to be done to an attempt. Levels are the priorities that
// the site has, best first.
func (w *watch) need(levels []int32, crowded bool) (need, bool) {
	r, j := w.run, w.key.Job
	hold, freeze := r.marks[j].Restraint >= workflow.Held, r.marks[j].Restraint == workflow.Frozen
	level := min(max(0, slices.Index(levels, r.ranks[j].Priority)), mostLevels)
	switch {
	case !w.open() || w.stopping() || w.attempt().Handle.BatchID == "" || w.absentSince != 0:
	case !w.queued() && freeze && w.frozen != yes:
		return need{change: workflow.Freeze}, true
	case !w.queued() && !freeze && w.frozen != no:
		return need{change: workflow.Thaw}, true
	case !w.queued():
	case hold && w.held != yes:
		return need{change: workflow.Hold}, true
	case hold && (crowded || r.crowdedBy(j)):
		return need{change: workflow.Recall}, true
	case !hold && w.held != no && r.record.Held:
		return need{change: workflow.Release}, true
	case w.misplaced():
		return need{change: workflow.Redirect, queue: r.queueOf(j)}, true
	case w.held == no && w.level != level: // Slurm ignores the nice value of a held job
		return need{change: workflow.Reorder, level: level}, true
	}
	return need{}, false
}

// expect notes that a change has been made, or with unsure that it may have been.
func (w *watch) expect(n need, made belief) {
	undone := unsureIf(made == unsure)
	switch w.adjustedAt = place.Never; n.change {
	case workflow.Hold:
		w.held = made
	case workflow.Release:
		w.held, w.stuck, w.reason = undone, false, ""
	case workflow.Freeze:
		w.frozen = made
	case workflow.Thaw:
		w.frozen = undone
	case workflow.Reorder:
		if w.level = -1; made == yes {
			w.level = n.level
		}
	case workflow.Redirect:
		if made == yes {
			w.attempt().Queue, w.stuck, w.hopeless, w.reason = n.queue, false, false, ""
			w.run.touch(w.key.Job)
		}
	case workflow.Recall:
	}
}

func (w *watch) settleRecall(outcome belief) {
	if w.recalled == yes {
		w.setRecalled(outcome)
	}
}

func (w *watch) setRecalled(recalled belief) {
	if w.recalled = recalled; recalled == no && w.attempt().Recalled {
		w.attempt().Recalled = false
		w.run.touch(w.key.Job)
	}
}

// seen takes what a listing says of a live attempt, unless a change has overtaken that.
func (w *watch) seen(entry workflow.Entry, asked workflow.Instant) {
	if asked < w.adjustedAt || entry.Handle.Token == "" {
		return
	}
	w.reason, w.hopeless, w.stuck = entry.Reason, entry.Hopeless, entry.Stuck || entry.Hopeless || entry.Held
	// Any other hold may hide ours.
	if entry.Held || !entry.Stuck {
		w.held = believe(entry.Held)
	}
	if entry.Verdict.Cause == workflow.NotEnded {
		w.setRecalled(no)
	}
}
