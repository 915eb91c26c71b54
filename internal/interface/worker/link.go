package worker

import (
	"fmt"
	"os"
	"sync"

	"google.golang.org/grpc"

	pb "sluice/api/sluice/v1"
	"sluice/internal/interface/socket"
	"sluice/internal/workflow"
)

// window is fixed, which turns off the pings with which gRPC would size it.
const window = 4 << 20

// Events is told, in order, what happens on each Link.
type Events interface {
	// Attached brings all that the worker holds.
	Attached(*Link, []workflow.Report)
	// Reported brings news, and the tasks that the worker gives back unstarted.
	Reported(link *Link, reports []workflow.Report, returned []workflow.AttemptKey)
	Detached(*Link)
}

// Listen lets the worker of dir attach through a socket, until stop is called.
func Listen(dir, path string, events Events) (stop func(), err error) {
	// Writing only a change lets an engine start on a full disk.
	if old, _ := os.ReadFile(addressFile(dir)); string(old) != path {
		if err := os.WriteFile(addressFile(dir), []byte(path), 0o600); err != nil {
			return nil, err
		}
	}
	listener, err := socket.Listen(path)
	if err != nil {
		return nil, err
	}
	server := grpc.NewServer(grpc.MaxRecvMsgSize(maxMessage), grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window))
	pb.RegisterDispatchServer(server, dispatch{events: events})
	go func() { _ = server.Serve(listener) }() // it returns when stopped
	return server.Stop, nil
}

type dispatch struct {
	pb.UnimplementedDispatchServer
	events Events
}

func (d dispatch) Attach(stream pb.Dispatch_AttachServer) error {
	hello, err := stream.Recv()
	if err != nil {
		return err
	}
	if hello.Version != version {
		return fmt.Errorf("the worker speaks version %d and the engine %d", hello.Version, version)
	}
	link := &Link{pending: new(pb.Orders), wake: make(chan struct{}, 1), introduced: map[workflow.RunID]bool{}}
	go link.deliver(stream)
	d.events.Attached(link, each(hello.Reports, reportFromWire))
	defer d.events.Detached(link)
	for {
		message, err := stream.Recv()
		if err != nil {
			return err
		}
		d.events.Reported(link, each(message.Reports, reportFromWire), each(message.Returned, keyFromWire))
	}
}

// A Link carries orders to one worker. No method waits for the worker; what a
// broken link loses is put right when the worker attaches again.
type Link struct {
	mu         sync.Mutex
	pending    *pb.Orders
	introduced map[workflow.RunID]bool
	wake       chan struct{}
}

// Start orders a task, which runs in its run's context once it fits in capacity.
func (l *Link) Start(task workflow.Task, context workflow.Context, capacity workflow.NodeKind) {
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

// Confirm lets the worker forget attempts whose ends have been saved.
func (l *Link) Confirm(keys []workflow.AttemptKey) {
	l.order(func(o *pb.Orders) { o.Confirmed = append(o.Confirmed, each(keys, keyToWire)...) })
}

// Forget lets the worker drop a run's context.
func (l *Link) Forget(run workflow.RunID) {
	l.order(func(o *pb.Orders) {
		delete(l.introduced, run)
		o.FinishedRuns = append(o.FinishedRuns, string(run))
	})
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
