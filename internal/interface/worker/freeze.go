package worker

import (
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

// signalAll goes on until it has met every process, as one may fork meanwhile.
func (p *process) signalAll(signal syscall.Signal) {
	_ = syscall.Kill(-p.pid, signal)
	told := map[int]bool{}
	for fresh := true; fresh; {
		family := proctree.Scan().Family(p.owns)
		family.Signal(signal)
		fresh = false
		for _, member := range family {
			fresh = fresh || !told[member.PID] && signal == syscall.SIGSTOP
			told[member.PID] = true
		}
	}
}
