package probe

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"sluice/internal/workflow"
)

const (
	// Tests take their turns in order. Those that were slow the last time get only some of the places.
	testsAtOnce, slowAtOnce = 16, 8
	slowTest                = 2 * time.Second
	// A killed test can linger in a call to a hung file system. So many give up their places meanwhile.
	mostLingering = 256
)

type tests struct {
	places, slowPlaces, lingering *semaphore.Weighted
	// over is closed when the last watch with a key has no process left.
	over map[workflow.ProbeKey]chan struct{}
}

func newTests() tests {
	return tests{
		semaphore.NewWeighted(testsAtOnce), semaphore.NewWeighted(slowAtOnce), semaphore.NewWeighted(mostLingering),
		map[workflow.ProbeKey]chan struct{}{},
	}
}

func (p *Prober) startTest(w *watch) {
	ctx, cancel := context.WithCancel(p.ctx)
	earlier, over := p.tests.over[w.Key], make(chan struct{})
	w.cancel, p.tests.over[w.Key] = cancel, over
	go func() {
		if earlier != nil {
			<-earlier
		}
		for slow := false; ctx.Err() == nil; {
			slow = p.takeTurn(ctx, w, slow)
			select {
			case <-time.After(cmp.Or(w.Condition.Every, workflow.DefaultTestEvery)):
			case <-ctx.Done():
			}
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if close(over); p.tests.over[w.Key] == over {
			delete(p.tests.over, w.Key)
		}
	}()
}

// takeTurn runs a test once, and returns when its process has gone.
func (p *Prober) takeTurn(ctx context.Context, w *watch, wasSlow bool) (slow bool) {
	t := &p.tests
	leave, ok := t.enter(ctx, wasSlow)
	if !ok {
		return false
	}
	began, timeout := time.Now(), cmp.Or(w.Condition.Timeout, workflow.DefaultTestTimeout)
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var sighting workflow.Sighting
	gone := make(chan struct{})
	go func() { sighting = runTest(limited, w.Probe); close(gone) }()
	select {
	case <-gone:
	case <-limited.Done():
	}
	if limited.Err() == nil {
		p.reportTest(w, sighting)
	} else if ctx.Err() == nil {
		p.reportTest(w, workflow.Sighting{Trouble: "it was killed, as it took over " + workflow.FormatDuration(timeout)})
	}
	select {
	case <-gone:
	case <-time.After(slowTest):
		if t.lingering.TryAcquire(1) {
			leave()
			leave = func() { t.lingering.Release(1) }
		}
		<-gone
	}
	leave()
	return time.Since(began) >= min(slowTest, timeout)
}

func (t *tests) enter(ctx context.Context, slow bool) (leave func(), ok bool) {
	switch {
	case !slow:
		return func() { t.places.Release(1) }, t.places.Acquire(ctx, 1) == nil
	case t.slowPlaces.Acquire(ctx, 1) != nil:
		return nil, false
	case t.places.Acquire(ctx, 1) != nil:
		t.slowPlaces.Release(1)
		return nil, false
	}
	return func() { t.places.Release(1); t.slowPlaces.Release(1) }, true
}

func (p *Prober) reportTest(w *watch, s workflow.Sighting) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.At = workflow.At(time.Now())
	p.report(w, s)
}
