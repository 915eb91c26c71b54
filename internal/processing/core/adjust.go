package core

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"sluice/internal/processing/place"
	"sluice/internal/workflow"
)

// mostLevels bounds how far one of the user's batch jobs is put behind another.
const mostLevels = 10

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
	if !s.reranked() {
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
		if j, ok := l.run.ready.best(l); ok && s.room() > 0 && l.room() > 0 { // else it waits for those that it would put back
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
	// AfterSave says that it must wait for the next save.
	AfterSave bool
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
	b.adjusting, b.need = chosen, first
	order := Adjust{Site: s.config.Key, Adjustment: workflow.Adjustment{Change: first.change, Level: first.level, Queue: first.queue}}
	for _, w := range chosen {
		w.expect(first, unsure)
	}
	partial, named := b.partlyChosen(), map[workflow.Handle]bool{}
	single := first.change == workflow.Freeze || first.change == workflow.Thaw || first.change == workflow.Recall
	for _, w := range chosen {
		handle := *w.attempt().Handle
		if !single && !partial[handle.Token] {
			handle = handle.Whole()
		}
		named[handle] = true
		order.AfterSave = w.prepare(first.change, handle) || order.AfterSave
	}
	order.Jobs = slices.SortedFunc(maps.Keys(named), workflow.Handle.Compare)
	c.actions.Adjust = append(c.actions.Adjust, order)
}

// prepare notes in an attempt what a change may do to it, and reports whether that
// must be saved first. Holds are too many for that, and a listing shows them.
func (w *watch) prepare(change workflow.Change, as workflow.Handle) bool {
	a := w.attempt()
	switch {
	case change == workflow.Freeze:
		a.Frozen = true
	case change == workflow.Reorder:
		a.Reordered = true
	case change.MayDelete(*a.Handle, as):
		a.Recalled, w.recalled = true, max(w.recalled, yes)
		w.run.record.Held = true // its array may be held meanwhile, and be left so
	default:
		return false
	}
	w.run.touch(w.key.Job)
	return true
}

func (s *site) mostNeeded(now workflow.Instant) (first need, chosen []*watch) {
	b, levels, waiting := s.batch, s.levels(), s.waitingForRoom()
	for _, r := range s.runs {
		r.disobeyed = nil
	}
	for _, w := range b.watches {
		n, ok := w.need(levels, waiting > 0)
		if r := w.run; ok && w.refusal != "" && (r.disobeyed == nil || w.key.Compare(r.disobeyed.key) < 0) {
			r.disobeyed = w
		}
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
	if first.change == workflow.Recall && waiting > 0 {
		slices.SortFunc(chosen, func(a, b *watch) int { return a.attempt().Handle.Compare(*b.attempt().Handle) })
		chosen = chosen[max(0, len(chosen)-waiting):]
	}
	return first, chosen
}

// partlyChosen are the submissions with queued jobs that the open adjustment is not for.
func (b *batch) partlyChosen() map[workflow.Token]bool {
	partial := map[workflow.Token]bool{}
	for _, w := range b.watches {
		if w.adjustedAt != place.Never && w.queued() {
			partial[w.attempt().Handle.Token] = true
		}
	}
	return partial
}

var errNotHeld = errors.New("it is no longer held")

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
		case err != nil || b.need.change == workflow.Recall:
			w.refused, w.refusal, w.backoff = b.need, cmp.Or(err, errNotHeld).Error(), longer(w.backoff, maxBackoff)
			w.settleRecall(unsure)
		default:
			w.expect(b.need, yes)
			w.settleRecall(no)
			w.refusal, w.backoff = "", 0
		}
		w.adjustedAt, w.run.heard = c.now, true
	}
	b.adjusting = nil
	s.readjust()
}
