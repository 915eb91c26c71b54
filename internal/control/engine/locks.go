package engine

import (
	"sync"

	"sluice/internal/workflow"
)

// runLocks has a lock for each run that has been steered.
type runLocks struct{ locks sync.Map }

func (l *runLocks) lock(id workflow.RunID) (unlock func()) {
	stored, _ := l.locks.LoadOrStore(id, new(sync.Mutex))
	mu := stored.(*sync.Mutex)
	mu.Lock()
	return mu.Unlock
}
