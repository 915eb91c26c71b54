package hook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"sluice/internal/workflow"
)

// prelude takes the umask, the directory and the command. It leaves a watchman who
// kills the group if descriptor 3 closes without a word, as when the engine dies.
// The directory is entered here, since one that hangs would hang a forking engine. If it
// is gone, which may be what the hook is to tell of, the hook runs in no directory at all.
const prelude = `(read -r <&3 || kill -KILL 0 &) </dev/null >/dev/null 2>&1
umask "$1" && { cd -- "$2" || { cd "$(mktemp -d)" && rmdir "$PWD"; }; } && exec /bin/bash --norc -e -o pipefail -c "$3" 3<&-`

func run(ctx context.Context, h workflow.Hook, o Occasion) error {
	watched, lifeline, err := os.Pipe()
	if err != nil {
		return fmt.Errorf("the command could not start: %w", err)
	}
	defer watched.Close()
	defer lifeline.Close()
	f := o.facts()
	output := &log{
		path:    filepath.Join(o.Run.Folder, "hooks.log"),
		heading: fmt.Sprintf("== %s %s, %s\n", time.Now().Format(time.RFC3339), f.Event, h.Source),
	}
	defer output.close()

	argv := o.Context.WithStackLimit([]string{"/bin/bash", "--norc", "-c", prelude, "hook", fmt.Sprintf("%03o", o.Context.Umask), o.Run.Dir, h.Command})
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = slices.Concat(o.Context.Env, f.variables())
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = bytes.NewReader(f.json()), output, output, []*os.File{watched}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	err = cmd.Run()
	_, _ = lifeline.WriteString("\n") // what it left in the background may stay, as a mailer's delivery must
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return nil
	case ctx.Err() != nil:
		err = fmt.Errorf("the command was killed, as %w", context.Cause(ctx))
	default:
		err = fmt.Errorf("the command failed: %w", err)
	}
	if output.file != nil {
		return fmt.Errorf("%w (see %s)", err, output.path)
	}
	return err
}

// A log is made at the first output. It never fails: a full disk is when hooks are needed.
type log struct {
	path, heading string
	file          *os.File
}

func (l *log) Write(output []byte) (int, error) {
	// A run's folder is removed as it settles, if it is empty at that moment.
	for try := 0; l.file == nil && try < 2; try++ {
		// Its directory is never made, as jobs would take that for the real one.
		folder := filepath.Dir(l.path)
		_, _ = os.Mkdir(filepath.Dir(folder), 0o700), os.Mkdir(folder, 0o700)
		l.file, _ = os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		_, _ = l.file.WriteString(l.heading)
	}
	_, _ = l.file.Write(output)
	return len(output), nil
}

func (l *log) close() { _ = l.file.Close() }
