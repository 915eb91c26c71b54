package engine

import (
	"bytes"
	"cmp"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"sluice/internal/workflow"
)

// localWorker is the engine's view of the process that is its local site.
type localWorker struct {
	spawning bool // a child of ours lives, or has only just ended
	pause    time.Duration
}

var localID workflow.WorkerID

// spawnWorker starts a worker. If one from before a restart is still there, the
// new one leaves at once and the old one soon attaches.
func (e *Engine) spawnWorker() {
	const shortest, longest = 20 * time.Millisecond, 5 * time.Second
	e.local.spawning = true
	e.local.pause = min(max(2*e.local.pause, shortest), longest)
	pause := e.local.pause
	go func() {
		var stderr bytes.Buffer
		reason := ""
		if err := workerProcess(e.home.Dir, &stderr).Run(); err != nil {
			reason = cmp.Or(strings.TrimSpace(stderr.String()), err.Error())
			slog.Error("the local worker ended", "error", reason)
		} else if pause > time.Second {
			reason = "an earlier one, perhaps on another host, still has jobs and cannot reach this engine"
		}
		e.post(func() {
			if e.links[localID] == nil {
				e.core.Detached(localID, reason)
			}
		})
		time.Sleep(pause)
		e.post(func() { e.local.spawning = false })
	}()
}

func workerProcess(dir string, stderr io.Writer) *exec.Cmd {
	return &exec.Cmd{
		Path: "/proc/self/exe", // the file may have been replaced
		Args: []string{os.Args[0], WorkerCommand, dir},
		Env:  workflow.Environment(os.Environ()).WithoutBatchVariables(nil),
		Dir:  "/", Stderr: stderr, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
}
