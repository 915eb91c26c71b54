package hook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"sluice/internal/interface/command"
	"sluice/internal/workflow"
)

// If the directory is gone, which may be what the hook is to tell of, the hook runs in no directory at all.
const enter = `cd -- "$2" || { cd "$(mktemp -d)" && rmdir "$PWD"; }`

func run(ctx context.Context, h workflow.Hook, o Occasion) error {
	f := o.facts()
	cmd, err := command.Tie(ctx, o.Context, f.variables(), o.Run.Dir, enter, h.Command)
	if err != nil {
		return fmt.Errorf("the command could not start: %w", err)
	}
	defer cmd.Close()
	output := &log{
		path:    filepath.Join(o.Run.Folder, "hooks.log"),
		heading: fmt.Sprintf("== %s %s, %s\n", time.Now().Format(time.RFC3339), f.Event, h.Source),
	}
	defer output.close()

	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(f.json()), output, output
	err = cmd.Run()
	cmd.Spare() // as a mailer's delivery must be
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
