// Package proctree finds, measures and kills families of Linux processes.
package proctree

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"sluice/internal/workflow"
)

// A Process is one row of a Table.
type Process struct {
	PID, Parent, Session int
	Zombie               bool
	Started              time.Duration // since the boot

	resident workflow.Size
	proc     procfs.Proc
}

// Variable returns a variable from the environment that p started with, or "".
func (p Process) Variable(name string) string {
	env, _ := p.proc.Environ() // someone else's, or gone
	return workflow.Environment(env).Get(name)
}

// A Table lists processes as they were a moment ago.
type Table []Process

// Scan lists every process that it can see.
func Scan() Table {
	procs, _ := procfs.AllProcs()
	table := make(Table, 0, len(procs))
	for _, proc := range procs {
		if p, ok := read(proc); ok {
			table = append(table, p)
		}
	}
	return table
}

func read(proc procfs.Proc) (Process, bool) {
	const tick = 10 * time.Millisecond // USER_HZ
	stat, err := proc.Stat()
	return Process{
		PID: stat.PID, Parent: stat.PPID, Session: stat.Session,
		Zombie:   stat.State == "Z" && stat.NumThreads <= 1,
		Started:  time.Duration(stat.Starttime) * tick,
		resident: workflow.Size(stat.ResidentMemory()), proc: proc,
	}, err == nil
}

// Family returns the live processes that are roots, with their descendants.
func (t Table) Family(isRoot func(Process) bool) Table {
	var family Table
	children := map[int]Table{}
	for _, p := range t {
		switch {
		case p.Zombie:
		case isRoot(p):
			family = append(family, p)
		default:
			children[p.Parent] = append(children[p.Parent], p)
		}
	}
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i].PID]...)
	}
	return family
}

// Signal sends a signal to each process.
func (t Table) Signal(signal syscall.Signal) {
	for _, p := range t {
		_ = syscall.Kill(p.PID, signal) // it may be gone
	}
}

// Kill ends a family, which may be forking as it dies. It gives up on processes
// that are stuck in the kernel; those cannot run again.
func Kill(isRoot func(Process) bool) {
	for pause := time.Millisecond; pause < 2*time.Second; pause *= 2 {
		family := Scan().Family(isRoot)
		if len(family) == 0 {
			return
		}
		family.Signal(syscall.SIGKILL)
		time.Sleep(pause)
	}
}

// Sacrifice makes a process, and the children that it has from now on, the first
// that the kernel kills when memory runs out.
func (p Process) Sacrifice() {
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", p.PID), []byte("1000"), 0) // it may be gone
}

// Resident is a bound on Held that costs nothing.
func (t Table) Resident() (resident workflow.Size) {
	for _, p := range t {
		resident += p.resident
	}
	return resident
}

// Held is the memory that the processes hold. Pages that they share count once,
// and cached files not at all.
func (t Table) Held() (held workflow.Size) {
	for _, p := range t {
		if pages, err := p.proc.ProcSMapsRollup(); err == nil {
			status, _ := p.proc.NewStatus()
			held += workflow.Size(min(pages.Pss, status.RssAnon+status.RssShmem))
		}
	}
	return held
}
