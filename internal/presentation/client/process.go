package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"sluice/internal/control/home"
	"sluice/internal/workflow"
)

const (
	// recoveryLimit is how long a live engine may take to open its socket.
	recoveryLimit = 10 * time.Minute
	// maxRestartDelay bounds the growing gap between engines that find the state in use.
	maxRestartDelay = time.Second
	// maxCrashes is how often an engine that had been serving is replaced after an error.
	maxCrashes = 10

	maxComplaintBytes = 8 << 10
)

// A starter starts engines on demand.
type starter struct {
	home home.Home

	// The last engine started is remembered between dials, so that one which
	// keeps failing after it has opened its socket is reported in the end.
	exited   chan *os.ProcessState // nil while there is none
	logStart int64
	served   bool
	crashes  int
}

// dial starts engines until one, not always its own, opens the socket.
func (s *starter) dial(ctx context.Context, notify func(string)) (net.Conn, error) {
	began := time.Now()
	overdue := time.After(slow)
	restart := time.After(0)
	restartDelay := 5 * pollInterval
	if s.exited != nil {
		restart = nil
	}
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-overdue:
			notify(waitingForStart(s.home))
		case <-restart:
			if err := s.start(); err != nil {
				return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
			}
		case exit := <-s.exited:
			s.exited = nil
			if socket, err := dialElsewhere(ctx, s.home); !errors.Is(err, ErrNoEngine) { // another host was quicker
				return socket, err
			}
			switch {
			case !exit.Exited(): // killed
				restart = time.After(0)
			case !exit.Success() && s.served && s.crashes < maxCrashes:
				s.crashes++
				restart = time.After(0)
			case !exit.Success():
				return nil, refusedError(cmp.Or(s.complaint(), fmt.Sprintf("the engine ended with %s; its log is %s", exit, s.home.Log())))
			case time.Since(began) > patience:
				return nil, fmt.Errorf("%w: one is running, but not on %s", ErrUnreachable, s.home.Socket())
			default: // another engine holds the state, and is arriving or leaving
				if time.Since(began) > crossingPatience {
					s.home.AskForDoor()
				}
				restart = time.After(restartDelay)
				restartDelay = min(2*restartDelay, maxRestartDelay)
			}
		case <-poll.C:
			socket, err := s.home.Dial(ctx)
			if err == nil {
				s.served = true
				return socket, nil
			}
			if time.Since(began) > recoveryLimit {
				return nil, fmt.Errorf("%w: %w; its log is %s", ErrUnreachable, err, s.home.Log())
			}
		}
	}
}

func waitingForStart(h home.Home) string {
	return "waiting for the engine to start; its log is " + h.Log()
}

// start runs an engine that holds on to nothing of this process: no terminal,
// no directory and no descriptor.
func (s *starter) start() error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	if err := s.home.Prepare(); err != nil {
		return err
	}
	log, err := os.OpenFile(s.home.Log(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	if s.logStart, err = log.Seek(0, io.SeekEnd); err != nil {
		return err
	}

	engine := exec.Command(program, "daemon", "--on-demand")
	engine.Dir = "/"
	engine.Stdout, engine.Stderr = log, log
	engine.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// If a job ran this command, the engine must not pass for one of its processes.
	engine.Env = workflow.Environment(os.Environ()).WithoutBatchVariables(nil)
	if os.Getenv("SLUICE_HOME") != "" {
		engine.Env = append(engine.Environ(), "SLUICE_HOME="+s.home.Dir) // absolute
	}
	closeInheritedOnExec()
	if err := engine.Start(); err != nil {
		return err
	}
	exited := make(chan *os.ProcessState, 1)
	go func() {
		_ = engine.Wait()
		exited <- engine.ProcessState
	}()
	s.exited, s.served = exited, false
	return nil
}

// complaint is what the last engine wrote, less its running commentary.
func (s *starter) complaint() string {
	log, err := os.Open(s.home.Log())
	if err != nil {
		return ""
	}
	defer log.Close()
	written, _ := io.ReadAll(io.NewSectionReader(log, s.logStart, maxComplaintBytes))
	if len(written) == maxComplaintBytes {
		written = append(written, "\n... the rest is in "+s.home.Log()...)
	}
	commentary := regexp.MustCompile(`(?m)^([\d/]+ [\d:]+ (INFO|WARN) .*\n|sluice: )`)
	return strings.TrimSpace(commentary.ReplaceAllString(string(written), ""))
}

// closeInheritedOnExec keeps the caller's pipes and locks from the engine. Go
// does this only for the files that it opens itself.
func closeInheritedOnExec() {
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
}

func (c *Client) awaitExit(ctx context.Context, pid int) error {
	gone := func() bool { return !alive(pid) }
	if c.crossing != nil {
		gone = c.crossing.Left
	}
	for began := time.Now(); !gone(); {
		if time.Since(began) > patience {
			return fmt.Errorf("the engine agreed to stop, but its process %d is still there", pid)
		}
		if err := pause(ctx, pollInterval); err != nil {
			return err
		}
	}
	return nil
}

func alive(pid int) bool {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	// A process shows as a zombie while its other threads still hold its locks.
	stat, err := process.Stat()
	return err == nil && (stat.State != "Z" || stat.NumThreads > 1)
}
