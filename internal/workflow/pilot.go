package workflow

import "time"

// Packing says which of a run's jobs share pilot allocations on a batch system.
type Packing uint8

// The choices.
const (
	PackNever Packing = iota
	PackAuto
	PackAlways
)

// PilotSettings are a site's rules for pilots.
type PilotSettings struct {
	// Short is the longest expected runtime that PackAuto packs.
	Short time.Duration `cbor:"1,keyasint,omitempty"`
	// MaxNodes bounds the nodes' worth of cores that the pilots of one pool hold.
	MaxNodes int `cbor:"2,keyasint,omitempty"`
	Cores    int `cbor:"3,keyasint,omitempty"` // the most on one node; 0: all that it has
	Nodes    int `cbor:"4,keyasint,omitempty"` // of each pilot
}

// A PoolKey is equal for jobs that may share a pilot.
type PoolKey struct {
	Site    SiteKey `cbor:"1,keyasint,omitempty"`
	Queue   string  `cbor:"3,keyasint,omitempty"`
	Account string  `cbor:"4,keyasint,omitempty"`
	Options string  `cbor:"5,keyasint,omitempty"` // the site's, and variables that act as such
	Memory  bool    `cbor:"6,keyasint,omitempty"` // the jobs state theirs
	GPUs    bool    `cbor:"7,keyasint,omitempty"`
}

// A WorkerID names the worker on one node of a pilot. Each submission of pilots
// is a run of Sluice's own, with a job for each. The zero value is the local worker.
type WorkerID struct {
	Pilots  RunID    `cbor:"1,keyasint,omitempty"`
	Element JobIndex `cbor:"2,keyasint,omitempty"`
	Node    int32    `cbor:"3,keyasint,omitempty"`
}

// A Seat is where a packed attempt runs.
type Seat struct {
	Worker  WorkerID `cbor:"1,keyasint,omitempty"`
	BatchID string   `cbor:"2,keyasint,omitempty"` // the pilot's
}

// PilotUnreachable is a worker's exit code when it never got through to the engine.
const PilotUnreachable = 69

// News is one message from a worker.
type News struct {
	Reports  []Report
	Returned []AttemptKey // never started
	Leaving  bool
}

// An Amount is part of one node.
type Amount struct {
	Cores, GPUs int
	Memory      Size
}

// Amount is what the resources take of each node.
func (r Resources) Amount() Amount { return Amount{r.Cores, r.GPUs, r.Memory} }

// Amount is all of one node.
func (n NodeKind) Amount() Amount { return Amount{n.Cores, n.GPUs, n.Memory} }

// Plus returns a + times × b.
func (a Amount) Plus(times int, b Amount) Amount {
	return Amount{a.Cores + times*b.Cores, a.GPUs + times*b.GPUs, a.Memory + Size(times)*b.Memory}
}

// Max returns the larger of each part.
func (a Amount) Max(b Amount) Amount {
	return Amount{max(a.Cores, b.Cores), max(a.GPUs, b.GPUs), max(a.Memory, b.Memory)}
}

// Holds reports whether a has what b needs. What b needs none of may be overdrawn.
func (a Amount) Holds(b Amount) bool {
	return b.Cores <= a.Cores && b.GPUs <= max(a.GPUs, 0) && b.Memory <= max(a.Memory, 0)
}

// A Runtime sums up how long the jobs of one command have taken.
type Runtime struct {
	Count   int           `cbor:"1,keyasint,omitempty"`
	Total   time.Duration `cbor:"2,keyasint,omitempty"`
	Longest time.Duration `cbor:"3,keyasint,omitempty"`
}
