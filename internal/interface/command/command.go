// Package command runs a batch system's commands as a user would.
package command

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"sluice/internal/workflow"
)

// timeout outlasts the two minutes for which sbatch retries by itself.
const timeout = 150 * time.Second

// ErrNotRun marks a command that never started, and so did nothing.
var ErrNotRun = errors.New("cannot run")

// LookPath finds a command on env's PATH, which need not be this process's.
func LookPath(env workflow.Environment, name string) string {
	for _, dir := range filepath.SplitList(env.Get("PATH")) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
			return path
		}
	}
	return ""
}

// Output is what a command left, whether or not it failed.
type Output struct {
	Stdout, Stderr string
	Code           int // -1 unless it exited by itself
}

// Run runs a command in a user's context. Its error holds the end of the standard error.
func Run(ctx context.Context, user workflow.Context, dir, name string, args ...string) (Output, error) {
	path := LookPath(user.Env, name)
	if path == "" {
		return Output{Code: -1}, fmt.Errorf("%w %s: it is not on the PATH", ErrNotRun, name)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	argv := user.WithStackLimit(append([]string{path}, args...))
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = user.Env, dir, &stdout, &stderr
	// Sites wrap these commands in scripts, so the whole group must go.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		return Output{Code: -1}, fmt.Errorf("%w %s: %w", ErrNotRun, name, err)
	}
	err := cmd.Wait()
	out := Output{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay): // a wrapper has left something in the background
		return out, nil
	case errors.Is(ctx.Err(), context.Canceled):
		return out, errors.New(name + " was interrupted")
	case ctx.Err() != nil:
		return out, errors.New(name + " did not answer in time")
	case out.Stderr == "":
		return out, fmt.Errorf("%s: %w", name, err)
	}
	return out, errors.New(LastLines(out.Stderr))
}

// LastLines puts the end of a message, where the cause is, on one line.
func LastLines(text string) string {
	const most = 6
	lines := strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool { return r == '\n' })
	return strings.Join(lines[max(0, len(lines)-most):], "; ")
}
