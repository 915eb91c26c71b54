package engine

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"sluice/internal/interface/worker"
	"sluice/internal/workflow"
)

// runLocally gives the test job to a worker of its own, so that it waits behind no run.
func (t *trial) runLocally(ctx context.Context) {
	only := oneTask{t.submission().Tasks[0], t.spec.Context, make(chan workflow.Outcome, 1)}
	defer t.discard(ctx, t.handle, false)
	ctx, cancel := context.WithTimeout(ctx, t.Timeout)
	defer cancel()
	switch outcome, err := only.run(ctx, t.engine.home.State); {
	case err != nil:
		t.find(checkJob, Problem, "a worker cannot run here: "+err.Error(), "look at the limits on your processes and files, with ulimit -a")
	case outcome.Cause != workflow.Success:
		t.find(checkJob, Problem, fmt.Sprint("the test job failed: ", outcome, lastOutput(only.task.LogPath)), "see that /bin/bash starts with this environment")
	default:
		t.sound(checkJob, "a worker ran the test job")
	}
}

// A oneTask is the engine of a worker with one task.
type oneTask struct {
	task    workflow.Task
	context workflow.Context
	ended   chan workflow.Outcome
}

func (o oneTask) run(ctx context.Context, parent string) (none workflow.Outcome, err error) {
	dir, err := os.MkdirTemp(parent, "doctor-")
	if err != nil {
		return none, err
	}
	defer os.RemoveAll(dir)
	stop, err := worker.Listen(dir, filepath.Join(dir, "worker.sock"), o)
	if err != nil {
		return none, err
	}
	defer stop()
	var stderr strings.Builder
	cmd := workerProcess(dir, &stderr)
	if err := cmd.Start(); err != nil {
		return none, err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(os.Interrupt); stop() })()
	err = cmd.Wait()
	select {
	case outcome := <-o.ended:
		if ctx.Err() != nil {
			outcome = workflow.Outcome{Cause: workflow.Timeout}
		}
		return outcome, nil
	default:
		return none, fmt.Errorf("%w %s", cmp.Or(ctx.Err(), err, worker.ErrUnreachable), strings.TrimSpace(stderr.String()))
	}
}

func (o oneTask) Attached(link *worker.Link, _ time.Duration, _ []workflow.Report) {
	link.Start(o.task, o.context, o.task.Resources.Amount())
}

func (o oneTask) Heard(link *worker.Link, news workflow.News) {
	for _, report := range news.Reports {
		if report.Outcome.Cause != workflow.NotEnded && len(o.ended) == 0 {
			o.ended <- report.Outcome
			link.Dismiss()
		}
	}
}

func (oneTask) Detached(*worker.Link, bool) {}
