package core

import "sluice/internal/workflow"

// alarms are what a run has to do at certain times. Those for one time ring in the order in which they were set.
type alarms struct {
	heap[*alarm]
	sets int
}

type alarm struct {
	at     workflow.Instant
	number int
	ring   func()
}

func newAlarms() alarms {
	return alarms{heap: heap[*alarm]{before: func(a, b *alarm) bool { return a.at < b.at || a.at == b.at && a.number < b.number }}}
}

func (a *alarms) set(at workflow.Instant, ring func()) {
	a.sets++
	a.push(&alarm{at, a.sets, ring})
}

func (a *alarms) ringUntil(now workflow.Instant) {
	for a.len() > 0 && a.top().at <= now {
		a.pop().ring()
	}
}
