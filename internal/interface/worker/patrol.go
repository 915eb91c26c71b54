package worker

import (
	"slices"
	"syscall"
	"time"

	"sluice/internal/interface/proctree"
	"sluice/internal/workflow"
)

const (
	patrolPause = 100 * time.Millisecond
	// longestPause is also the time between scans while no job has a memory limit.
	longestPause = time.Second
	// patrolShare keeps scanning to 5% of a core when jobs have many processes.
	patrolShare = 20
)

// patrol measures memory and enforces its limits, and kills and reaps what jobs
// left behind. It sleeps while there are no jobs.
func (w *worker) patrol() {
	watch := proctree.Watch{Root: self}
	pause, scanned := patrolPause, time.Now()
	for range w.wake {
		for jobs, strays := 1, 0; jobs > 0 || strays > 0; {
			time.Sleep(pause)
			if w.needsScan() || time.Since(scanned) > longestPause {
				scanned = time.Now()
				jobs, strays = w.inspect(watch.Scan())
				pause = min(max(patrolPause, patrolShare*time.Since(scanned)), longestPause)
			}
		}
	}
}

func (w *worker) needsScan() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range w.running {
		if p.task.Needs.MemoryBytes > 0 {
			return true
		}
	}
	return len(w.running) == 0
}

// inspect takes a table that was made before, so that every job in it is known, or over.
func (w *worker) inspect(table proctree.Table) (jobs, strays int) {
	live, sessions := map[string]bool{}, map[int]bool{}
	var running []*process
	w.spawning.Lock()
	w.mu.Lock()
	for _, p := range w.running {
		if live[p.key.String()] = true; p.pid != 0 {
			running, sessions[p.pid] = append(running, p), true
		}
	}
	w.mu.Unlock()
	w.spawning.Unlock()

	adopted := map[int]string{}
	for _, other := range table {
		switch {
		case other.Parent != self || sessions[other.PID]:
		case other.Zombie:
			_, _ = syscall.Wait4(other.PID, nil, syscall.WNOHANG, nil)
		case !sessions[other.Session]:
			adopted[other.PID] = other.Variable(workflow.AttemptVariable)
		}
	}
	for _, p := range running {
		p.check(table.Family(func(other proctree.Process) bool {
			return other.Session == p.pid || adopted[other.PID] == p.key.String()
		}))
	}
	left := table.Family(func(other proctree.Process) bool { return adopted[other.PID] != "" && !live[adopted[other.PID]] })
	left.Signal(syscall.SIGKILL)
	return len(live), len(left)
}

// check is the patrol's visit to one attempt.
func (p *process) check(family proctree.Table) {
	if p.meter.exceeds(family, workflow.Size(p.task.Needs.MemoryBytes)) {
		p.stop(workflow.Outcome{Cause: workflow.OutOfMemory})
	}
	// Not at the start, where it would slow short jobs and still miss early children.
	if !p.visited && len(family) > 0 {
		p.visited = true
		for _, member := range family {
			member.Sacrifice()
		}
	}
}

// killStrays is the last patrol, once no job is running.
func killStrays() {
	proctree.Kill(func(p proctree.Process) bool { return p.Parent == self && p.Variable(workflow.AttemptVariable) != "" })
}

// buryOrphans ends the attempts that were running when the last worker died.
// Their exit status is gone, and they must be dead before they are tried again.
func (w *worker) buryOrphans() {
	w.mu.Lock()
	defer w.mu.Unlock()
	var orphans []*heldEntry
	keys, sessions := map[string]bool{}, map[int]bool{}
	for _, entry := range w.journal.entries() {
		if entry.Report.Cause == 0 {
			orphans = append(orphans, entry)
			keys[keyFromWire(entry.Report.Key).String()] = true
		}
	}
	if orphans == nil {
		return
	}
	for _, p := range proctree.Scan() {
		sessions[p.PID] = slices.ContainsFunc(orphans, func(e *heldEntry) bool {
			// The pid was still the attempt's when that was recorded, so any heir to it began later.
			return int(e.Pid) == p.PID && p.Started <= time.Duration(e.UptimeNanos)
		})
	}
	proctree.Kill(func(p proctree.Process) bool {
		return sessions[p.Session] || keys[p.Variable(workflow.AttemptVariable)]
	})
	for _, entry := range orphans {
		w.finish(entry.Report, workflow.Outcome{Cause: workflow.NodeFailure, Detail: "the worker or its machine died"}, workflow.Usage{})
	}
}
