package worker

import (
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"

	"sluice/internal/workflow"
)

// Machine describes this host.
func Machine() workflow.NodeKind {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // fails only on a bad pointer
	cards, _ := filepath.Glob("/dev/nvidia[0-9]*")
	memory := workflow.Size(info.Totalram) * workflow.Size(info.Unit)
	return workflow.NodeKind{Count: 1, Cores: runtime.NumCPU(), GPUs: len(cards), Memory: memory / workflow.MiB * workflow.MiB}
}
