package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"sluice/internal/interface/worker"
	"sluice/internal/processing/core"
	"sluice/internal/workflow"
)

// WorkerCommand is the argument with which this program calls RunWorker.
const WorkerCommand = "worker"

// RunWorker is the main function of the process that an engine starts as its
// local site, given the arguments after WorkerCommand.
func RunWorker(ctx context.Context, args []string) error {
	if len(args) != 1 {
		return errors.New("the engine starts its own worker")
	}
	return worker.Run(ctx, args[0])
}

// localWorker is the engine's view of that process.
type localWorker struct {
	link     *worker.Link // nil while there is none
	spawning bool         // a child of ours lives, or has only just ended
	pause    time.Duration
	ended    []workflow.AttemptKey // to be confirmed once saved
}

func (e *Engine) orderWorker(actions core.Actions) {
	link := e.local.link
	if link == nil {
		if e.core.NeedsWorker() && !e.local.spawning {
			e.spawnWorker()
		}
		return
	}
	for _, task := range actions.Start {
		run := e.core.Run(task.Key.Run)
		link.Start(task, run.Spec().Context, run.Machine())
	}
	for _, key := range actions.Kill {
		link.Kill(key)
	}
}

func (e *Engine) confirmToWorker() {
	if e.local.link != nil && len(e.local.ended) > 0 {
		e.local.link.Confirm(e.local.ended)
		e.local.ended = nil
	}
}

// spawnWorker starts a worker. If one from before a restart is still there, the
// new one leaves at once and the old one soon attaches.
func (e *Engine) spawnWorker() {
	const shortest, longest = 20 * time.Millisecond, 5 * time.Second
	e.local.spawning = true
	e.local.pause = min(max(2*e.local.pause, shortest), longest)
	pause := e.local.pause
	go func() {
		var stderr bytes.Buffer
		cmd := &exec.Cmd{
			Path: "/proc/self/exe", // the file may have been replaced
			Args: []string{os.Args[0], WorkerCommand, e.home.Dir},
			Env:  workflow.Environment(os.Environ()).WithoutBatchVariables(nil),
			Dir:  "/", Stderr: &stderr, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
		}
		reason := ""
		if err := cmd.Run(); err != nil {
			reason = cmp.Or(strings.TrimSpace(stderr.String()), err.Error())
			slog.Error("the local worker ended", "error", reason)
		} else if pause > time.Second {
			reason = "an earlier one, perhaps on another host, still has jobs and cannot reach this engine"
		}
		e.post(func() {
			if e.local.link == nil {
				e.core.WorkerDetached(reason)
			}
		})
		time.Sleep(pause)
		e.post(func() { e.local.spawning = false })
	}()
}

type workerEvents struct{ *Engine }

func (e workerEvents) Attached(link *worker.Link, reports []workflow.Report) {
	e.post(func() {
		e.local.link = link
		e.core.WorkerAttached(reports)
		e.noteEnds(reports)
	})
}

func (e workerEvents) Reported(link *worker.Link, reports []workflow.Report, returned []workflow.AttemptKey) {
	e.post(func() {
		if link != e.local.link {
			return
		}
		for _, report := range reports {
			e.core.Observe(report)
		}
		e.core.Returned(returned)
		e.noteEnds(reports)
		e.local.pause = 0
	})
}

func (e workerEvents) Detached(link *worker.Link) {
	e.post(func() {
		if link == e.local.link {
			e.local.link = nil
			e.core.WorkerDetached("")
		}
	})
}

func (e *Engine) noteEnds(reports []workflow.Report) {
	for _, report := range reports {
		if report.Outcome.Cause != workflow.NotEnded {
			e.local.ended = append(e.local.ended, report.Key)
		}
	}
}
