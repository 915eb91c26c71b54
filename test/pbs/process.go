package pbs

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// killDelay is Torque's default. That of OpenPBS is 10 seconds.
	killDelay = 2 * time.Second
	// lateness is how long after its limit a job is noticed. A real node takes up to two minutes.
	lateness = 3 * time.Second
)

// launch starts a copy of a job's script. As in PBS, a shell reads the script's name from a pipe.
func (s *Server) launch(j *job) {
	j.runs++
	j.copies++
	script := s.spool(fmt.Sprintf("%d.%d.%d.SC", j.number, j.index, j.runs))
	// A child forked meanwhile would hold the file open, which keeps it from running.
	syscall.ForkLock.RLock()
	err := errors.Join(os.WriteFile(script, j.script, 0o700), os.WriteFile(s.spool(j.id), []byte(j.nodeFile()), 0o644))
	syscall.ForkLock.RUnlock()
	shell := exec.Command(cmp.Or(j.shell, "/bin/bash"))
	shell.Stdin = strings.NewReader("umask 077; " + script + "\n")
	if err == nil {
		err = s.spawn(j, shell, 0)
	}
	run := j.runs
	limit := time.AfterFunc(j.walltime+lateness, func() {
		s.update(func() {
			if j.walltime > 0 && j.runs == run {
				s.terminate(j, overtime)
			}
		})
	})
	s.processes.Go(func() {
		defer limit.Stop()
		status := 254
		if err == nil {
			status = exitStatus(shell)
		}
		s.awaitDoomed(j)
		s.update(func() {
			if j.copies--; j.copies == 0 {
				s.bury(j, status)
			}
		})
	})
}

// spawn starts a session of a job, on the node of one of its ranks.
func (s *Server) spawn(j *job, cmd *exec.Cmd, rank int) error {
	stdout, stderr, err := s.openOutput(j)
	if err != nil {
		return err
	}
	defer stdout.Close()
	defer stderr.Close()
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = cmp.Or(j.workdir, s.Home()), s.environment(j, rank), stdout, stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err = cmd.Start(); err == nil {
		j.sessions = append(j.sessions, cmd.Process.Pid)
	}
	return err
}

func exitStatus(cmd *exec.Cmd) int {
	_ = cmd.Wait()
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 256 + int(status.Signal())
	}
	return cmd.ProcessState.ExitCode()
}

// members are the live processes in a job's sessions. One that leaves them is out of PBS's sight.
func (j *job) members() (pids []int) {
	if len(j.sessions) == 0 {
		return nil
	}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if session, _ := unix.Getsid(pid); slices.Contains(j.sessions, session) {
				if stat, err := os.ReadFile("/proc/" + entry.Name() + "/stat"); err == nil && !strings.Contains(string(stat), ") Z ") {
					pids = append(pids, pid)
				}
			}
		}
	}
	return pids
}

func (j *job) signal(signal syscall.Signal) {
	for pids := j.members(); len(pids) > 0; pids = j.members() {
		for _, pid := range pids {
			_ = syscall.Kill(pid, signal)
		}
		if signal != syscall.SIGKILL {
			return
		}
	}
}

func (s *Server) terminate(j *job, why doom) {
	if j.phase == running && j.doom == spared {
		j.doom = why
		j.signal(syscall.SIGTERM)
		time.AfterFunc(killDelay, func() { s.update(func() { j.signal(syscall.SIGKILL) }) })
	}
}

// awaitDoomed gives the processes of a job that is being killed their time, though its shell is gone.
func (s *Server) awaitDoomed(j *job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for j.doom != spared && len(j.members()) > 0 {
		s.mu.Unlock()
		time.Sleep(100 * time.Millisecond)
		s.mu.Lock()
	}
}

func (s *Server) bury(j *job, status int) {
	j.signal(syscall.SIGKILL)
	j.sessions = nil
	for _, n := range j.hosts {
		n.take(j, -1)
	}
	s.deliverOutput(j)
	switch {
	case j.doom == nodeLost && j.rerunnable:
		j.phase, j.doom, j.hosts = queued, spared, nil
		return
	case j.doom == nodeLost:
		j.comment += " and deleted, execution node down"
	case j.doom == overtime:
		j.exit = new(dialect(s, -29, -11))
	default:
		j.exit = &status
	}
	s.end(j)
}
