package worker

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"sluice/internal/interface/hardware"
	"sluice/internal/workflow"
)

// Machine describes this host, as far as this process may use it.
func Machine() workflow.NodeKind {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // fails only on a bad pointer
	memory := workflow.Size(info.Totalram) * workflow.Size(info.Unit)
	return workflow.NodeKind{Count: 1, Cores: runtime.NumCPU(), GPUs: ownGPUs().Len(), Memory: memory / workflow.MiB * workflow.MiB}
}

func ownCPUs() *hardware.CPUs { return hardware.NewCPUs(os.DirFS("/sys"), hardware.Allowed()) }

func ownGPUs() *hardware.GPUs { return hardware.NewGPUs(os.DirFS("/"), os.Environ()) }
