package workflow

// A Restraint is how far a job has been paused.
type Restraint uint8

// The restraints, weakest first.
const (
	Unpaused Restraint = iota
	// Held keeps a job from starting.
	Held
	// Frozen also stops its processes.
	Frozen
)

// A Mark is what a user has ordered for one job. Neighbours mostly have the same,
// so marks are stored apart from the jobs, and an order for many is a small write.
type Mark struct {
	Priority  int32     `cbor:"1,keyasint,omitempty"`
	Reranked  bool      `cbor:"2,keyasint,omitempty"` // Priority replaces its own
	Restraint Restraint `cbor:"3,keyasint,omitempty"`
	Cancelled bool      `cbor:"4,keyasint,omitempty"` // unless it was over by then
}

// Overrides are what a user has put over a run's workflow and site. They outlast
// an edit of the workflow. A limit of zero is none.
type Overrides struct {
	Priority    *int32         `cbor:"1,keyasint,omitempty"`
	MaxJobs     *int           `cbor:"2,keyasint,omitempty"`
	Groups      map[string]int `cbor:"3,keyasint,omitempty"` // limits by name; replace it, never change it
	SiteMaxJobs *int           `cbor:"4,keyasint,omitempty"`
	Cores       int            `cbor:"5,keyasint,omitempty"` // of the local site
}

// Progress is what is saved of a run's jobs. Either list may be short, or nil.
type Progress struct {
	Jobs  []JobStatus
	Marks []Mark
}
