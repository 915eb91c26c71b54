package workflow

import (
	"math"
	"strconv"
)

// A Context is what a run's jobs inherit from the submitter. It may hold
// secrets: keep it out of scripts, arguments, logs and replies.
type Context struct {
	Env   Environment `cbor:"1,keyasint,omitempty"`
	Umask uint32      `cbor:"2,keyasint,omitempty"`
	// StackLimit is in bytes, or zero if unknown. Fortran programs often need it raised.
	StackLimit uint64 `cbor:"3,keyasint,omitempty"`
}

// SetStackLimit is a line of bash that takes on the context's limit if it may, or "".
func (c Context) SetStackLimit() string {
	limit := strconv.FormatUint(c.StackLimit/uint64(KiB), 10)
	switch c.StackLimit {
	case 0:
		return ""
	case math.MaxUint64:
		limit = "unlimited"
	}
	return "ulimit -S -s " + limit + " 2>/dev/null"
}

// WithStackLimit returns a command that runs argv with the context's limit, or
// with its own where that may not be raised.
func (c Context) WithStackLimit(argv []string) []string {
	if c.StackLimit == 0 {
		return argv
	}
	return append([]string{"/bin/bash", "--norc", "-c", c.SetStackLimit() + `; exec "$@"`, "bash"}, argv...)
}
