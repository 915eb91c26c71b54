package worker

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	pb "sluice/api/sluice/v1"
	"sluice/internal/interface/hardware"
	"sluice/internal/interface/proctree"
	"sluice/internal/workflow"
)

const (
	// killGrace is the time between SIGTERM and SIGKILL.
	killGrace = 5 * time.Second
	// outputGrace lets a filter in the background write its last lines.
	outputGrace = time.Second
	// shutdownGrace lets us hear of a shutdown that reached the job first.
	shutdownGrace = 250 * time.Millisecond
)

// A process is a running attempt. It has a session of its own, named by pid.
type process struct {
	key     workflow.AttemptKey
	task    *pb.Task
	context workflow.Context
	started *pb.Report

	pilotFolder string
	share       share
	meter       meter
	freezer     freezer
	visited     bool // by the patrol

	spawned chan struct{} // closed once the next two are set, if they ever are
	pid     int
	output  *output

	stopping sync.Once
	reason   workflow.Outcome // set before stopped is closed
	stopped  chan struct{}
	dead     chan struct{} // closed once stop has killed the tree
}

func (p *process) packed() bool { return p.pilotFolder != "" }

// owns reports whether a process is in the attempt's session, or has left it and
// its parent behind. In a pilot, srun has the batch system start some of them.
func (p *process) owns(other proctree.Process) bool {
	return other.Session == p.pid || (other.Parent == self || p.packed()) && other.Variable(workflow.AttemptVariable) == p.key.String()
}

var self = os.Getpid()

var ownStackLimit = sync.OnceValue(func() uint64 {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_STACK, &limit) // fails only on a bad pointer
	return limit.Cur
})

func (p *process) spawn(stdin *os.File) error {
	defer close(p.spawned)
	out, writeEnd, err := newOutput(string(p.task.LogPath))
	if err != nil {
		return err
	}
	defer syscall.Close(writeEnd)
	argv, dir := each(p.task.Argv, toString), string(p.task.Directory)
	if p.context.StackLimit != ownStackLimit() {
		argv = p.context.WithStackLimit(argv)
	}
	attributes := &syscall.ProcAttr{
		Dir:   dir,
		Env:   p.environment(),
		Files: []uintptr{stdin.Fd(), uintptr(writeEnd), uintptr(writeEnd)},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	}
	hardware.On(p.share.cpus, func() { p.pid, err = syscall.ForkExec(argv[0], argv, attributes) })
	p.output = out
	if err == nil {
		p.startClock()
		return nil
	}
	if _, dirErr := os.Stat(dir + "/."); dirErr != nil {
		return fmt.Errorf("cannot enter %s: %w", dir, errors.Unwrap(dirErr))
	}
	return &fs.PathError{Op: "running", Path: argv[0], Err: err}
}

// await returns once the attempt has ended and its processes are gone.
func (p *process) await() workflow.Outcome {
	outcome := p.verdict(p.wait())
	if !p.output.drained(outputGrace) {
		proctree.Kill(p.owns)
		p.output.finish()
		if outcome.Cause == workflow.Success {
			outcome.Detail = "what it had left running was killed"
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

// wait blocks a thread, which the kernel wakes on the core that has just come free.
// Hearing of the exit through SIGCHLD makes short jobs a tenth slower.
func (p *process) wait() workflow.Outcome {
	defer p.stopClock()
	var status syscall.WaitStatus
	_, err := syscall.Wait4(p.pid, &status, 0, &p.meter.rusage)
	for errors.Is(err, syscall.EINTR) {
		_, err = syscall.Wait4(p.pid, &status, 0, &p.meter.rusage)
	}
	switch {
	case err != nil:
		return workflow.Outcome{Cause: workflow.Lost, Detail: "waiting for it: " + err.Error()}
	case status.Signaled():
		return workflow.Outcome{Cause: workflow.Signal, Code: int32(status.Signal()), Detail: unix.SignalName(status.Signal())}
	}
	return workflow.Exited(status.ExitStatus())
}

// verdict replaces what the command said with the true cause of its end, if that was another.
func (p *process) verdict(outcome workflow.Outcome) workflow.Outcome {
	if outcome.Terminated() {
		select {
		case <-p.stopped:
		case <-time.After(shutdownGrace):
		}
	} else if p.packed() {
		// The batch system signals every process, and a job that traps that may exit
		// as it likes before the worker has heard. The wait costs a hundredth at most.
		doze(min(time.Since(time.Unix(0, p.started.StartedUnixNanos))/100, shutdownGrace))
	}
	select {
	case <-p.stopped:
		<-p.dead
		return p.reason
	default:
	}
	if limit := workflow.Size(p.task.Needs.MemoryBytes); killed(outcome) && limit > 0 && p.meter.usage().PeakMemory >= limit {
		return workflow.Outcome{Cause: workflow.OutOfMemory} // the kernel was quicker than the patrol
	}
	return outcome
}

// killed reports whether the command, or a child that it passes the word on from, died of SIGKILL.
func killed(o workflow.Outcome) bool {
	const kill = int32(syscall.SIGKILL)
	return o.Cause == workflow.Signal && o.Code == kill || o.Cause == workflow.ExitCode && o.Code == 128+kill
}

// doze sleeps in the kernel, since Go's timers stretch a few microseconds to a millisecond.
func doze(d time.Duration) {
	left := unix.NsecToTimespec(int64(d))
	for interrupted := true; interrupted; {
		interrupted = errors.Is(unix.Nanosleep(&left, &left), syscall.EINTR)
	}
}

// stop kills the attempt, without waiting for that. The first reason stands.
func (p *process) stop(reason workflow.Outcome) {
	p.stopping.Do(func() {
		p.reason = reason
		close(p.stopped)
		go func() {
			defer close(p.dead)
			if <-p.spawned; p.pid != 0 {
				p.output.abandon()
				p.terminate(reason.Cause != workflow.OutOfMemory)
			}
		}()
	})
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
