package proctree

import (
	"time"

	"github.com/prometheus/procfs"
)

// staleAfter is too short for a process id to come round again.
const staleAfter = 2 * time.Second

// A Watch scans the descendants of one process, again and again. It reads each
// stranger only once, so a busy host costs little more than an empty one.
type Watch struct {
	Root int

	strangers map[int]bool
	scanned   time.Time
}

// Scan lists Root and its descendants, and may list others.
func (w *Watch) Scan() Table {
	known := w.strangers
	if time.Since(w.scanned) > staleAfter {
		known = nil
	}
	w.strangers = map[int]bool{0: true}
	var table Table
	procs, _ := procfs.AllProcs()
	for _, proc := range procs {
		if known[proc.PID] {
			w.strangers[proc.PID] = true
		} else if p, ok := read(proc); ok && p.PID != w.Root && (w.strangers[p.Parent] || known[p.Parent]) {
			w.strangers[p.PID] = true
		} else if ok {
			table = append(table, p)
		}
	}
	w.scanned = time.Now()
	return table
}
