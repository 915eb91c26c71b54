package command

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"sluice/internal/workflow"
)

// The watchman kills the group if descriptor 3 closes without a word, as when this process dies.
const tiedPrelude = `(read -r <&3 || kill -KILL 0 &) </dev/null >/dev/null 2>&1
umask "$1" && { %s; } && exec /bin/bash --norc -e -o pipefail -c "$3" 3<&-`

// A Tied is a user's script, whose whole process group dies with its context, with this process, or at Close.
type Tied struct {
	*exec.Cmd
	lifeline *os.File
}

// Tie prepares a script. Since a directory that hangs would hang whoever forks into it,
// dir is entered by enter, a line of bash that has it as $2.
func Tie(ctx context.Context, user workflow.Context, variables []string, dir, enter, script string) (*Tied, error) {
	watched, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	argv := user.WithStackLimit([]string{"/bin/bash", "--norc", "-c", fmt.Sprintf(tiedPrelude, enter), "bash", fmt.Sprintf("%03o", user.Umask), dir, script})
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = append([]string{}, slices.Concat(user.Env, variables)...) // nil would mean this process's
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{watched}, &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	return &Tied{cmd, lifeline}, nil
}

// Spare lets what the script has left in the background live on.
func (t *Tied) Spare() { _, _ = t.lifeline.WriteString("\n") }

// Close kills what is left of the script, unless that was spared.
func (t *Tied) Close() { _, _ = t.lifeline.Close(), t.ExtraFiles[0].Close() }
