package probe

import (
	"path/filepath"
	"slices"
	"time"
)

const (
	// A round begins every pausePerFile times their number, within these bounds.
	pausePerFile                = 500 * time.Microsecond
	shortestPause, longestPause = 500 * time.Millisecond, 5 * time.Second
	// patience is how long a call may hold up the paths behind it.
	patience = 100 * time.Millisecond
	// answerLimit is how long it may take before the paths that need it are in trouble.
	answerLimit = 5 * time.Second
	// callsPerDevice bounds the threads that one file system can hold, if its files hang one by one.
	callsPerDevice = 32
)

// files are looked at in rounds. One walker does a whole round, unless a call is slow:
// then another takes over the rest, and leaves to the first what needs that same call.
type files struct {
	watched, fresh []*watch
	walkers        []*walker
	pacing         bool
	wake           chan struct{}

	look  func(path string) finding
	limit time.Duration
}

func newFiles() files { return files{wake: make(chan struct{}, 1), look: look, limit: answerLimit} }

func (p *Prober) startFile(w *watch) {
	f := &p.files
	if w.path = w.Condition.Path; !filepath.IsAbs(w.path) {
		w.path = w.Dir + "/" + w.path // not cleaned, since ".." may follow a link
	}
	f.watched, f.fresh = append(f.watched, w), append(f.fresh, w)
	if !f.pacing {
		f.pacing = true
		go p.pace()
	}
	signal(f.wake)
}

func (p *Prober) pace() {
	for lastRound := time.Now(); ; {
		pause, more := p.dispatch(&lastRound)
		if !more {
			return
		}
		select {
		case <-time.After(pause):
		case <-p.files.wake:
			time.Sleep(time.Millisecond) // probes are started in bursts
		case <-p.ctx.Done():
			return
		}
	}
}

// dispatch starts the walkers that are due, and says when to come back, if at all.
func (p *Prober) dispatch(lastRound *time.Time) (pause time.Duration, more bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f, now := &p.files, time.Now()
	period := min(max(time.Duration(len(f.watched))*pausePerFile, shortestPause), longestPause)
	due := f.fresh
	if f.fresh = nil; now.Sub(*lastRound) >= period {
		f.watched = slices.DeleteFunc(f.watched, func(w *watch) bool { return w.stopped })
		due, *lastRound = f.watched, now
	}
	var queue []*watch
	for _, w := range due {
		if !w.walked {
			w.walked, queue = true, append(queue, w)
		}
	}
	pause = period - now.Sub(*lastRound)
	for _, k := range f.walkers {
		if k.call.lasted(patience) {
			queue, k.queue = append(queue, k.queue...), nil
		}
		if k.call.lasted(f.limit) {
			k.giveUp()
		} else {
			pause = min(pause, patience)
		}
	}
	if len(queue) > 0 {
		k := &walker{Prober: p, queue: queue, found: map[string]finding{}}
		f.walkers, pause = append(f.walkers, k), min(pause, patience)
		go k.walk()
	}
	f.pacing = len(f.watched) > 0
	return pause, f.pacing
}
