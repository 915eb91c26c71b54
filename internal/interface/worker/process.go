package worker

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	pb "sluice/api/sluice/v1"
	"sluice/internal/interface/proctree"
	"sluice/internal/workflow"
)

const (
	// announceAfter spares the engine one message for each very short job.
	announceAfter = 20 * time.Millisecond
	// killGrace is the time between SIGTERM and SIGKILL.
	killGrace = 5 * time.Second
	// outputGrace lets a filter in the background write its last lines.
	outputGrace = time.Second
	// shutdownGrace lets us hear of a shutdown that reached the job first.
	shutdownGrace = 250 * time.Millisecond
)

// A process is a running attempt. It has a session of its own, named by pid.
type process struct {
	pid     int
	key     string
	task    *pb.Task
	started *pb.Report
	exited  chan syscall.WaitStatus
	stopped chan workflow.Outcome
	output  *output
}

// stop asks for the attempt to be killed. The first reason stands.
func (p *process) stop(reason workflow.Outcome) {
	select {
	case p.stopped <- reason:
	default:
	}
}

// owns reports whether a process is in the attempt's session, or has left it and
// its parent behind.
func (p *process) owns(other proctree.Process) bool {
	return other.Session == p.pid || other.Parent == self && other.Variable(workflow.AttemptVariable) == p.key
}

var self = os.Getpid()

// start runs a claimed task. The caller holds mu, so reap cannot miss it.
func (w *worker) start(task *pb.Task) {
	key := keyFromWire(task.Key)
	p := &process{
		key: key.String(), task: task, started: &pb.Report{Key: task.Key, Host: w.host, StartedUnixNanos: time.Now().UnixNano()},
		exited: make(chan syscall.WaitStatus, 1), stopped: make(chan workflow.Outcome, 1),
	}
	err := w.journal.put(&pb.JournalEntry{Report: p.started})
	if err != nil {
		w.finish(p.started, workflow.Outcome{Cause: workflow.NodeFailure, Detail: "the worker could not write its journal: " + err.Error()})
		return
	}
	if err := p.spawn(w.contexts[key.Run], w.devNull); err != nil {
		w.finish(p.started, workflow.Outcome{Cause: workflow.CannotStart, Detail: err.Error()})
		return
	}
	w.running[p.pid] = p
	// Without this, a successor would still find the job by its environment.
	_ = w.journal.put(&pb.JournalEntry{Report: p.started, Pid: int32(p.pid), UptimeNanos: int64(uptime())})
	select {
	case w.wake <- struct{}{}:
	default:
	}
	go w.supervise(p)
}

func (p *process) spawn(context workflow.Context, stdin *os.File) error {
	out, writeEnd, err := newOutput(string(p.task.LogPath))
	if err != nil {
		return err
	}
	defer syscall.Close(writeEnd)
	argv, dir := each(p.task.Argv, toString), string(p.task.Directory)
	syscall.Umask(int(context.Umask)) // the worker gives its own files explicit modes
	p.pid, err = syscall.ForkExec(argv[0], argv, &syscall.ProcAttr{
		Dir:   dir,
		Env:   overlay(context.Env, p.task.Variables),
		Files: []uintptr{stdin.Fd(), uintptr(writeEnd), uintptr(writeEnd)},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	p.output = out
	if err == nil {
		return nil
	}
	if _, dirErr := os.Stat(dir + "/."); dirErr != nil {
		return fmt.Errorf("cannot enter %s: %w", dir, errors.Unwrap(dirErr))
	}
	return &fs.PathError{Op: "running", Path: argv[0], Err: err}
}

func overlay(base workflow.Environment, variables [][]byte) []string {
	overridden := make(map[string]bool, len(variables))
	for _, v := range variables {
		name, _, _ := bytes.Cut(v, []byte("="))
		overridden[string(name)] = true
	}
	env := slices.DeleteFunc(slices.Clone(base), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return overridden[name]
	})
	return append(env, each(variables, toString)...)
}

func (w *worker) supervise(p *process) {
	announce := time.AfterFunc(announceAfter, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.running[p.pid] == p {
			w.news.Reports = append(w.news.Reports, p.started)
			w.advance()
		}
	})
	outcome := p.await()
	announce.Stop()
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.running, p.pid)
	w.finish(p.started, outcome)
	w.advance()
}

// await returns once the attempt has ended and its processes are gone.
func (p *process) await() workflow.Outcome {
	if walltime := time.Duration(p.task.WalltimeNanos); walltime > 0 {
		defer time.AfterFunc(walltime, func() { p.stop(workflow.Outcome{Cause: workflow.Timeout}) }).Stop()
	}
	var outcome workflow.Outcome
	select {
	case status := <-p.exited:
		outcome = p.outcomeOf(status)
	case outcome = <-p.stopped:
		p.output.abandon()
		p.terminate(outcome.Cause != workflow.OutOfMemory)
	}
	if !p.output.drained(outputGrace) {
		proctree.Kill(p.owns)
		p.output.finish()
		select {
		case <-p.output.done:
		case <-p.stopped:
			p.output.abandon()
		}
	}
	_ = syscall.Kill(-p.pid, syscall.SIGKILL) // the patrol finds any that left the group
	<-p.output.done
	if err := p.output.err; err != nil && outcome.Cause == workflow.Success {
		// As if the command's own write had failed.
		return workflow.Outcome{Cause: workflow.ExitCode, Code: 1, Detail: "its output could not be written: " + err.Error()}
	}
	return outcome
}

func (p *process) outcomeOf(status syscall.WaitStatus) workflow.Outcome {
	outcome := workflow.Exited(status.ExitStatus())
	if status.Signaled() {
		outcome = workflow.Outcome{Cause: workflow.Signal, Code: int32(status.Signal()), Detail: unix.SignalName(status.Signal())}
	}
	if outcome.Terminated() {
		select {
		case outcome = <-p.stopped:
		case <-time.After(shutdownGrace):
		}
	}
	return outcome
}

// terminate kills the attempt's whole tree, after a warning if gently.
func (p *process) terminate(gently bool) {
	// A process loses its tie to the attempt if its parent dies first.
	family := proctree.Scan().Family(p.owns)
	known := map[int]time.Duration{}
	for _, member := range family {
		known[member.PID] = member.Started
	}
	owns := func(other proctree.Process) bool {
		started, ok := known[other.PID]
		return ok && started == other.Started || p.owns(other)
	}
	if gently {
		family.Signal(syscall.SIGTERM)
		family.Signal(syscall.SIGCONT)
		deadline := time.Now().Add(killGrace)
		for pause := 2 * time.Millisecond; len(family) > 0 && time.Now().Before(deadline); pause = min(2*pause, time.Second/2) {
			time.Sleep(pause)
			family = proctree.Scan().Family(owns)
		}
	}
	proctree.Kill(owns)
}

func childSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGCHLD)
	return signals
}

// reap collects every child, adopted ones too.
func (w *worker) reap(signals <-chan os.Signal) {
	for range signals {
		for {
			var status syscall.WaitStatus
			pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
			if pid <= 0 {
				break
			}
			w.mu.Lock()
			if p := w.running[pid]; p != nil {
				p.exited <- status
			}
			w.mu.Unlock()
		}
	}
}

func uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // Linux always has this clock
	return time.Duration(now.Nano())
}
