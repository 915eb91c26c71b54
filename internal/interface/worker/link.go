package worker

import (
	"sync"

	pb "sluice/api/sluice/v1"
	"sluice/internal/workflow"
)

// A Link carries orders to one worker, from one goroutine.
// No method waits for the worker; what a
// broken link loses is put right when the worker attaches again.
type Link struct {
	Worker workflow.WorkerID

	mu         sync.Mutex
	pending    *pb.Orders
	introduced map[workflow.RunID]bool
	wake       chan struct{}
}

// Start orders a task, which runs in its run's context once it fits in capacity.
func (l *Link) Start(task workflow.Task, context workflow.Context, capacity workflow.Amount) {
	l.order(func(o *pb.Orders) {
		if run := task.Key.Run; !l.introduced[run] {
			l.introduced[run] = true
			o.Contexts = append(o.Contexts, &pb.RunContext{Run: string(run), Environment: each(context.Env, toBytes), Umask: context.Umask, StackLimit: context.StackLimit})
		}
		o.Start = append(o.Start, taskToWire(task, capacity))
	})
}

// Kill orders an attempt to be stopped.
func (l *Link) Kill(key workflow.AttemptKey) {
	l.order(func(o *pb.Orders) { o.Kill = append(o.Kill, keyToWire(key)) })
}

// Freeze orders an attempt's processes to be stopped, or continued.
func (l *Link) Freeze(key workflow.AttemptKey, frozen bool) {
	l.order(func(o *pb.Orders) { o.Freeze = append(o.Freeze, &pb.Freeze{Key: keyToWire(key), Frozen: frozen}) })
}

// GiveBack asks for the tasks that have not started.
func (l *Link) GiveBack() { l.order(func(o *pb.Orders) { o.GiveBack = true }) }

// Confirm lets the worker forget attempts whose ends have been saved.
func (l *Link) Confirm(keys []workflow.AttemptKey) {
	l.order(func(o *pb.Orders) { o.Confirmed = append(o.Confirmed, each(keys, keyToWire)...) })
}

// Dismiss tells the worker to stop whatever it has and leave.
func (l *Link) Dismiss() { l.order(func(o *pb.Orders) { o.Leave = true }) }

// Forget lets the worker drop a run's context.
func (l *Link) Forget(run workflow.RunID) {
	if l.introduced[run] {
		delete(l.introduced, run)
		l.order(func(o *pb.Orders) { o.FinishedRuns = append(o.FinishedRuns, string(run)) })
	}
}

func (l *Link) order(add func(*pb.Orders)) {
	l.mu.Lock()
	add(l.pending)
	l.mu.Unlock()
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *Link) deliver(stream pb.Dispatch_AttachServer) {
	for {
		select {
		case <-stream.Context().Done():
			return
		case <-l.wake:
		}
		l.mu.Lock()
		orders := l.pending
		l.pending = new(pb.Orders)
		l.mu.Unlock()
		if stream.Send(orders) != nil {
			return
		}
	}
}
