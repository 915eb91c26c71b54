package hardware

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// Allowed lists the CPUs that this process may run on, or none if it cannot tell.
func Allowed() (cpus []CPU) {
	var set unix.CPUSet
	_ = unix.SchedGetaffinity(0, &set)
	for cpu, count := 0, set.Count(); len(cpus) < count; cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, CPU(cpu))
		}
	}
	return cpus
}

// On calls fork on a thread that is confined to cpus, so that a child has them
// from its first instruction. With no CPUs, or none that work, nothing is confined.
func On(cpus []CPU, fork func()) {
	var before, set unix.CPUSet
	for _, cpu := range cpus {
		set.Set(int(cpu))
	}
	if len(cpus) > 0 {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		if unix.SchedGetaffinity(0, &before) == nil && unix.SchedSetaffinity(0, &set) == nil {
			defer func() { _ = unix.SchedSetaffinity(0, &before) }() // it had those a moment ago
		}
	}
	fork()
}
