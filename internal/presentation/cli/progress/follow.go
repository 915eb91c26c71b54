// Package progress shows a run as it goes: redrawn in place on a terminal, and
// as lines that suit a log file anywhere else.
package progress

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/cli/text"
	"sluice/internal/presentation/client"
)

// A display is one way of showing a run. Its calls to the engine may fail, since
// the engine may die; it then catches up at a later call.
type display interface {
	// update takes in a change.
	update(ctx context.Context, engine *client.Client, u *pb.Update)
	// refresh is called at a steady pace.
	refresh(ctx context.Context, engine *client.Client)
	// erase makes way for other output.
	erase()
	// finish prints whatever is still owed, once the run has ended.
	finish(ctx context.Context, engine *client.Client) error
}

// An event is an update, a notice for the user, or the error that ended the watch.
type event struct {
	update *pb.Update
	notice string
	err    error
}

// Follow shows a run until it has ended, and returns its last state. Attempts that
// ended before since are no news.
func Follow(ctx context.Context, out *text.Printer, engine *client.Client, run *pb.Run, since time.Time) (*pb.Run, error) {
	_ = out.Flush()
	defer out.Flush()

	var (
		view     display
		pace     = logPace
		everyJob bool
		suspend  = make(chan os.Signal, 1)
	)
	if out.IsTerminal() {
		view, pace = &live{out: out, run: run}, framePace
		signal.Notify(suspend, syscall.SIGTSTP)
		defer signal.Stop(suspend)
	} else {
		everyJob = run.Jobs <= smallRun
		view = newLog(out, run, everyJob, since)
	}
	ticks := time.NewTicker(pace)
	defer ticks.Stop()

	// Only the watch may start an engine, for only it learns of a deliberate stop.
	lookups := engine.Passive()
	defer lookups.Close()
	notify := engine.Notify
	for events := watch(ctx, engine, run.Id, everyJob); ; _ = out.Flush() {
		select {
		case e, watching := <-events:
			switch {
			case !watching:
				view.erase()
				return run, view.finish(ctx, engine)
			case e.err != nil:
				view.erase()
				return nil, e.err
			case e.update != nil:
				run = e.update.Run
				view.update(ctx, lookups, e.update)
			default:
				view.erase()
				notify(e.notice)
			}
		case <-ticks.C:
			view.refresh(ctx, lookups)
		case <-suspend:
			view.erase()
			_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		}
	}
}

// watch has the use of engine until it has closed the channel or sent an error.
func watch(ctx context.Context, engine *client.Client, run string, withJobs bool) <-chan event {
	events := make(chan event)
	go func() {
		defer close(events)
		notify := engine.Notify
		engine.Notify = func(notice string) { events <- event{notice: notice} }
		var failure error
		var state pb.RunState
		for update, err := range engine.Watch(ctx, run, withJobs) {
			if failure = err; err != nil {
				break
			}
			events <- event{update: update}
			if notice := standstill(update.Run); notice != "" && update.Run.State != state {
				events <- event{notice: notice}
			}
			state = update.Run.State
		}
		engine.Notify = notify
		if failure != nil {
			events <- event{err: failure}
		}
	}()
	return events
}
