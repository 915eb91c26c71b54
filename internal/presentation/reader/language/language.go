// Package language gives Sluice's XML its meaning, in three passes. The compiler
// checks each element once, splices in includes and settles the parameters. The
// expander runs the loops and fills the workflow's tables. Linking orders the jobs.
// Each pass goes on after a problem, so that one reading lists them all.
package language

import (
	"sluice/internal/presentation/reader/xmldoc"
	"sluice/internal/workflow"
)

// Limits on one workflow.
const (
	MaxJobs     = 2_000_000
	MaxIDBytes  = 255
	MaxProblems = 100

	// Linux limits one argument or variable to 128 KiB.
	maxTextBytes     = 120 * workflow.KiB
	maxExpandedBytes = 2 * workflow.GiB
	maxIncludes      = 1000
	maxPriority      = 1_000_000
	maxCount         = 1_000_000 // of cores, nodes, GPUs or retries
)

// Files gives what a document names. Its errors do not repeat the path.
type Files interface {
	Read(path string) ([]byte, error)
	Glob(pattern string) ([]string, error)
}

// A Document is a <workflow> element and where it is from.
type Document struct {
	File string
	Root *xmldoc.Element
	// Problems holds those already found, which are listed with the rest.
	Problems workflow.Problems
}

// Build makes the workflow that a document describes, given values for its
// parameters. It takes the tree apart as it goes. Bad input gives workflow.Problems.
func Build(doc Document, files Files, given map[string]string) (*workflow.Workflow, error) {
	r := &reading{files: files, params: map[string]*param{}, declared: map[string]bool{}, namePrefixes: map[string]bool{}}
	r.addAll(doc.Problems)
	x := expand(r, compile(r, doc, given))
	if !r.stopped {
		x.link()
	}
	if len(r.problems) > 0 {
		return nil, r.sorted()
	}
	return x.w, nil
}

// A reading is the state that the passes share.
type reading struct {
	report
	files    Files
	params   map[string]*param
	bindings []binding       // of the enclosing loops, innermost last
	declared map[string]bool // the names of every <env> and loop variable
	spent    workflow.Size
	buffer   []byte

	// incomplete is set once a problem has cost the workflow some of its names.
	// They start with one of namePrefixes, and waiting for them is no further problem.
	incomplete   bool
	namePrefixes map[string]bool
}

// spend counts bytes made or read, which bounds the time and memory that any document can take.
func (r *reading) spend(at workflow.Position, bytes int) {
	if r.spent += workflow.Size(bytes); r.spent > maxExpandedBytes {
		r.stop(at, "the workflow expands to more than the limit of "+maxExpandedBytes.String(),
			"split it, or keep long values in files")
	}
}
