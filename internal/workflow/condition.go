package workflow

import (
	"iter"
	"slices"
	"time"
)

// A ConditionIndex points into Workflow.Conditions.
type ConditionIndex int32

// NoCondition is that of a job which has none. Conditions[NoCondition], if there is one, is a blank placeholder.
const NoCondition ConditionIndex = 0

// A ConditionKind says which of a Condition's fields count.
type ConditionKind uint8

// The kinds of condition. Their numbers are stored.
const (
	// Some holds if at least Need of its Parts do: all of them for "and", and one for "or".
	Some ConditionKind = iota + 1
	// Not holds if its one part does not.
	Not
	// These four hold if at least Need of the Jobs have come so far.
	JobsSucceeded
	JobsFailed
	JobsEnded
	JobsStarted
	// FileReady holds while Path exists, with at least MinSize, unchanged for at least MinAge.
	FileReady
	// TimeReached holds from At on.
	TimeReached
	// TestPasses holds while Command exits with 0.
	TestPasses
)

// OnJobs reports whether the kind asks about the run's own jobs.
func (k ConditionKind) OnJobs() bool { return JobsSucceeded <= k && k <= JobsStarted }

// Probed reports whether only a look at the outside world can tell.
func (k ConditionKind) Probed() bool { return k == FileReady || k == TestPasses }

// A Condition is something that a job waits for, beside After. Equal ones are stored
// once, so that they are also tested once.
type Condition struct {
	Kind  ConditionKind    `cbor:"1,keyasint,omitempty"`
	Parts []ConditionIndex `cbor:"2,keyasint,omitempty"`
	Need  int32            `cbor:"3,keyasint,omitempty"` // from 1 to the number of Parts or Jobs
	Jobs  Node             `cbor:"4,keyasint,omitempty"`

	Path    string        `cbor:"5,keyasint,omitempty"` // absolute, or relative to the run's directory
	MinSize Size          `cbor:"6,keyasint,omitempty"`
	MinAge  time.Duration `cbor:"7,keyasint,omitempty"`

	At Moment `cbor:"8,keyasint,omitzero"`

	// Command runs under bash on the engine's host, in the run's directory, with the run's environment and Vars.
	Command string        `cbor:"9,keyasint,omitempty"`
	Vars    []Var         `cbor:"10,keyasint,omitempty"`
	Every   time.Duration `cbor:"11,keyasint,omitempty"` // 0: DefaultTestEvery
	Timeout time.Duration `cbor:"12,keyasint,omitempty"` // 0: DefaultTestTimeout
}

// The pace of a test that states none.
const (
	DefaultTestEvery   = 30 * time.Second
	DefaultTestTimeout = time.Minute
)

// A Moment is a clock time, or a time after a run's submission. Its zero is never.
type Moment struct {
	At    Instant       `cbor:"1,keyasint,omitempty"`
	After time.Duration `cbor:"2,keyasint,omitempty"`
}

// From gives the moment for a run that was submitted at a time, or zero for never.
func (m Moment) From(submitted Instant) Instant {
	if m.After != 0 {
		return submitted.Add(m.After)
	}
	return m.At
}

// Leaves yields the conditions in a tree that have no parts.
func (w *Workflow) Leaves(root ConditionIndex) iter.Seq2[ConditionIndex, *Condition] {
	return func(yield func(ConditionIndex, *Condition) bool) {
		if root != NoCondition {
			w.eachLeaf(root, yield)
		}
	}
}

func (w *Workflow) eachLeaf(i ConditionIndex, yield func(ConditionIndex, *Condition) bool) bool {
	c := &w.Conditions[i]
	for _, part := range c.Parts {
		if !w.eachLeaf(part, yield) {
			return false
		}
	}
	return len(c.Parts) > 0 || yield(i, c)
}

// Prerequisites returns the nodes that must succeed as a whole before job j starts: its After, and those that its condition insists on.
func (w *Workflow) Prerequisites(j JobIndex) []Node {
	nodes := slices.Clip(w.Jobs[j].After)
	var add func(ConditionIndex)
	add = func(i ConditionIndex) {
		switch c := &w.Conditions[i]; {
		case c.Kind == JobsSucceeded && int(c.Need) == len(w.Members(c.Jobs)):
			nodes = append(nodes, c.Jobs)
		case c.Kind == Some && int(c.Need) == len(c.Parts):
			for _, part := range c.Parts {
				add(part)
			}
		}
	}
	if w.Jobs[j].When != NoCondition {
		add(w.Jobs[j].When)
	}
	return nodes
}

// Members returns the jobs that a node stands for.
func (w *Workflow) Members(n Node) []JobIndex {
	if n.IsJoin() {
		return w.Joins[n.Join()].Members
	}
	return []JobIndex{n.Job()}
}

// NameOf gives a job's id, or a join's name.
func (w *Workflow) NameOf(n Node) string {
	if n.IsJoin() {
		return w.Joins[n.Join()].Name
	}
	return w.Jobs[n.Job()].ID
}

// Element is the name of the XML element that says this.
func (c *Condition) Element() string {
	switch {
	case c.Kind == Some && int(c.Need) == len(c.Parts):
		return "and"
	case c.Kind == Some && c.Need == 1:
		return "or"
	}
	return [...]string{
		Some: "some", Not: "not", JobsSucceeded: "succeeded", JobsFailed: "failed", JobsEnded: "ended", JobsStarted: "started",
		FileReady: "file", TimeReached: "time", TestPasses: "test",
	}[c.Kind]
}

// A ProbeKey names a probed condition of one run.
type ProbeKey struct {
	Run       RunID
	Revision  int32
	Condition ConditionIndex
}

// A Probe is a condition to keep looking at, with the surroundings of its run.
type Probe struct {
	Key       ProbeKey
	Condition *Condition
	Dir       string
	Context   *Context
}

// A Sighting is what one look found.
type Sighting struct {
	Key ProbeKey
	At  Instant
	// Trouble, if set, is why nothing could be learnt, as on a file system that hangs.
	Trouble string

	Exists   bool
	Size     Size
	Modified Instant

	ExitCode int
	LastLine string // of what a test printed
}

// HoldsFor reports whether a sighting with no Trouble satisfies a probed condition.
func (c *Condition) HoldsFor(s Sighting) bool {
	if c.Kind == TestPasses {
		return s.ExitCode == 0
	}
	return s.Exists && s.Size >= c.MinSize && (c.MinAge == 0 || s.At.Sub(s.Modified) >= c.MinAge)
}
