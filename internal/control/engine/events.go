package engine

import (
	"context"

	"sluice/internal/workflow"
)

// Events lists the history of a run or, if none is named, of all. The first page starts at 0.
func (e *Engine) Events(ctx context.Context, ref string, start, size int) (page Page[workflow.Event], err error) {
	id, err := ask(ctx, e, func() (workflow.RunID, error) {
		if ref == "" {
			return "", nil
		}
		return e.resolve(ref)
	})
	if err == nil {
		page.Items, err = e.store.Events(id, uint64(start), size+1)
	}
	if len(page.Items) > size {
		page.Items, page.Next = page.Items[:size], int(page.Items[size].Number)
	}
	return page, err
}

// publish passes on events that have been saved.
func (e *Engine) publish(events []workflow.Event) {
	for _, event := range events {
		if event.Kind.Announced() {
			e.announce(event)
		}
	}
}
