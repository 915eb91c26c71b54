package worker

import (
	"os"
	"regexp"
	"strconv"
	"sync"

	"sluice/internal/workflow"
)

var (
	// Only a batch system's own cgroup is free of other people's kills.
	stepGroup = regexp.MustCompile(`(?m)^\d+:(memory)?:(.*/step_.*|.*/(?:pbs[^/]*/jobid|pbspro|torque)/\d[^/\n]*)$`)
	killCount = regexp.MustCompile(`(?m)^oom_kill (\d+)`)

	killsFile = sync.OnceValue(func() string {
		groups, _ := os.ReadFile("/proc/self/cgroup")
		switch m := stepGroup.FindStringSubmatch(string(groups)); {
		case m == nil:
			return ""
		case m[1] == "":
			return "/sys/fs/cgroup" + m[2] + "/memory.events"
		default:
			return "/sys/fs/cgroup/memory" + m[2] + "/memory.oom_control"
		}
	})
)

// oomKills counts the processes that the kernel has killed for memory in the
// worker's allocation.
func oomKills() (n int) {
	if path := killsFile(); path != "" {
		events, _ := os.ReadFile(path)
		if m := killCount.FindSubmatch(events); m != nil {
			n, _ = strconv.Atoi(string(m[1]))
		}
	}
	return n
}

// victim guesses whether a kill during an attempt was of one of its processes, which
// the command may have hidden. The kernel names nobody, but takes the largest.
func (w *worker) victim(p *process, outcome workflow.Outcome) bool {
	peak := p.meter.usage().PeakMemory
	if limit := workflow.Size(p.task.Needs.MemoryBytes); killed(outcome) || limit > 0 {
		return killed(outcome) || peak >= limit-limit/10
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, other := range w.running {
		if workflow.Size(other.meter.sampled.Load()) > peak {
			return false
		}
	}
	// An attempt that has already taken the blame set the bar.
	blamed := peak >= w.lastVictim/2
	if blamed {
		w.lastVictim = peak
	}
	return blamed
}
