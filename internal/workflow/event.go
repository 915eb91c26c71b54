package workflow

// An EventKind is what happened to a run.
type EventKind uint8

// The kinds. Their numbers are stored and are those of the API.
const (
	Submitted EventKind = iota + 1
	Pause
	Resume
	Cancel
	Skip
	Rerun
	Prioritise
	Limit
	Move
	// Failure is the first job to fail for good since the run was submitted or rerun.
	Failure
	Stall
	// Recovery ends a Stall.
	Recovery
	// Completion is the end of the run, in whatever state.
	Completion
	HookFailure
	Restore
)

func (k EventKind) String() string {
	return [...]string{"", "submit", "pause", "resume", "cancel", "skip", "rerun", "priority", "limit", "move",
		"failure", "stall", "recovery", "completion", "hook_failure", "restore"}[k]
}

// Announced reports whether hooks are told of such events.
func (k EventKind) Announced() bool { return k == Failure || k == Stall || k == Completion }

// An Event is one line of a run's history.
type Event struct {
	Number   uint64    `cbor:"1,keyasint,omitempty"` // over all runs; given when it is saved
	At       Instant   `cbor:"2,keyasint,omitempty"`
	Run      RunID     `cbor:"3,keyasint,omitempty"`
	Kind     EventKind `cbor:"4,keyasint,omitempty"`
	Who      string    `cbor:"5,keyasint,omitempty"`  // empty for what nobody asked for
	Patterns []string  `cbor:"6,keyasint,omitempty"`  // for a Failure, the job
	Detail   string    `cbor:"7,keyasint,omitempty"`  // an order's options, or a cause
	Jobs     int       `cbor:"8,keyasint,omitempty"`  // that it changed
	Changed  bool      `cbor:"10,keyasint,omitempty"` // anything at all
	// RequestID lets a repeated call find that it has been carried out.
	RequestID string `cbor:"9,keyasint,omitempty"`
}
