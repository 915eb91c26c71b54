package workflow

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// A Token names one call to a batch system. It is saved before the call and
// carried in the batch job's name, so the job can be found without its id.
type Token string

// TokenMark comes between the label and the token in a batch job's name.
const TokenMark = ".sluice-"

// A Handle finds an attempt in a batch system, also after a restart.
type Handle struct {
	Token   Token  `cbor:"1,keyasint,omitempty"`
	BatchID string `cbor:"2,keyasint,omitempty"` // of the job or the whole array; empty until known
	Array   bool   `cbor:"3,keyasint,omitempty"`
	Element int    `cbor:"4,keyasint,omitempty"`
	// Cluster is set only if the batch system named one when it took the job, or that reply was lost.
	Cluster string `cbor:"5,keyasint,omitempty"`
}

// Whole is the handle of the job or of all its array.
func (h Handle) Whole() Handle { return Handle{Token: h.Token, BatchID: h.BatchID, Cluster: h.Cluster} }

// Compare puts the elements of an array together, in order.
func (h Handle) Compare(o Handle) int {
	return cmp.Or(cmp.Compare(h.Token, o.Token), cmp.Compare(h.BatchID, o.BatchID), cmp.Compare(h.Element, o.Element))
}

// String is the id by which the batch system knows the job, if that is known.
func (h Handle) String() string {
	if !h.Array || h.BatchID == "" {
		return h.BatchID
	}
	if number, server, pbs := strings.Cut(h.BatchID, "[]"); pbs {
		return fmt.Sprintf("%s[%d]%s", number, h.Element, server)
	}
	return fmt.Sprint(h.BatchID, "_", h.Element)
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

// BatchMinutes is the time limit that a batch job gets for a walltime: whole minutes, as
// Slurm counts no finer and PBS looks no more often.
func BatchMinutes(walltime time.Duration) int { return int((walltime + time.Minute - 1) / time.Minute) }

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
	Cluster string
	Message string
}

// An Entry is a batch system's view of one job or array element.
type Entry struct {
	Handle   Handle // its Token is empty unless Sluice named the job
	Started  bool
	Reason   string // why it is queued
	Hopeless bool   // it is queued for asking more than a limit allows
	Held     bool   // by a hold that its owner can lift
	Stuck    bool   // it is queued, and will not start unless somebody acts
	// LacksNodes marks a reason that is given both when nodes are busy and when none works.
	LacksNodes bool
	// Waiting marks a job that surely has no process anywhere.
	Waiting bool
	// Denied is the answer to a question about this very job or array: there is none.
	Denied  bool
	Verdict Outcome // NotEnded while the job lives
	// Unlaunched says that it was cancelled on its node with no exit status, as after a failed prolog.
	Unlaunched bool
}

// A Change is something done to batch jobs that live on.
type Change uint8

// The changes, most pressing first. Each may be repeated.
const (
	Hold Change = iota
	Freeze
	Thaw
	// Recall deletes held jobs, to make room for others.
	Recall
	Release
	Redirect
	Reorder
)

func (c Change) String() string {
	return [...]string{"hold", "freeze", "thaw", "take back", "release", "move", "reorder"}[c]
}

// MayDelete reports whether a batch system may answer the change by deleting a job,
// which is then submitted again. Named is how the change names the job.
func (c Change) MayDelete(job, named Handle) bool {
	return c == Recall || c == Redirect && job.Array || (c == Hold || c == Release) && named.Array
}

// An Adjustment is one change to any number of batch jobs.
type Adjustment struct {
	Change Change
	// Jobs are in order. One handle, with Array false, stands for a whole array.
	Jobs []Handle
	// Level, for Reorder, is how many steps behind the user's best jobs these go.
	Level int
	Queue string // for Redirect
}
