// Package contained reads workflows for the engine. A large one, or a script, is read
// in a child process with limits, so that it can neither exhaust nor bloat the engine.
package contained

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"sluice/internal/presentation/reader"
	"sluice/internal/presentation/reader/script"
	"sluice/internal/workflow"
)

// Command is the argument with which this program calls Serve.
const Command = "read-workflow"

const (
	large     = 2 * workflow.MiB
	maxMemory = 16 * workflow.GiB
	maxTime   = 5 * time.Minute
)

type question struct {
	Bundle *reader.Bundle
	Params map[string]string
}

type answer struct {
	Workflow *workflow.Workflow
	Problems workflow.Problems
}

// Read is reader.Read on a bundle.
func Read(ctx context.Context, bundle *reader.Bundle, params map[string]string) (*workflow.Workflow, error) {
	var size workflow.Size
	for _, content := range bundle.Files {
		size += workflow.Size(len(content))
	}
	if size < large && !script.Is(bundle.Path) {
		return reader.Read(bundle.Path, bundle, params)
	}
	var in, out bytes.Buffer
	if err := gob.NewEncoder(&in).Encode(question{bundle, params}); err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, maxTime)
	defer cancel()
	cmd := exec.CommandContext(limited, "/proc/self/exe", Command)
	cmd.Args[0], cmd.Stdin, cmd.Stdout = os.Args[0], &in, &out
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Run(); ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, workflow.Problems{{
			At:    workflow.Position{File: bundle.Path},
			Cause: fmt.Sprintf("it could not be read within %s of memory and %s (%v)", maxMemory, workflow.FormatDuration(maxTime), err),
			Fix:   "write it with loops, or split it",
		}}
	}
	var a answer
	if err := gob.NewDecoder(&out).Decode(&a); err != nil || a.Problems == nil {
		return a.Workflow, err
	}
	return nil, a.Problems
}

// Serve is the child's main function.
func Serve(in io.Reader, out io.Writer) error {
	// This fails only where the site's own limit is lower.
	_ = syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: uint64(maxMemory), Max: uint64(maxMemory)})
	var q question
	if err := gob.NewDecoder(in).Decode(&q); err != nil {
		return err
	}
	var a answer
	var err error
	if a.Workflow, err = reader.Read(q.Bundle.Path, q.Bundle, q.Params); err != nil && !errors.As(err, &a.Problems) {
		return err
	}
	return gob.NewEncoder(out).Encode(a)
}
