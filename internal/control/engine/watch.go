package engine

import (
	"context"
	"fmt"

	"sluice/internal/processing/core"
	"sluice/internal/workflow"
)

const jobsPerUpdate = 1000

// An Update is a run's state, with the jobs that changed since the one before.
type Update struct {
	Run    core.Summary
	Jobs   []core.JobView
	Cursor string
	// Resync says that earlier changes are not to be had.
	Resync bool

	next core.Cursor
	last bool
}

// Watch sends a run's state now and after each change, until it has ended. The
// loop never waits for send; a watcher that falls far behind is told to resync.
func (e *Engine) Watch(ctx context.Context, ref, cursor string, withJobs bool, send func(Update) error) error {
	f, err := e.find(ctx, ref)
	if err != nil {
		return err
	}
	if f.Run == nil {
		return send(Update{Run: core.Summary{Run: f.record}, Resync: true})
	}
	from, first, before := e.parseCursor(f.record.ID, cursor), true, core.Summary{}
	for {
		update, err := await(ctx, e, func() (Update, error) {
			if !first && from == f.Cursor() && before.Trouble == f.Trouble() && before.State == f.Phase() {
				return Update{}, errNotYet
			}
			return changesOf(f.Run, from, withJobs), nil
		})
		if err != nil {
			return err
		}
		from, first, before = update.next, false, update.Run
		update.Cursor = fmt.Sprintf("%s %s %d", f.record.ID, e.life, from)
		if err := send(update); err != nil || update.last {
			return err
		}
	}
}

func changesOf(run *core.Run, from core.Cursor, withJobs bool) Update {
	update := Update{Run: run.Summary(), next: run.Cursor(), Resync: from < 0}
	if withJobs {
		jobs, next, ok := run.Changed(from, jobsPerUpdate)
		update.next, update.Resync = next, !ok
		for _, j := range jobs {
			update.Jobs = append(update.Jobs, run.Job(j))
		}
	}
	update.last = update.Run.State.Ended() && update.next == run.Cursor()
	return update
}

// parseCursor returns -1 for one that this engine did not give out for this run.
func (e *Engine) parseCursor(id workflow.RunID, cursor string) core.Cursor {
	var at core.Cursor
	if _, err := fmt.Sscanf(cursor, fmt.Sprintf("%s %s %%d", id, e.life), &at); err != nil {
		return -1
	}
	return at
}
