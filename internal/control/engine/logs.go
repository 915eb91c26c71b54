package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"sluice/internal/processing/core"
	"sluice/internal/workflow"
)

const (
	logChunk = 256 << 10
	// logPause is how often a followed log is read. Other hosts' writes give no sign.
	logPause = 200 * time.Millisecond
)

// A LogPosition is a byte of one attempt's output.
type LogPosition struct {
	Attempt int
	Offset  int64
}

// A LogRequest chooses what Logs sends.
type LogRequest struct {
	Run, Job string
	Attempt  int // 0: the latest and, when following, those after it
	Follow   bool
	Tail     int // lines; 0: all
	Resume   LogPosition
}

// Logs sends a job's output, each chunk with the position after it.
func (e *Engine) Logs(ctx context.Context, request LogRequest, send func([]byte, LogPosition) error) error {
	run, j, err := e.openJob(ctx, request.Run, request.Job)
	if err != nil {
		return err
	}
	var record workflow.Run
	job, err := ask(ctx, e, func() (core.JobView, error) { record = run.Record(); return run.Job(j), nil })
	if err == nil {
		err = checkHost(record)
	}
	if err != nil {
		return err
	}
	if request.Attempt > len(job.Attempts) && (job.State.Ended() || !request.Follow) {
		return notFound("job %q has no attempt %d; it has made %d", job.ID, request.Attempt, len(job.Attempts))
	}
	at := LogPosition{cmp.Or(request.Resume.Attempt, request.Attempt, max(1, len(job.Attempts))), request.Resume.Offset}
	if request.Tail > 0 && request.Resume.Attempt == 0 && at.Attempt <= len(job.Attempts) {
		at.Offset = tailOffset(job.Attempts[at.Attempt-1].LogPath, request.Tail)
	}
	for {
		// The state is from before the read, so an attempt seen to be over is read whole.
		over := false
		if at.Attempt <= len(job.Attempts) {
			attempt := job.Attempts[at.Attempt-1]
			over = attempt.Outcome.Cause != workflow.NotEnded
			if err := sendFile(attempt.LogPath, &at, send); err != nil {
				return err
			}
		}
		switch {
		case !request.Follow, over && request.Attempt != 0, job.State.Ended() && at.Attempt >= len(job.Attempts):
			return nil
		case over:
			at = LogPosition{Attempt: at.Attempt + 1}
		case job.State == workflow.Running:
			time.Sleep(logPause)
		}
		if job, err = e.awaitOutput(ctx, run, j, at.Attempt); err != nil {
			return err
		}
	}
}

// awaitOutput returns once an attempt has started, or never will.
func (e *Engine) awaitOutput(ctx context.Context, run *core.Run, j workflow.JobIndex, attempt int) (core.JobView, error) {
	return await(ctx, e, func() (core.JobView, error) {
		job := run.Job(j)
		if made := len(job.Attempts); !job.State.Ended() && (made < attempt || made == attempt && job.State == workflow.Queued) {
			return job, errNotYet
		}
		return job, nil
	})
}

func sendFile(path string, at *LogPosition, send func([]byte, LogPosition) error) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // nothing was printed
	} else if err != nil {
		return err
	}
	defer file.Close()
	for {
		data := make([]byte, logChunk)
		n, readErr := file.ReadAt(data, at.Offset)
		if at.Offset += int64(n); n > 0 {
			if err := send(data[:n], *at); err != nil {
				return err
			}
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil {
			return readErr
		}
	}
}

// tailOffset finds where a file's last lines begin. It leaves errors to sendFile.
func tailOffset(path string, lines int) int64 {
	file, err := os.Open(path)
	if err != nil {
		return 0
	}
	defer file.Close()
	size, _ := file.Seek(0, io.SeekEnd)
	buffer := make([]byte, logChunk)
	for end := size - 1; end > 0; end -= logChunk { // a final line break begins no line
		start := max(0, end-logChunk)
		n, _ := file.ReadAt(buffer[:end-start], start)
		for i := bytes.LastIndexByte(buffer[:n], '\n'); i >= 0; i = bytes.LastIndexByte(buffer[:i], '\n') {
			if lines--; lines == 0 {
				return start + int64(i) + 1
			}
		}
	}
	return 0
}
