package worker

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"sluice/internal/interface/proctree"
	"sluice/internal/workflow"
)

// A freezer stops an attempt's processes, and with them the clock of its walltime.
type freezer struct {
	wanted atomic.Bool

	mu       sync.Mutex
	frozen   bool
	over     bool
	deadline time.Time
	limit    *time.Timer // nil if it has no walltime
	since    time.Time
}

// startClock is called before the attempt counts as spawned.
func (p *process) startClock() {
	if walltime := time.Duration(p.task.WalltimeNanos); walltime > 0 {
		p.freezer.deadline = time.Now().Add(walltime)
		p.freezer.limit = time.AfterFunc(walltime, func() { p.stop(workflow.Outcome{Cause: workflow.Timeout}) })
	}
}

func (p *process) stopClock() {
	f := &p.freezer
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.over = true; f.limit != nil {
		f.limit.Stop()
	}
}

// freeze stops or continues the attempt, without waiting for that. The last call stands.
func (p *process) freeze(frozen bool) {
	f := &p.freezer
	if f.wanted.Swap(frozen) == frozen {
		return
	}
	go func() {
		<-p.spawned
		f.mu.Lock()
		defer f.mu.Unlock()
		if p.pid == 0 || f.over || f.frozen == f.wanted.Load() {
			return
		}
		if f.frozen = !f.frozen; f.frozen {
			f.since = time.Now()
			p.signalAll(syscall.SIGSTOP)
		} else {
			f.deadline = f.deadline.Add(time.Since(f.since))
			p.signalAll(syscall.SIGCONT)
		}
		switch {
		case f.limit == nil:
		case f.frozen:
			f.limit.Stop()
		default:
			f.limit.Reset(time.Until(f.deadline))
		}
	}()
}

// signalAll stops parents first and continues them last, so that no shell sees its child
// stopped and takes that for its end. It goes on until it has met all that were forked meanwhile.
func (p *process) signalAll(signal syscall.Signal) {
	told := map[int]bool{}
	for fresh := true; fresh; {
		family := proctree.Scan().Family(p.owns)
		slices.SortFunc(family, func(a, b proctree.Process) int { return cmp.Or(cmp.Compare(a.Started, b.Started), a.PID-b.PID) })
		if signal == syscall.SIGCONT {
			slices.Reverse(family)
		}
		fresh = false
		for _, member := range family {
			if !told[member.PID] {
				_ = syscall.Kill(member.PID, signal) // it may be gone
				told[member.PID], fresh = true, signal == syscall.SIGSTOP
				doze(time.Millisecond / 10) // for it to take effect
			}
		}
	}
}
