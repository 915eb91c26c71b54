package worker

import (
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"sluice/internal/interface/proctree"
	"sluice/internal/workflow"
)

// A meter measures one attempt.
type meter struct {
	sampled  atomic.Int64  // the most memory that the patrol has seen
	resident workflow.Size // the patrol's own: the rough figure at its last sample
	rusage   syscall.Rusage
}

// exceeds takes a sample, and reports whether it is above a limit, if there is one.
// The exact figure is slow to get, so it waits until the rough one gives cause.
func (m *meter) exceeds(family proctree.Table, limit workflow.Size) bool {
	resident := family.Resident()
	suspect := limit > 0 && resident > limit
	if !suspect && resident <= m.resident+m.resident/16 {
		return false
	}
	held := family.Held()
	m.resident = max(m.resident, resident)
	m.sampled.Store(max(m.sampled.Load(), int64(held)))
	return suspect && held > limit
}

// usage is complete once the attempt has been waited for.
func (m *meter) usage() workflow.Usage {
	usage := workflow.Usage{
		PeakMemory: workflow.Size(m.sampled.Load()),
		CPU:        time.Duration(m.rusage.Utime.Nano() + m.rusage.Stime.Nano()),
	}
	if largest := workflow.Size(m.rusage.Maxrss) * workflow.KiB; !inherited(largest) {
		usage.PeakMemory = max(usage.PeakMemory, largest)
	}
	return usage
}

// ownPeak is the worker's high-water mark when it was last read.
var ownPeak atomic.Uint64

// inherited reports whether a child's high-water mark may be only the worker's,
// which it took over with the memory that they shared until exec.
func inherited(peak workflow.Size) bool {
	within := func(own uint64) bool { return uint64(peak) <= own+own/8 } // the kernel's counts are rough
	if !within(ownPeak.Load()) {
		// Not getrusage: that has the engine's mark, for the same reason.
		proc, _ := procfs.NewProc(self)
		status, _ := proc.NewStatus()
		ownPeak.Store(status.VmHWM)
	}
	return within(ownPeak.Load())
}
