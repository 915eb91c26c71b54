// Package slurm drives Slurm through its commands.
package slurm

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

// commandTimeout outlasts the two minutes for which sbatch retries by itself.
const commandTimeout = 150 * time.Second

// A Cluster is the Slurm that an environment leads to, by PATH and SLURM_CONF.
// The environment must be free of variables that change the commands' meaning.
type Cluster struct {
	Env workflow.Environment
}

// Present reports whether Slurm's commands are installed.
func (c Cluster) Present() bool { return LookPath(c.Env, "sbatch") != "" }

// LookPath finds a command on env's PATH, which need not be this process's.
func LookPath(env workflow.Environment, name string) string {
	for _, dir := range filepath.SplitList(env.Get("PATH")) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
			return path
		}
	}
	return ""
}

// Identity is equal for environments that lead to one cluster.
func (c Cluster) Identity() string {
	sbatch, _ := filepath.EvalSymlinks(LookPath(c.Env, "sbatch"))
	return strings.Join([]string{sbatch, c.Env.Get("SLURM_CONF"), c.Env.Get("SLURM_CONF_SERVER")}, "\n")
}

// errNotRun marks a command that never started, and so did nothing.
var errNotRun = errors.New("cannot run")

// run returns a command's standard output. Its error holds the standard error.
func (c Cluster) run(ctx context.Context, name string, args ...string) (string, error) {
	return runAs(ctx, workflow.Context{Env: c.Env}, "/", name, args...)
}

// runAs is run in a submitter's place. Slurm hands sbatch's limits on to the job.
func runAs(ctx context.Context, user workflow.Context, dir, name string, args ...string) (string, error) {
	path := LookPath(user.Env, name)
	if path == "" {
		return "", fmt.Errorf("%w %s: it is not on the PATH", errNotRun, name)
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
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
		return "", fmt.Errorf("%w %s: %w", errNotRun, name, err)
	}
	switch err := cmd.Wait(); {
	case err == nil:
		return stdout.String(), nil
	case ctx.Err() != nil:
		return stdout.String(), errors.New(name + " did not answer in time")
	case stderr.Len() == 0:
		return stdout.String(), fmt.Errorf("%s: %w", name, err)
	}
	return stdout.String(), errors.New(lastLines(stderr.String()))
}

// lastLines puts the end of a message, where the cause is, on one line.
func lastLines(text string) string {
	const most = 6
	lines := strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool { return r == '\n' })
	return strings.Join(lines[max(0, len(lines)-most):], "; ")
}
