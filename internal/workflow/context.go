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

// WithStackLimit returns a command that runs argv with the context's limit, or
// with its own where that may not be raised.
func (c Context) WithStackLimit(argv []string) []string {
	limit := strconv.FormatUint(c.StackLimit/uint64(KiB), 10)
	switch c.StackLimit {
	case 0:
		return argv
	case math.MaxUint64:
		limit = "unlimited"
	}
	return append([]string{"/bin/bash", "--norc", "-c", `ulimit -S -s ` + limit + ` 2>/dev/null; exec "$@"`, "bash"}, argv...)
}
