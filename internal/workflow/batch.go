package workflow

import "fmt"

// A Token names one call to a batch system. It is saved before the call and
// carried in the batch job's name, so the job can be found without its id.
type Token string

// A Handle finds an attempt in a batch system, also after a restart.
type Handle struct {
	Token   Token  `cbor:"1,keyasint,omitempty"`
	BatchID string `cbor:"2,keyasint,omitempty"` // of the job or the whole array; empty until known
	Array   bool   `cbor:"3,keyasint,omitempty"`
	Element int    `cbor:"4,keyasint,omitempty"`
}

// String is the id by which the batch system knows the job, if that is known.
func (h Handle) String() string {
	if h.Array && h.BatchID != "" {
		return fmt.Sprint(h.BatchID, "_", h.Element)
	}
	return h.BatchID
}

// A Submission is one batch job, or an array of tasks of one shape.
type Submission struct {
	Token     Token
	Site      SiteKey
	Label     string // for people who read the batch system's listing
	Folder    string // the run's
	Dir       string
	Context   Context
	Resources Resources
	Queue     string
	Account   string
	Options   []Option
	Tasks     []Task
}

// An Answer is what became of a submission.
type Answer uint8

// The answers.
const (
	// Unknown means that the batch system may or may not have the job.
	Unknown Answer = iota
	Accepted
	// Rejected means that it never will take the job.
	Rejected
	// Deferred means that it does not have the job, but may take it later.
	Deferred
	// Full is Deferred on account of a limit on submitted jobs.
	Full
)

// A Receipt is the reply to a Submission.
type Receipt struct {
	Answer  Answer
	BatchID string
	Message string
}

// An Entry is a batch system's view of one job or array element.
type Entry struct {
	Handle   Handle // its Token is empty unless Sluice named the job
	Started  bool
	Reason   string  // why it is queued
	Hopeless bool    // it is queued for asking more than a limit allows
	Verdict  Outcome // NotEnded while the job lives
}
