// Package worker runs jobs as processes. A worker is a process of its own, which
// outlives its engine; a Link is the engine's end of their connection.
package worker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "sluice/api/sluice/v1"
	"sluice/internal/interface/socket"
	"sluice/internal/workflow"
)

const (
	redialPause = 100 * time.Millisecond
	maxMessage  = 1 << 30
)

// addressFile says where the engine is, which may change when it restarts.
func addressFile(dir string) string { return filepath.Join(dir, "worker.address") }

type worker struct {
	post    Post // zero for the local worker
	host    string
	devNull *os.File
	wake    chan struct{} // tells the patrol that a job has started

	// spawning is read-locked while a child exists whose pid is not yet known.
	spawning sync.RWMutex
	umask    int

	provisions

	mu         sync.Mutex
	journal    *journal
	running    map[workflow.AttemptKey]*process
	stream     pb.Dispatch_AttachClient
	contexts   map[workflow.RunID]workflow.Context
	line       []waitingTask
	expiry     *time.Timer   // for the first in line
	news       *pb.Reports   // not yet sent
	lastVictim workflow.Size // the peak of the last attempt that the kernel killed in
	leaving    bool
}

// Run is the local worker's life, with its journal in dir. It returns when it has
// neither jobs nor an engine, or at once if another worker has the journal. When ctx
// ends, as the machine shuts down, it stops its jobs and records a node failure for each.
func Run(ctx context.Context, dir string) error {
	lock := lockOf(dir)
	if locked, err := lock.TryLock(); !locked {
		return err
	}
	defer lock.Close()
	w, err := newWorker(dir, Post{})
	if err != nil {
		return err
	}
	_, err = w.live(ctx, route{
		options: []grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials())},
		dial: func() (net.Conn, error) {
			address, _ := os.ReadFile(addressFile(dir))
			return socket.Dial(context.Background(), string(address))
		},
	})
	return err
}

func lockOf(dir string) *flock.Flock { return flock.New(filepath.Join(dir, "worker.lock")) }

// Gone waits for the local worker of dir to leave, and reports whether it has.
func Gone(dir string, patience time.Duration) bool {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	lock := lockOf(dir)
	defer lock.Close()
	free, _ := lock.TryLockContext(ctx, time.Millisecond)
	return free
}

// A route is how a worker finds its engine, and how long it waits for one while idle.
type route struct {
	dial                    func() (net.Conn, error)
	options                 []grpc.DialOption
	firstPatience, patience time.Duration
}

// live serves engines until it is time to go, and reports whether there ever was one.
func (w *worker) live(ctx context.Context, to route) (attached bool, err error) {
	w.buryOrphans()
	go w.patrol()
	context.AfterFunc(ctx, func() {
		reason := "the worker was told to shut down"
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			reason = "its pilot ran out of time"
		} else if w.post.Folder != "" {
			reason = "its pilot was cancelled, preempted or out of time"
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.leave(reason)
	})
	for giveUp := time.Now().Add(to.firstPatience); ; time.Sleep(redialPause) {
		answered, failure := w.serve(to)
		if attached = attached || answered; answered && failure == nil {
			giveUp = time.Now().Add(to.patience)
		}
		w.mu.Lock()
		if w.stream != nil {
			w.stream = nil
			w.giveBack()
			_ = w.journal.sync() // the engine may not have saved what it was last told
		}
		// Results that could not be written stay here until an engine has them.
		if len(w.running) == 0 && (w.leaving || time.Now().After(giveUp)) {
			killStrays()
			if err := w.closeJournal(); err == nil || len(w.journal.held) == 0 || w.leaving || errors.Is(err, fs.ErrNotExist) {
				return attached, failure
			}
		}
		w.mu.Unlock()
		if failure != nil {
			time.Sleep(time.Second) // the disk may be full
		}
	}
}

// closeJournal leaves just what the engine has not confirmed. A pilot's is needed
// even if empty, to show that nothing else started.
func (w *worker) closeJournal() error {
	if len(w.journal.held) == 0 && w.post.Folder == "" {
		return os.Remove(w.journal.path)
	}
	return w.journal.rewrite()
}

