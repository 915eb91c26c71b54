package worker

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// An output copies a job's pipe to its log, which exists only once there is
// something to write.
type output struct {
	path string
	pipe *os.File
	done chan struct{}

	abandoned chan struct{}

	log *os.File
	err error
}

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

func newOutput(path string) (o *output, writeEnd int, err error) {
	var ends [2]int
	if err := syscall.Pipe2(ends[:], syscall.O_CLOEXEC); err != nil {
		return nil, 0, os.NewSyscallError("pipe", err)
	}
	// Only our end: the job expects its writes to block.
	_ = syscall.SetNonblock(ends[0], true)
	o = &output{path: path, pipe: os.NewFile(uintptr(ends[0]), "output"), done: make(chan struct{}), abandoned: make(chan struct{})}
	go o.copy()
	return o, ends[1], nil
}

func (o *output) copy() {
	defer close(o.done)
	defer o.pipe.Close()
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	for {
		n, err := o.pipe.Read(buffer[:])
		if errors.Is(err, os.ErrDeadlineExceeded) {
			// The buffer is as large as the pipe.
			_ = o.pipe.SetReadDeadline(time.Now().Add(10 * time.Millisecond))
			n, _ = o.pipe.Read(buffer[:])
		}
		if o.write(buffer[:n]); err != nil {
			break
		}
	}
	if o.log != nil {
		o.err = cmp.Or(o.err, o.log.Close())
	}
}

// write waits out a full disk, which holds the job up but loses nothing. After
// any other failure it discards the rest, so that the job is not killed midway.
func (o *output) write(data []byte) {
	for rest := data; len(rest) > 0 && o.err == nil; {
		n, err := o.append(rest)
		rest = rest[n:]
		if !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT) {
			o.err = err
			continue
		}
		select {
		case <-o.abandoned:
			o.err = err
		case <-time.After(time.Second):
		}
	}
}

func (o *output) append(data []byte) (n int, err error) {
	if o.log == nil {
		if err := os.MkdirAll(filepath.Dir(o.path), 0o700); err != nil {
			return 0, err
		}
		if o.log, err = os.OpenFile(o.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
			return 0, err
		}
	}
	return o.log.Write(data)
}

// abandon gives up waiting for room, when the job is being stopped.
func (o *output) abandon() { close(o.abandoned) }

// drained waits a while for every writer to close the pipe.
func (o *output) drained(patience time.Duration) bool {
	select {
	case <-o.done:
		return true
	case <-time.After(patience):
		return false
	}
}

// finish is called once the job's processes are dead. It copies what is left in
// the pipe, without waiting for a writer that escaped, and closes done.
func (o *output) finish() { _ = o.pipe.SetReadDeadline(time.Now()) }
