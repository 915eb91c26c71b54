package workflow

import (
	"cmp"
	"fmt"
	"time"
)

// A Cycle is one repetition of a workflow. A plain workflow has only cycle 0.
type Cycle int32

// An AttemptKey names one try of one job. No key ever starts twice.
type AttemptKey struct {
	Run    RunID
	Cycle  Cycle
	Job    JobIndex
	Number int32 // from 1
}

func (k AttemptKey) String() string {
	return fmt.Sprintf("%s.%d.%d.%d", k.Run, k.Cycle, k.Job, k.Number)
}

// Compare orders keys by run, cycle, job and number.
func (k AttemptKey) Compare(o AttemptKey) int {
	return cmp.Or(cmp.Compare(k.Run, o.Run), cmp.Compare(k.Cycle, o.Cycle),
		cmp.Compare(k.Job, o.Job), cmp.Compare(k.Number, o.Number))
}

// An Attempt is one try of a job.
type Attempt struct {
	Resources Resources `cbor:"1,keyasint,omitzero"` // as asked, which a retry may raise
	Queue     string    `cbor:"2,keyasint,omitempty"`
	Handle    *Handle   `cbor:"3,keyasint,omitempty"` // nil under a worker
	Host      string    `cbor:"4,keyasint,omitempty"`
	QueuedAt  Instant   `cbor:"5,keyasint,omitempty"`
	StartedAt Instant   `cbor:"6,keyasint,omitempty"`
	EndedAt   Instant   `cbor:"7,keyasint,omitempty"`
	Outcome   Outcome   `cbor:"8,keyasint,omitzero"`
	// Provisional marks an outcome that the batch system may yet correct.
	Provisional bool `cbor:"9,keyasint,omitempty"`
	// KilledWith is the exit code of a command that was killed from outside. The
	// attempt stays open until the batch system has had a chance to say why.
	KilledWith uint8 `cbor:"10,keyasint,omitempty"`
	// Outlasted marks a packed attempt that ran longer than expected and lost its pilot.
	Outlasted bool  `cbor:"11,keyasint,omitempty"`
	Seat      *Seat `cbor:"12,keyasint,omitempty"` // nil unless packed
	Usage     Usage `cbor:"13,keyasint,omitzero"`

	// What may have been done to it, saved beforehand so that it can be undone after a crash.
	Frozen    bool `cbor:"14,keyasint,omitempty"` // at any time
	Reordered bool `cbor:"15,keyasint,omitempty"`
	Recalled  bool `cbor:"16,keyasint,omitempty"` // deleted, to be submitted again

	// InDoubt marks one whose end was not known when its run was restored from a backup.
	InDoubt bool `cbor:"17,keyasint,omitempty"`
	// CutFor, if set, is why Sluice stopped it as a failure.
	CutFor Cause `cbor:"18,keyasint,omitempty"`
}

// Usage is what a worker measured of an attempt.
type Usage struct {
	PeakMemory Size          `cbor:"1,keyasint,omitempty"`
	CPU        time.Duration `cbor:"2,keyasint,omitempty"`
}

// A Cause is how an attempt ended.
type Cause uint8

// The causes. Their numbers are those of the API and of workers' journals.
const (
	NotEnded Cause = iota
	Success
	ExitCode
	Signal
	OutOfMemory
	Timeout
	NodeFailure
	Lost
	Cancellation
	Rejection
	CannotStart
	Hung
	Overdue
)

// An Outcome is the end of an attempt.
type Outcome struct {
	Cause  Cause  `cbor:"1,keyasint,omitempty"`
	Code   int32  `cbor:"2,keyasint,omitempty"` // the exit code or the signal
	Detail string `cbor:"3,keyasint,omitempty"`
}

// Exited is the outcome of a command that ended by itself with this code.
func Exited(code int) Outcome {
	if code == 0 {
		return Outcome{Cause: Success}
	}
	return Outcome{Cause: ExitCode, Code: int32(code)}
}

// Requeued is the outcome of an attempt that its batch system cut short and put back.
func Requeued() Outcome { return Outcome{Cause: NodeFailure, Detail: "the batch system requeued it"} }

// Terminated reports whether the command may have died of SIGKILL or SIGTERM,
// in which case whoever sent that knows the true cause.
func (o Outcome) Terminated() bool {
	const kill, term, viaShell = 9, 15, 128
	return o.Cause == Signal && (o.Code == kill || o.Code == term) ||
		o.Cause == ExitCode && (o.Code == viaShell+kill || o.Code == viaShell+term)
}

// exitHints explains the codes with which a shell reports a signal.
var exitHints = map[int32]string{
	134: "aborted", 137: "killed by SIGKILL", 139: "segmentation fault", 143: "killed by SIGTERM",
	141: "SIGPIPE: a pipe's reader, such as head, left early, and pipefail counts that",
}

func (o Outcome) String() string {
	text := [...]string{
		NotEnded:     "",
		Success:      "succeeded",
		ExitCode:     "exit code",
		Signal:       "killed by signal",
		OutOfMemory:  "out of memory",
		Timeout:      "timeout",
		NodeFailure:  "node failure",
		Lost:         "lost",
		Cancellation: "cancelled",
		Hung:         "stopped as hung",
		Overdue:      "stopped at its deadline",
		Rejection:    "rejected",
		CannotStart:  "could not start",
	}[o.Cause]
	if o.Cause == ExitCode || o.Cause == Signal {
		text += fmt.Sprint(" ", o.Code)
	}
	if hint := exitHints[o.Code]; o.Cause == ExitCode && o.Detail == "" && hint != "" {
		text += " (" + hint + ")"
	}
	if o.Detail != "" {
		text += ": " + o.Detail
	}
	return text
}

// A Report comes from whoever claimed an attempt: a worker, or a batch job's
// wrapper. It tells of the start or, with an outcome, of the end.
type Report struct {
	Key       AttemptKey
	Handle    *Handle
	Host      string
	StartedAt Instant
	EndedAt   Instant
	Outcome   Outcome
	Usage     Usage
	// Declined is from a wrapper that found its job paused or cancelled, and left without the claim.
	Declined bool
}
