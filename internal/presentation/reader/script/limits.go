package script

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"sluice/internal/presentation/reader/language"
	"sluice/internal/workflow"
)

// The limits grow with the items, which are the tasks made and the lines read, so
// that a runaway is stopped early and a large workflow is not.
const (
	baseTime      = 5 * time.Second
	timePerItem   = 20 * time.Microsecond
	baseMemory    = workflow.GiB
	memoryPerItem = 2 * workflow.KiB
	maxCalls      = 1000
	maxRange      = 100_000_000
)

const stopped = "the script was stopped here, as it used more than its %s of %s (and %s for each task or row)"

var (
	outOfTime = workflow.Problem{
		Cause: fmt.Sprintf(stopped, baseTime, "processor time", timePerItem),
		Fix:   "look for a loop that never ends or a value that keeps growing, and leave heavy work to tasks",
	}
	outOfMemory = workflow.Problem{
		Cause: fmt.Sprintf(stopped, baseMemory, "memory", memoryPerItem),
		Fix:   "look for a list or a string that keeps growing, and leave large data to tasks",
	}
)

// A progress is how far the script has come. The child keeps it in memory that it
// shares with the parent, where it outlasts a sudden end.
type progress [8]byte

func (p *progress) line() int        { return int(binary.NativeEndian.Uint32(p[:])) }
func (p *progress) setLine(line int) { binary.NativeEndian.PutUint32(p[:], uint32(line)) }
func (p *progress) items() int       { return int(binary.NativeEndian.Uint32(p[4:])) }

func (p *progress) memory() workflow.Size { return baseMemory + workflow.Size(p.items())*memoryPerItem }

func (p *progress) addItems(count int) {
	const rarely = 100_000
	before := p.items()
	binary.NativeEndian.PutUint32(p[4:], uint32(min(before+count, language.MaxJobs)))
	if before/rarely != p.items()/rarely {
		p.paceCollector()
	}
}

// paceCollector spends memory to save time, but not so much that garbage would pass the limit.
func (p *progress) paceCollector() {
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(int64(p.memory()) * 3 / 4)
}

func readProgress(shared *os.File) *progress {
	p := new(progress)
	_, _ = shared.ReadAt(p[:], 0) // it is empty until the child has started
	return p
}

// watch kills the child if it passes a limit before done is closed, and says which. The child
// cannot watch itself, as one large copy holds up all its goroutines.
func watch(child *os.Process, shared *os.File, done <-chan struct{}) *workflow.Problem {
	defer child.Kill() //nolint:errcheck // it may have ended
	for tick := time.Tick(10 * time.Millisecond); ; {
		select {
		case <-done:
			return nil
		case <-tick:
		}
		used, status, err := inspect(child.Pid)
		switch now := readProgress(shared); {
		case err != nil:
			return &workflow.Problem{Cause: "the script was stopped, as its process cannot be watched: " + err.Error()}
		// What is asked for in one piece shows in VmData before it has been touched.
		case workflow.Size(status.VmRSS) > now.memory() || workflow.Size(status.VmData) > 2*now.memory():
			return &outOfMemory
		case used.CPUTime() > (baseTime + time.Duration(now.items())*timePerItem).Seconds():
			return &outOfTime
		}
	}
}

func inspect(pid int) (procfs.ProcStat, procfs.ProcStatus, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStat{}, procfs.ProcStatus{}, err
	}
	used, statErr := process.Stat()
	status, err := process.NewStatus()
	return used, status, cmp.Or(statErr, err)
}

// explainEnd says why the child ended without an answer, if it was not killed for a limit.
func explainEnd(state *os.ProcessState, lastWords string) *workflow.Problem {
	if strings.Contains(lastWords, "out of memory") || strings.Contains(lastWords, "cannot allocate memory") {
		return &outOfMemory
	}
	first, _, _ := strings.Cut(lastWords, "\n")
	return &workflow.Problem{Cause: strings.TrimSpace(fmt.Sprintf("the script's process ended here (%s) %s", state, first))}
}
