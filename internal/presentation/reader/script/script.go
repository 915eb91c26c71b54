// Package script runs a Starlark script, and gives the workflow that it describes as
// Sluice's XML. Starlark cannot limit its own memory, so the script runs in a child
// process, which asks its parent for every file.
package script

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"sluice/internal/presentation/reader/language"
	"sluice/internal/presentation/reader/xmldoc"
	"sluice/internal/workflow"
)

// Command is the argument with which this program calls Serve.
const Command = "run-script"

// Is reports whether a path names a script.
func Is(path string) bool { return strings.EqualFold(filepath.Ext(path), ".star") }

// A start is the parent's first message.
type start struct {
	File   string
	Params map[string]string
}

type messageKind uint8

const (
	wantsFile messageKind = iota
	wantsMatches
	prints
	ends
)

// A message is what the child says.
type message struct {
	Kind     messageKind
	Text     string
	Root     *xmldoc.Element
	Problems workflow.Problems
}

// A reply answers a wish for a file or for matches.
type reply struct {
	Data    []byte
	Matches []string
	Failure string
}

// Run gives a script's <workflow>, and what it printed. Bad input gives workflow.Problems.
func Run(file string, files language.Files, params map[string]string) (root *xmldoc.Element, printed []byte, err error) {
	descriptor, err := unix.MemfdCreate("progress", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, nil, fmt.Errorf("preparing to run the script: %w", err)
	}
	shared := os.NewFile(uintptr(descriptor), "progress")
	defer shared.Close()

	var lastWords bytes.Buffer
	child := exec.Command("/proc/self/exe", Command)
	child.Args[0], child.Stderr, child.ExtraFiles = os.Args[0], &lastWords, []*os.File{shared}
	child.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	to, _ := child.StdinPipe() // Start fails too if there are no descriptors left
	from, _ := child.StdoutPipe()
	if err := child.Start(); err != nil {
		return nil, nil, fmt.Errorf("starting a process for the script: %w", err)
	}
	done, verdict := make(chan struct{}), make(chan *workflow.Problem)
	go func() { verdict <- watch(child.Process, shared, done) }()
	end, printed, err := converse(to, from, start{file, params}, files)
	close(done)
	switch passed := <-verdict; {
	case err != nil:
		_ = child.Wait()
		problem := *cmp.Or(passed, explainEnd(child.ProcessState, lastWords.String()))
		problem.At = workflow.Position{File: file, Line: readProgress(shared).line()}
		return nil, printed, workflow.Problems{problem}
	case end.Problems != nil:
		err = end.Problems
	}
	go child.Wait() //nolint:errcheck // it has answered, and freeing its memory takes a while
	return end.Root, printed, err
}

// converse serves the child until its last message.
func converse(to io.Writer, from io.Reader, first start, files language.Files) (end message, printed []byte, err error) {
	encoder, decoder := gob.NewEncoder(to), gob.NewDecoder(from)
	for err = encoder.Encode(first); err == nil; {
		var m message
		if err = decoder.Decode(&m); err != nil {
			break
		}
		var r reply
		switch m.Kind {
		case ends:
			return m, printed, nil
		case prints:
			printed = append(printed, m.Text...)
			continue
		case wantsFile:
			r.Data, err = files.Read(m.Text)
		case wantsMatches:
			r.Matches, err = files.Glob(m.Text)
		}
		if err != nil {
			r.Failure = err.Error()
		}
		err = encoder.Encode(r)
	}
	return end, printed, err
}
