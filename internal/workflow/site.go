package workflow

import "time"

// A SiteKind is what runs a site's jobs.
type SiteKind string

// The kinds of site.
const (
	Local SiteKind = "local"
	Slurm SiteKind = "slurm"
	PBS   SiteKind = "pbs"
)

// A SiteKey tells sites apart. One name can reach several clusters, because the
// submitter's environment chooses which one the batch commands talk to.
type SiteKey struct {
	Name    string `cbor:"1,keyasint,omitempty"`
	Cluster string `cbor:"2,keyasint,omitempty"`
}

// A Site is a place to run jobs, as it was configured and found at submission.
type Site struct {
	Key          SiteKey       `cbor:"1,keyasint,omitempty"`
	Kind         SiteKind      `cbor:"2,keyasint,omitempty"`
	MaxJobs      int           `cbor:"3,keyasint,omitempty"` // queued or running, over all runs; 0: no limit
	Queue        string        `cbor:"4,keyasint,omitempty"`
	Account      string        `cbor:"5,keyasint,omitempty"`
	Options      []Option      `cbor:"6,keyasint,omitempty"`
	PollInterval time.Duration `cbor:"7,keyasint,omitempty"`
	Offer        Offer         `cbor:"8,keyasint,omitempty"`
	Pilots       PilotSettings `cbor:"9,keyasint,omitzero"`
}

// An Offer is what a site says of itself. It has no queues if it did not answer.
type Offer struct {
	Queues     []Queue `cbor:"1,keyasint,omitempty"`
	MaxArray   int     `cbor:"2,keyasint,omitempty"` // elements in one array; 0: unknown
	Accounting bool    `cbor:"3,keyasint,omitempty"` // it remembers jobs that have left its listing
	// Forgetful marks a system from which a deleted job vanishes without a verdict.
	Forgetful bool `cbor:"4,keyasint,omitempty"`
}

// A Queue is a partition of a cluster. The local site has one, with one node.
type Queue struct {
	Name        string        `cbor:"1,keyasint,omitempty"`
	Default     bool          `cbor:"2,keyasint,omitempty"`
	MaxWalltime time.Duration `cbor:"3,keyasint,omitempty"` // 0: no limit
	Nodes       []NodeKind    `cbor:"4,keyasint,omitempty"`
	// Closed, if set, is why it could start no job at all when it was asked.
	Closed string `cbor:"5,keyasint,omitempty"`
}

// A NodeKind is a number of equal nodes.
type NodeKind struct {
	Count  int  `cbor:"1,keyasint,omitempty"`
	Cores  int  `cbor:"2,keyasint,omitempty"`
	GPUs   int  `cbor:"3,keyasint,omitempty"`
	Memory Size `cbor:"4,keyasint,omitempty"` // 0: unknown
}
