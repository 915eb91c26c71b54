package worker

import (
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	pb "sluice/api/sluice/v1"
	"sluice/internal/workflow"
)

// announceAfter spares the engine one message for each very short job.
const announceAfter = 100 * time.Millisecond

// admit records that a claimed task starts, and returns it unless that failed.
// The caller holds mu.
func (w *worker) admit(task *pb.Task) *process {
	key := keyFromWire(task.Key)
	p := &process{
		key: key, task: task, context: w.contexts[key.Run], pilotFolder: w.post.Folder,
		started: &pb.Report{Key: task.Key, Host: w.host, StartedUnixNanos: time.Now().UnixNano()},
		spawned: make(chan struct{}), stopped: make(chan struct{}), dead: make(chan struct{}),
	}
	if err := w.journal.put(&pb.JournalEntry{Report: p.started}); err != nil {
		w.finish(p.started, workflow.Outcome{Cause: workflow.NodeFailure, Detail: "the worker could not write its journal: " + err.Error()}, workflow.Usage{})
		return nil
	}
	w.running[key], p.share = p, w.take(task)
	select {
	case w.wake <- struct{}{}:
	default:
	}
	return p
}

// supervise runs an attempt, and then whichever its end makes room for.
func (w *worker) supervise(p *process) {
	for p != nil {
		outcome := w.run(p)
		usage := p.meter.usage()
		w.mu.Lock()
		delete(w.running, p.key)
		w.release(p.share)
		w.finish(p.started, outcome, usage)
		p = w.next()
		w.advance()
		w.mu.Unlock()
	}
}

func (w *worker) run(p *process) workflow.Outcome {
	kills := oomKills()
	if err := w.spawn(p); err != nil {
		return workflow.Outcome{Cause: workflow.CannotStart, Detail: err.Error()}
	}
	w.mu.Lock()
	// Without this, a successor would still find the job by its environment.
	_ = w.journal.put(&pb.JournalEntry{Report: p.started, Pid: int32(p.pid), UptimeNanos: int64(uptime())})
	w.mu.Unlock()
	defer time.AfterFunc(announceAfter, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.running[p.key] == p {
			w.news.Reports = append(w.news.Reports, p.started)
			w.advance()
		}
	}).Stop()
	outcome := p.await()
	ownEnd := outcome.Cause == workflow.Success || outcome.Cause == workflow.ExitCode || outcome.Cause == workflow.Signal
	if ownEnd && oomKills() > kills && w.victim(p, outcome) {
		return workflow.Outcome{Cause: workflow.OutOfMemory}
	}
	return outcome
}

// spawn lets several jobs start at once if they agree on the umask, which belongs
// to the whole process. The worker gives its own files explicit modes.
func (w *worker) spawn(p *process) error {
	for w.spawning.RLock(); w.umask != int(p.context.Umask); w.spawning.RLock() {
		w.spawning.RUnlock()
		w.spawning.Lock()
		w.umask = int(p.context.Umask)
		syscall.Umask(w.umask)
		w.spawning.Unlock()
	}
	defer w.spawning.RUnlock()
	return p.spawn(w.devNull)
}

func uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // Linux always has this clock
	return time.Duration(now.Nano())
}

// finish records an attempt's end. The caller holds mu.
func (w *worker) finish(started *pb.Report, outcome workflow.Outcome, usage workflow.Usage) {
	report := &pb.Report{
		Key: started.Key, Host: started.Host, StartedUnixNanos: started.StartedUnixNanos, EndedUnixNanos: time.Now().UnixNano(),
		Cause: int32(outcome.Cause), Code: outcome.Code, Detail: strings.ToValidUTF8(outcome.Detail, "?"),
		PeakMemoryBytes: int64(usage.PeakMemory), CpuNanos: int64(usage.CPU),
	}
	// If neither works, Run tries again before it leaves.
	_ = w.journal.put(&pb.JournalEntry{Report: report})
	if w.stream == nil {
		_ = w.journal.sync()
	}
	w.news.Reports = append(w.news.Reports, report)
}
