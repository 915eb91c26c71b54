// Package unreserved keeps Starlark from reserving 4 GiB of address space as it is
// initialised, in every process. Login nodes and batch systems limit address space,
// and Starlark has no switch, but it does without if the reservation fails.
//
// Go initialises packages in the order of their paths, each once its imports are done.
// This one imports only syscall, so it comes before time, which Starlark needs.
package unreserved

import "syscall"

var (
	limit  syscall.Rlimit
	stderr = -1
)

func init() {
	const tooLittle = 3 << 30
	if syscall.Getrlimit(syscall.RLIMIT_AS, &limit) != nil {
		return
	}
	_ = syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: min(limit.Cur, inUse()+tooLittle), Max: limit.Max})
	// Starlark would log a warning.
	if null, err := syscall.Open("/dev/null", syscall.O_WRONLY, 0); err == nil {
		if stderr, err = syscall.Dup(syscall.Stderr); err == nil {
			_ = syscall.Dup3(null, syscall.Stderr, 0)
		}
		_ = syscall.Close(null)
	}
}

// inUse is the size of the process's address space.
func inUse() (bytes uint64) {
	var statm [32]byte
	if fd, err := syscall.Open("/proc/self/statm", syscall.O_RDONLY, 0); err == nil {
		_, _ = syscall.Read(fd, statm[:])
		_ = syscall.Close(fd)
	}
	for i := 0; '0' <= statm[i] && statm[i] <= '9'; i++ {
		bytes = 10*bytes + uint64(statm[i]-'0')*uint64(syscall.Getpagesize())
	}
	return bytes
}

// Restore is for the init of the package that imports Starlark.
func Restore() {
	_ = syscall.Setrlimit(syscall.RLIMIT_AS, &limit)
	if stderr >= 0 {
		_, _ = syscall.Dup3(stderr, syscall.Stderr, 0), syscall.Close(stderr)
	}
}
