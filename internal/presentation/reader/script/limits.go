package script

import (
	"fmt"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"sluice/internal/presentation/reader/language"
	"sluice/internal/workflow"
)

const (
	baseTime      = 5 * time.Second
	timePerItem   = 20 * time.Microsecond
	baseMemory    = workflow.GiB
	memoryPerItem = 2 * workflow.KiB
	maxCalls      = 1000
	maxRange      = 100_000_000

	exitOutOfTime   = 3
	exitOutOfMemory = 4
)

// An allowance of processor time and memory grows with the tasks made and the rows read,
// so that a runaway is stopped early and a large workflow is not.
type allowance struct{ items atomic.Int64 }

// enforce ends the process once it has used more. Starlark's own cancellation would
// not interrupt a single long operation.
func (a *allowance) enforce() {
	// The kernel's limits hold even if this goroutine never runs. They fail only where the site's are lower.
	const mostMemory, mostSeconds = uint64(16 * workflow.GiB), 120
	_ = syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: mostMemory, Max: mostMemory})
	_ = syscall.Setrlimit(syscall.RLIMIT_CPU, &syscall.Rlimit{Cur: mostSeconds, Max: mostSeconds})
	debug.SetGCPercent(400)
	memory := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	for range time.Tick(10 * time.Millisecond) {
		items := min(a.items.Load(), language.MaxJobs)
		allowed := int64(baseMemory) + items*int64(memoryPerItem)
		debug.SetMemoryLimit(allowed * 3 / 4) // so that garbage does not count
		metrics.Read(memory)
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on a bad pointer
		switch {
		case int64(memory[0].Value.Uint64()-memory[1].Value.Uint64()) > allowed:
			os.Exit(exitOutOfMemory)
		case time.Duration(usage.Utime.Nano()) > baseTime+time.Duration(items)*timePerItem:
			os.Exit(exitOutOfTime)
		}
	}
}

// explainEnd says why the child ended without an answer.
func explainEnd(state *os.ProcessState, lastWords string) workflow.Problem {
	const stopped = "the script was stopped here, as it used more than its %s of %s (and %s for each task or row)"
	switch {
	case state.ExitCode() == exitOutOfTime:
		return workflow.Problem{
			Cause: fmt.Sprintf(stopped, baseTime, "processor time", timePerItem),
			Fix:   "look for a loop that never ends, and leave heavy work to tasks",
		}
	case state.ExitCode() == exitOutOfMemory, strings.Contains(lastWords, "out of memory"), strings.Contains(lastWords, "cannot allocate memory"):
		return workflow.Problem{
			Cause: fmt.Sprintf(stopped, baseMemory, "memory", memoryPerItem),
			Fix:   "look for a list or a string that keeps growing, and leave large data to tasks",
		}
	}
	first, _, _ := strings.Cut(lastWords, "\n")
	return workflow.Problem{Cause: strings.TrimSpace(fmt.Sprintf("the script's process ended here (%s) %s", state, first))}
}
