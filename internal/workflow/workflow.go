// Package workflow is the vocabulary that every layer shares: graphs of jobs,
// resources, sites, runs and their states. It decides nothing and does no I/O.
//
// The cbor tags are the stored format. Add fields freely; never reuse a number.
package workflow

import (
	"fmt"
	"slices"
	"time"
)

type (
	// JobIndex points into Workflow.Jobs.
	JobIndex int32
	// JoinIndex points into Workflow.Joins.
	JoinIndex int32
	// CommandIndex points into Workflow.Commands.
	CommandIndex int32
	// TemplateIndex points into Workflow.Templates.
	TemplateIndex int32
	// ScopeIndex points into Workflow.Scopes.
	ScopeIndex int32
	// GroupIndex points into Workflow.Groups.
	GroupIndex int32
)

// A Workflow is an expanded, linked graph of jobs. What the members of a loop
// have in common is stored once, in tables that the jobs point into.
type Workflow struct {
	Name      string     `cbor:"1,keyasint,omitempty"`
	Priority  int32      `cbor:"2,keyasint,omitempty"`
	MaxJobs   int        `cbor:"3,keyasint,omitempty"` // 0: no limit
	Jobs      []Job      `cbor:"4,keyasint,omitempty"` // in document order, then those that revisions added
	Commands  []string   `cbor:"5,keyasint,omitempty"`
	Templates []Template `cbor:"6,keyasint,omitempty"`
	Scopes    []Scope    `cbor:"7,keyasint,omitempty"` // Scopes[0] is the outermost
	Groups    []Group    `cbor:"8,keyasint,omitempty"` // Groups[NoGroup] is a blank placeholder
	Joins     []Join     `cbor:"9,keyasint,omitempty"`
	Hooks     []Hook     `cbor:"10,keyasint,omitempty"`

	Conditions []Condition `cbor:"11,keyasint,omitempty"`
	// StallAfter is how long the run may only wait for files and tests before it is called stalled; 0 for an hour.
	StallAfter time.Duration `cbor:"12,keyasint,omitempty"`
}

// A Job is one command to run.
type Job struct {
	ID        string        `cbor:"1,keyasint,omitempty"`
	After     []Node        `cbor:"2,keyasint,omitempty"` // no node twice
	Estimate  time.Duration `cbor:"3,keyasint,omitempty"`
	Command   CommandIndex  `cbor:"4,keyasint,omitempty"`
	Template  TemplateIndex `cbor:"5,keyasint,omitempty"`
	Scope     ScopeIndex    `cbor:"6,keyasint,omitempty"`
	Group     GroupIndex    `cbor:"7,keyasint,omitempty"` // the innermost
	Estimated bool          `cbor:"8,keyasint,omitempty"` // Estimate was given, even as zero
	Dropped   bool          `cbor:"9,keyasint,omitempty"` // by a revision, which must keep its index
	// When must hold too before it starts. Hung, if it holds while it runs, fails the attempt.
	When ConditionIndex `cbor:"10,keyasint,omitempty"`
	Hung ConditionIndex `cbor:"11,keyasint,omitempty"`
}

// A Template says how a job runs.
type Template struct {
	Source    Position  `cbor:"1,keyasint,omitempty"`
	Resources Resources `cbor:"2,keyasint,omitempty"`
	Retry     Retry     `cbor:"3,keyasint,omitempty"`
	Priority  int32     `cbor:"4,keyasint,omitempty"`
	Queue     string    `cbor:"5,keyasint,omitempty"`
	Account   string    `cbor:"6,keyasint,omitempty"`
	Options   []Option  `cbor:"7,keyasint,omitempty"`
	Dir       string    `cbor:"8,keyasint,omitempty"` // absolute, or relative to the run's directory
	Shell     []string  `cbor:"9,keyasint,omitempty"` // program and flags; empty for bash
	Modules   []string  `cbor:"10,keyasint,omitempty"`
	Image     string    `cbor:"11,keyasint,omitempty"` // a URI, or a path like Dir
	// Written, if set, is what the document said before an order changed any of it.
	Written *Request `cbor:"12,keyasint,omitempty"`
	// Deadline is when a job that is not over fails.
	Deadline Moment `cbor:"13,keyasint,omitzero"`
}

// A Request is the part of a Template that an order can change.
type Request struct {
	Resources Resources `cbor:"1,keyasint,omitempty"`
	Queue     string    `cbor:"2,keyasint,omitempty"`
	Account   string    `cbor:"3,keyasint,omitempty"`
}

