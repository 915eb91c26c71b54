package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"sluice/internal/interface/worker"
	"sluice/internal/processing/core"
	"sluice/internal/workflow"
)

// WorkerCommand is the argument with which this program calls RunWorker.
const WorkerCommand = worker.Command

// ErrUnreachable is RunWorker's error in a pilot that cannot reach the engine.
var ErrUnreachable = worker.ErrUnreachable

// RunWorker is a worker's main function, given the arguments after WorkerCommand:
// a folder and, in a pilot, the element, the node and the time at which to leave.
func RunWorker(ctx context.Context, args []string) error {
	switch len(args) {
	case 1:
		return worker.Run(ctx, args[0])
	case 4:
		post, until := worker.Post{Folder: args[0]}, int64(0)
		if _, err := fmt.Sscan(strings.Join(args[1:], " "), &post.Element, &post.Node, &until); err != nil {
			return err
		}
		post.Until = time.Unix(until, 0)
		return worker.RunPilot(ctx, post)
	}
	return errors.New("the engine starts its own workers")
}

// A link is an attached worker.
type link struct {
	*worker.Link
	ended []workflow.AttemptKey // to be confirmed once saved
}

func (e *Engine) orderWorkers(actions core.Actions) {
	if e.links[localID] == nil && e.core.NeedsWorker() && !e.local.spawning {
		e.spawnWorker()
	}
	for _, start := range actions.Start {
		l, context := e.links[start.Worker], e.core.Run(start.Task.Key.Run).Spec().Context
		if start.Worker == localID {
			l.Start(start.Task, context, start.Capacity)
			continue
		}
		// With many workers, only the database can say which of them to ask after a crash.
		e.afterSave(func() {
			if key := start.Task.Key; e.core.Wanted(key) {
				l.Start(start.Task, context, start.Capacity)
			} else {
				go workerEvents{e}.Heard(l.Link, workflow.News{Returned: []workflow.AttemptKey{key}})
			}
		})
		e.saveSoon()
	}
	for _, kill := range actions.Kill {
		if l := e.links[kill.Worker]; l != nil {
			l.Kill(kill.Key)
		}
	}
	for _, freeze := range actions.Freeze {
		if l := e.links[freeze.Worker]; l != nil {
			l.Freeze(freeze.Key, freeze.Frozen)
		}
	}
	for _, id := range actions.GiveBack {
		if l := e.links[id]; l != nil {
			l.GiveBack()
		}
	}
	for _, id := range actions.Dismiss {
		if l := e.links[id]; l != nil {
			l.Dismiss()
		}
	}
}

func (e *Engine) confirmToWorkers() {
	for _, l := range e.links {
		if len(l.ended) > 0 {
			l.Confirm(l.ended)
			l.ended = nil
		}
	}
}

type workerEvents struct{ *Engine }

func (e workerEvents) Attached(from *worker.Link, timeLeft time.Duration, reports []workflow.Report) {
	e.post(func() {
		if !e.core.Attached(from.Worker, timeLeft, reports) {
			from.Dismiss()
			return
		}
		e.links[from.Worker] = &link{Link: from}
		e.links[from.Worker].note(reports)
	})
}

func (e workerEvents) Heard(from *worker.Link, news workflow.News) {
	e.post(func() {
		if l := e.links[from.Worker]; l != nil && l.Link == from {
			e.core.Heard(from.Worker, news)
			l.note(news.Reports)
			if from.Worker == localID {
				e.local.pause = 0
			}
		}
	})
}

func (e workerEvents) Detached(from *worker.Link, left bool) {
	e.post(func() {
		if l := e.links[from.Worker]; l == nil || l.Link != from {
			return
		}
		delete(e.links, from.Worker)
		if left {
			e.core.Left(from.Worker)
		} else {
			e.core.Detached(from.Worker, "")
		}
	})
}

func (l *link) note(reports []workflow.Report) {
	for _, report := range reports {
		if report.Outcome.Cause != workflow.NotEnded {
			l.ended = append(l.ended, report.Key)
		}
	}
}
