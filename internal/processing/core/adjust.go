package core

import (
	"cmp"
	"slices"
	"time"

	"sluice/internal/processing/place"
	"sluice/internal/workflow"
)

// mostLevels bounds how far one of the user's batch jobs is put behind another.
const mostLevels = 10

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

// standing is how a batch system has an attempt, as against how its marks want it.
type standing struct {
	held, frozen belief
	level        int    // -1 if unsure
	seenHeld     bool   // by a listing, so it has not started
	recalled     belief // yes while a call that may delete it, to be submitted again, is open
	adjustedAt   workflow.Instant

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

// doubt is for an attempt from before a restart, of which only the run's past is known.
func (w *watch) doubt() {
	record := &w.run.record
	if record.Restrained >= workflow.Held {
		w.held = unsure
	}
	if record.Restrained == workflow.Frozen {
		w.frozen = unsure
	}
	if w.run.site.reranked {
		w.level = -1
	}
	if w.held == unsure || w.misplaced() {
		w.recalled = unsure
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
	case hold && w.seenHeld && (crowded || r.crowdedBy(j)):
		return need{change: workflow.Recall}, true
	case !hold && w.held != no && r.record.Restrained != workflow.Unpaused:
		return need{change: workflow.Release}, true
	case w.misplaced():
		return need{change: workflow.Redirect, queue: r.queueOf(j)}, true
	case w.held == no && w.level != level: // Slurm ignores the nice value of a held job
		return need{change: workflow.Reorder, level: level}, true
	}
	return need{}, false
}

// crowdedBy reports whether a paused job has a place under its run's limits that others wait for.
func (r *Run) crowdedBy(j workflow.JobIndex) bool {
	return r.unpaused(workflow.Ready) > 0 && r.room() <= 0 || r.ready.holdsBack(j)
}

// waitingForRoom counts the jobs that only the site's limits keep from being submitted.
func (s *site) waitingForRoom() (jobs int) {
	if s.room() > 0 && room(s.batch.window, s.jobs) > 0 {
		return 0
	}
	for _, r := range s.runs {
		jobs += max(0, min(r.room(), int(r.unpaused(workflow.Ready)), r.direct.jobs.len()))
	}
	return jobs
}

// levels is empty until the user has asked for an order, since to put a job behind
// the user's others also puts it behind other people's.
func (s *site) levels() (levels []int32) {
	if !slices.ContainsFunc(s.runs, func(r *Run) bool { return r.record.Reranked }) {
		return nil
	}
	add := func(r *Run, j workflow.JobIndex) {
		if at, found := slices.BinarySearch(levels, r.ranks[j].Priority); !found && !r.record.Pilots && !r.paused(j) {
			levels = slices.Insert(levels, at, r.ranks[j].Priority)
		}
	}
	for _, w := range s.batch.watches {
		if w.open() {
			add(w.run, w.key.Job)
		}
	}
	for _, l := range s.direct {
		if j, ok := l.run.ready.best(l); ok {
			add(l.run, j)
		}
	}
	slices.Reverse(levels)
	return levels
}

// readjust says that a batch system may not have some attempt as it should.
func (s *site) readjust() {
	if s.batch != nil {
		s.batch.adjustAt = 1
	}
}

// An Adjust is an order to a batch system.
type Adjust struct {
	Site workflow.SiteKey
	workflow.Adjustment
}

// adjust sends the most pressing change to all the attempts that need it. A site
// gets one at a time, so that a release cannot overtake its hold.
func (c *Core) adjust(s *site) {
	b := s.batch
	if b.adjusting != nil || b.adjustAt == 0 || c.now < b.adjustAt {
		return
	}
	b.adjustAt = 0
	first, chosen := s.mostNeeded(c.now)
	if len(chosen) == 0 {
		return
	}
	for _, w := range chosen {
		w.expect(first, unsure)
	}
	b.adjusting, b.need = chosen, first
	adjustment := workflow.Adjustment{Change: first.change, Level: first.level, Queue: first.queue, Jobs: b.handlesOf(chosen, first.change)}
	c.actions.Adjust = append(c.actions.Adjust, Adjust{s.config.Key, adjustment})
}

func (s *site) mostNeeded(now workflow.Instant) (first need, chosen []*watch) {
	b, levels, waiting := s.batch, s.levels(), s.waitingForRoom()
	for _, w := range b.watches {
		n, ok := w.need(levels, waiting > 0)
		switch retryAt := w.adjustedAt.Add(w.backoff); {
		case !ok:
			w.refusal = ""
		case w.stale:
			b.notBefore = min(b.notBefore, now)
		case n == w.refused && now < retryAt:
			b.adjustAt = min(cmp.Or(b.adjustAt, retryAt), retryAt)
		case len(chosen) == 0 || n.compare(first) < 0:
			first, chosen = n, append(chosen[:0], w)
		case n == first:
			chosen = append(chosen, w)
		}
	}
	slices.SortFunc(chosen, func(a, b *watch) int { return a.attempt().Handle.Compare(*b.attempt().Handle) })
	if first.change == workflow.Recall && waiting > 0 {
		chosen = chosen[max(0, len(chosen)-waiting):]
	}
	return first, chosen
}

// handlesOf names an array as a whole if the change is for all of it that is queued.
func (b *batch) handlesOf(chosen []*watch, change workflow.Change) (handles []workflow.Handle) {
	others := map[workflow.Handle]int{}
	for _, w := range b.watches {
		if w.queued() {
			others[w.attempt().Handle.Whole()]++
		}
	}
	for _, w := range chosen {
		others[w.attempt().Handle.Whole()]--
	}
	single := change == workflow.Freeze || change == workflow.Thaw || change == workflow.Recall
	for _, w := range chosen {
		if handle := *w.attempt().Handle; single || others[handle.Whole()] > 0 {
			handles = append(handles, handle)
			w.recalled = max(w.recalled, believe(change == workflow.Hold || change == workflow.Redirect || change == workflow.Recall))
		} else {
			handles = append(handles, handle.Whole())
		}
	}
	return slices.Compact(handles)
}

// expect notes that a change has been made, or with unsure that it may have been.
func (w *watch) expect(n need, made belief) {
	undone := no
	if made == unsure {
		undone = unsure
	}
	switch w.adjustedAt = place.Never; n.change {
	case workflow.Hold:
		w.held = made
	case workflow.Release:
		w.held, w.seenHeld, w.stuck, w.reason = undone, false, false, ""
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

// Adjusted takes the reply to a site's Adjust: the jobs that it deleted before they
// had started, and whether the rest worked. If not, it is tried again.
func (c *Core) Adjusted(key workflow.SiteKey, recalled []workflow.Handle, err error) {
	s := c.site(key)
	b, deleted := s.batch, map[workflow.Handle]bool{}
	for _, handle := range recalled {
		deleted[handle] = true
	}
	for _, w := range b.adjusting {
		switch {
		case b.watches[w.key] != w:
			continue
		case deleted[*w.attempt().Handle] && w.queued():
			w.run.withdraw(w.key.Job)
		case err != nil:
			w.refused, w.refusal, w.backoff = b.need, err.Error(), longer(w.backoff, maxBackoff)
			w.settleRecall(unsure)
		default:
			w.expect(b.need, yes)
			w.settleRecall(no)
			w.refusal, w.backoff = "", 0
		}
		w.adjustedAt = c.now
	}
	b.adjusting = nil
	s.readjust()
}

func (w *watch) settleRecall(outcome belief) {
	if w.recalled == yes {
		w.recalled = outcome
	}
}

// seen takes what a listing says of a live attempt, unless a change has overtaken that.
func (w *watch) seen(entry workflow.Entry, asked workflow.Instant) {
	if asked < w.adjustedAt || entry.Handle.Token == "" {
		return
	}
	w.reason, w.hopeless, w.stuck = entry.Reason, entry.Hopeless, entry.Stuck || entry.Hopeless || entry.Held
	w.seenHeld = entry.Held
	// Any other hold may hide ours.
	if entry.Held || !entry.Stuck && w.held != unsure {
		w.held = believe(entry.Held)
	}
	if entry.Verdict.Cause == workflow.NotEnded {
		w.recalled = no
	}
}
