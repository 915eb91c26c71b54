// Package probe looks at the files and runs the tests that jobs wait for.
package probe

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"sluice/internal/workflow"
)

// A Prober keeps looking at conditions. None of its methods waits for a file system or
// a process, and with no probes nothing in it wakes.
type Prober struct {
	ctx    context.Context
	notify func()

	mu      sync.Mutex // for all below, and all that it leads to
	watches map[workflow.ProbeKey]*watch
	news    map[workflow.ProbeKey]workflow.Sighting
	told    bool     // notify has been called since the last Take
	lookout *lookout // nil in the lookout itself, which has the files
	files   files
	tests   tests
}

// A watch is a probe from one Start to its Stop.
type watch struct {
	workflow.Probe
	stopped bool
	last    workflow.Sighting

	path   string // of a file
	walked bool   // a walker has it

	cancel func() // ends a test, or the lookout's watch
}

// New returns a Prober that works until ctx ends. It calls notify, which may block, when there is news to Take.
func New(ctx context.Context, notify func()) *Prober {
	p := newProber(ctx, notify)
	p.lookout = &lookout{watches: map[workflow.ConditionIndex]*watch{}, wake: make(chan struct{}, 1)}
	return p
}

func newProber(ctx context.Context, notify func()) *Prober {
	return &Prober{
		ctx: ctx, notify: notify, files: newFiles(), tests: newTests(),
		watches: map[workflow.ProbeKey]*watch{}, news: map[workflow.ProbeKey]workflow.Sighting{},
	}
}

// Start begins a probe, whose key must not be in use.
func (p *Prober) Start(probe workflow.Probe) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w := &watch{Probe: probe}
	switch p.watches[probe.Key] = w; {
	case probe.Condition.Kind == workflow.TestPasses:
		p.startTest(w)
	case p.lookout != nil:
		p.delegate(w)
	default:
		p.startFile(w)
	}
}

// Stop ends a probe and kills its test. Take has nothing more of it.
func (p *Prober) Stop(key workflow.ProbeKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w := p.watches[key]
	if w == nil {
		return
	}
	if w.stopped = true; w.cancel != nil {
		w.cancel()
	}
	delete(p.watches, key)
	delete(p.news, key)
}

// Take returns the latest sighting of each probe that has had its first, or a different one, since the last call.
func (p *Prober) Take() []workflow.Sighting {
	p.mu.Lock()
	defer p.mu.Unlock()
	news := slices.Collect(maps.Values(p.news))
	p.news, p.told = map[workflow.ProbeKey]workflow.Sighting{}, false
	return news
}

// report needs the lock.
func (p *Prober) report(w *watch, s workflow.Sighting) {
	s.Key, s.Trouble = w.Key, strings.ToValidUTF8(s.Trouble, "?")
	asBefore := s
	asBefore.At = w.last.At
	if w.stopped || asBefore == w.last && w.Condition.HoldsFor(s) == w.Condition.HoldsFor(w.last) {
		return
	}
	w.last, p.news[w.Key] = s, s
	if !p.told {
		p.told = true
		go p.notify()
	}
}
