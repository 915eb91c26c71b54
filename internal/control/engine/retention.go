package engine

import (
	"context"
	"log/slog"
	"time"

	"sluice/internal/workflow"
)

// Retain removes each run once it has been over for a period, until ctx ends. A restored
// run gets the whole period again. Between removals it sleeps.
func (e *Engine) Retain(ctx context.Context, period time.Duration) {
	since := func(r *workflow.Run) workflow.Instant { return max(r.EndedAt, r.RestoredAt) }
	gap := min(period, time.Hour) // as each removal rewrites the files
	for {
		var expired []workflow.RunID
		due, err := ask(ctx, e, func() (workflow.Instant, error) {
			expired = e.endedBy(now().Add(-period), since)
			oldest := now()
			for i := range e.runs.records {
				if record := &e.runs.records[i]; record.Settled {
					oldest = min(oldest, since(record))
				}
			}
			return oldest.Add(period), nil
		})
		if err != nil {
			return
		}
		pause := max(gap, due.Sub(now()))
		if expired != nil {
			if _, err := e.remove(ctx, expired, Removal{OlderThan: period}); err != nil && ctx.Err() == nil {
				slog.Warn("cannot remove the runs that are past their retention", "error", err)
			}
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}