// Resources is what one attempt asks for. Cores, Memory and GPUs are per node.
type Resources struct {
	Nodes    int           `cbor:"1,keyasint,omitempty"` // at least 1
	Cores    int           `cbor:"2,keyasint,omitempty"` // at least 1
	GPUs     int           `cbor:"3,keyasint,omitempty"`
	Memory   Size          `cbor:"4,keyasint,omitempty"` // 0: not stated
	Walltime time.Duration `cbor:"5,keyasint,omitempty"` // 0: not stated
}

// Retry says what follows a failed attempt.
type Retry struct {
	Times          int           `cbor:"1,keyasint,omitempty"`
	Delay          time.Duration `cbor:"2,keyasint,omitempty"`
	MaxMemory      Size          `cbor:"3,keyasint,omitempty"` // 0: what the site offers
	MaxWalltime    time.Duration `cbor:"4,keyasint,omitempty"` // 0: what the site offers
	NotRestartable bool          `cbor:"5,keyasint,omitempty"` // a node failure fails the job
}

// A Var is an environment variable.
type Var struct {
	Name  string `cbor:"1,keyasint,omitempty"`
	Value string `cbor:"2,keyasint,omitempty"`
}

// A Scope holds the parameters, loop variables and <env> of one level of the
// document. Scope 0 has no parent.
type Scope struct {
	Parent ScopeIndex `cbor:"1,keyasint,omitempty"`
	Vars   []Var      `cbor:"2,keyasint,omitempty"`
}

// NoGroup is the group of a job, and the parent of a group, that is in none.
const NoGroup GroupIndex = 0

// A Group is a named set of jobs that may limit how many are under way at once.
type Group struct {
	Name    string     `cbor:"1,keyasint,omitempty"`
	Parent  GroupIndex `cbor:"2,keyasint,omitempty"`
	MaxJobs int        `cbor:"3,keyasint,omitempty"` // 0: no limit
}

// A Join stands for all the jobs of a pattern or group, so that m jobs waiting
// for n others cost m + n links, not m × n.
type Join struct {
	Name    string     `cbor:"1,keyasint,omitempty"` // the pattern or the group's name
	Members []JobIndex `cbor:"2,keyasint,omitempty"` // ascending, never empty
}

// A Node is something to wait for: a job or a join.
type Node int32

// JobNode is the node of a job.
func JobNode(j JobIndex) Node { return Node(j) }

// JoinNode is the node of a join.
func JoinNode(j JoinIndex) Node { return Node(^j) }

// IsJoin tells which of Job and Join applies.
func (n Node) IsJoin() bool { return n < 0 }

// Job is the job that n stands for.
func (n Node) Job() JobIndex { return JobIndex(n) }

// Join is the join that n stands for.
func (n Node) Join() JoinIndex { return JoinIndex(^n) }

// TemplateOf returns how job j runs.
func (w *Workflow) TemplateOf(j JobIndex) *Template { return &w.Templates[w.Jobs[j].Template] }

// CommandOf returns job j's command.
func (w *Workflow) CommandOf(j JobIndex) string { return w.Commands[w.Jobs[j].Command] }

// Predicted is job j's estimate, else its walltime, else zero.
func (w *Workflow) Predicted(j JobIndex) time.Duration {
	if w.Jobs[j].Estimated {
		return w.Jobs[j].Estimate
	}
	return w.TemplateOf(j).Resources.Walltime
}

// VarsOf returns the variables that the workflow sets for job j, outermost
// first. Of two with one name, the inner or later one is kept.
func (w *Workflow) VarsOf(j JobIndex) []Var { return w.VarsIn(w.Jobs[j].Scope) }

// VarsIn is VarsOf for any job of a scope.
func (w *Workflow) VarsIn(scope ScopeIndex) []Var {
	var vars []Var
	seen := map[string]bool{}
	for s := scope; ; s = w.Scopes[s].Parent {
		for _, v := range slices.Backward(w.Scopes[s].Vars) {
			if !seen[v.Name] {
				seen[v.Name] = true
				vars = append(vars, v)
			}
		}
		if s == 0 {
			slices.Reverse(vars)
			return vars
		}
	}
}

// A Position is a place in a file that the user wrote.
type Position struct {
	File string `cbor:"1,keyasint,omitempty"`
	Line int    `cbor:"2,keyasint,omitempty"` // 0: the file as a whole
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}