// leave stops every job as a node failure, and takes no more. The caller holds mu.
func (w *worker) leave(reason string) {
	w.leaving, w.news.Leaving = true, true
	for _, p := range w.running {
		p.stop(workflow.Outcome{Cause: workflow.NodeFailure, Detail: reason})
	}
	w.giveBack()
	w.advance()
}

func journalFile(dir string) string { return filepath.Join(dir, "worker.journal") }

func newWorker(dir string, post Post) (*worker, error) {
	// Each job keeps a thread in a system call, and the rest should not wait for those.
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 2)
	// Whatever a job's processes do to detach themselves, they end up as ours.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("becoming a subreaper: %w", err)
	}
	bootID, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return nil, err
	}
	w := &worker{post: post, running: map[workflow.AttemptKey]*process{}, umask: -1, wake: make(chan struct{}, 1), news: new(pb.Reports)}
	w.expiry = time.AfterFunc(longestWait, w.expire)
	if w.journal, err = openJournal(journalFile(dir), strings.TrimSpace(string(bootID))); err != nil {
		return nil, err
	}
	w.journal.remake = post.Folder != ""
	if w.host, err = os.Hostname(); err != nil {
		return nil, err
	}
	w.devNull, err = os.Open(os.DevNull)
	return w, err
}

// serve obeys one engine for as long as it is there. An error is this worker's
// own trouble, never the engine's absence.
func (w *worker) serve(to route) (answered bool, err error) {
	conn, err := to.dial()
	if err != nil {
		return false, nil
	}
	defer conn.Close()
	client, err := grpc.NewClient("passthrough:engine", append(to.options,
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return conn, nil }),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessage)))...)
	if err != nil {
		return false, err
	}
	defer client.Close()
	stream, err := pb.NewDispatchClient(client).Attach(context.Background())
	if err != nil {
		return false, nil
	}
	for w.greet(stream); ; answered = true {
		orders, err := stream.Recv()
		if err != nil {
			return answered, nil
		}
		if err := w.obey(orders); err != nil {
			return true, err
		}
	}
}

func (w *worker) greet(stream pb.Dispatch_AttachClient) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stream, w.contexts, w.news = stream, map[workflow.RunID]workflow.Context{}, new(pb.Reports)
	reports := each(w.journal.entries(), func(e *heldEntry) *pb.Report { return e.Report })
	hello := &pb.Reports{Version: version, Reports: reports, Element: w.post.Element, Node: w.post.Node, TimeLeftNanos: int64(time.Until(w.post.Until))}
	_ = stream.Send(hello) // Recv reports a broken stream
	w.news.Leaving = w.leaving
	w.advance()
}

func (w *worker) obey(orders *pb.Orders) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range orders.Contexts {
		w.contexts[workflow.RunID(c.Run)] = workflow.Context{Env: each(c.Environment, toString), Umask: c.Umask, StackLimit: c.StackLimit}
	}
	for _, key := range orders.Confirmed {
		delete(w.journal.held, keyFromWire(key))
	}
	if orders.Leave {
		w.leave("its pilot was taken to be over")
	}
	if err := w.claim(orders.Start); err != nil {
		return fmt.Errorf("claiming jobs: %w", err)
	}
	for _, key := range orders.Kill {
		if p := w.running[keyFromWire(key)]; p != nil {
			p.stop(workflow.Outcome{Cause: workflow.Cancellation})
		} else if held := w.journal.held[keyFromWire(key)]; held != nil && held.Report.Cause == 0 {
			w.giveBack()
		}
	}
	for _, order := range orders.Freeze {
		if p := w.running[keyFromWire(order.Key)]; p != nil {
			p.freeze(order.Frozen)
		}
	}
	if orders.GiveBack {
		w.giveBack()
	}
	for _, run := range orders.FinishedRuns {
		delete(w.contexts, workflow.RunID(run))
	}
	w.advance()
	return nil
}
