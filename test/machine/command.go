package machine

import (
	"context"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// Path is where commands are looked for.
const Path = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"

// A Result is what a script did.
type Result struct {
	// Output is both streams, trimmed.
	Output string
	Code   int
}

// Command prepares a call of a program, in the account's home and environment.
func (a *Account) Command(ctx context.Context, argv ...string) *exec.Cmd {
	argv = slices.Concat(a.Prefix(), argv)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = a.Home, a.Environ(), time.Second
	return cmd
}

// Try runs a bash script, which stops at its first failure, with the given arguments.
func (a *Account) Try(script string, args ...string) Result {
	ctx, cancel := context.WithTimeout(context.Background(), hangLimit)
	defer cancel()
	cmd := a.Command(ctx, slices.Concat([]string{"bash", "-ec", script, "bash"}, args)...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		out = []byte(err.Error())
	}
	return Result{strings.TrimSpace(string(out)), cmd.ProcessState.ExitCode()}
}

// Run is Try for a script that must succeed. It returns the output.
func (a *Account) Run(script string, args ...string) string {
	a.m.t.Helper()
	r := a.Try(script, args...)
	if r.Code != 0 {
		a.m.t.Fatalf("%s ran %s %q, which exited with %d\n%s", a.Name, script, args, r.Code, r.Output)
	}
	return r.Output
}

// Write makes a file and its folders; one that starts with #! can be run.
func (a *Account) Write(file, content string) {
	a.m.t.Helper()
	a.Run(`mkdir -p "$(dirname "$1")"; printf %s "$2" >"$1"; [[ $2 != '#!'* ]] || chmod +x "$1"`, file, content)
}

// Read returns a file, trimmed, or "" if the account cannot read it.
func (a *Account) Read(file string) string { return a.Try(`cat "$1" 2>/dev/null`, file).Output }

// Alive reports whether a process of the machine exists and is no zombie.
func (m *Machine) Alive(pid int) bool {
	proc, _ := procfs.NewFS(m.HostPath("/proc"))
	process, err := proc.Proc(pid)
	if err != nil {
		return false
	}
	stat, err := process.Stat()
	return err == nil && (stat.State != "Z" || stat.NumThreads > 1)
}

// Kill sends SIGKILL to a process of the machine, and waits for its end.
func (m *Machine) Kill(pid int) {
	m.t.Helper()
	m.Run(`kill -KILL "$1"`, strconv.Itoa(pid))
	for m.Alive(pid) {
		time.Sleep(10 * time.Millisecond)
	}
}
