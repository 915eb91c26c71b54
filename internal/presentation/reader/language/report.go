package language

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"sluice/internal/workflow"
)

// A report collects problems, each once.
type report struct {
	problems workflow.Problems
	stopped  bool // a limit was reached, so no pass goes on
}

func (r *report) add(at workflow.Position, cause, fix string) {
	r.record(workflow.Problem{At: at, Cause: cause, Fix: fix})
}

func (r *report) record(problem workflow.Problem) {
	if r.stopped || slices.Contains(r.problems, problem) {
		return
	}
	if r.stopped = len(r.problems) == MaxProblems; r.stopped {
		problem = workflow.Problem{Cause: fmt.Sprintf("there are more problems than these %d", MaxProblems)}
	}
	r.problems = append(r.problems, problem)
}

func (r *report) addAll(problems workflow.Problems) {
	for _, p := range problems {
		r.record(p)
	}
}

func (r *report) stop(at workflow.Position, cause, fix string) {
	r.add(at, cause, fix)
	r.stopped = true
}

// fail reports an attribute's first problem only, however often a loop meets it.
func (r *report) fail(a *attribute, cause, fix string) {
	if !a.failed {
		a.failed = true
		r.add(a.at, cause, fix)
	}
}

// refuse reports err, which is either problems in another file or reads
// "cause; fix", and returns whether there was one.
func (r *report) refuse(a *attribute, err error) bool {
	if err == nil {
		return false
	}
	if problems, ok := errors.AsType[workflow.Problems](err); ok {
		if !a.failed {
			r.addAll(problems)
		}
		a.failed = true
		return true
	}
	cause, fix := err.Error(), ""
	if i := strings.LastIndex(cause, "; "); i >= 0 {
		cause, fix = cause[:i], cause[i+2:]
	}
	r.fail(a, a.name+": "+cause, a.advice(fix))
	return true
}

// sorted returns the problems by file, in the order first met, and by line.
func (r *report) sorted() workflow.Problems {
	rank := map[string]int{}
	for i, p := range slices.Backward(r.problems) {
		rank[p.At.File] = i
	}
	slices.SortStableFunc(r.problems, func(a, b workflow.Problem) int {
		return cmp.Or(rank[a.At.File]-rank[b.At.File], a.At.Line-b.At.Line)
	})
	return r.problems
}

// suggest offers the known word that is closest to a mistyped one, if any is close.
func suggest(word string, known []string, otherwise string) string {
	word = strings.ToLower(word)
	advice, tooFar := otherwise, min(2+len(word)/4, len(word)+1, 5)
	for _, candidate := range known {
		if max(len(candidate)-len(word), len(word)-len(candidate)) >= tooFar {
			continue
		}
		distance := levenshtein.ComputeDistance(word, strings.ToLower(candidate))
		if distance == 2 && sameLetters(word, candidate) {
			distance = 1 // two letters swapped
		}
		if distance < tooFar {
			advice, tooFar = fmt.Sprintf("did you mean %q?", candidate), distance
		}
	}
	return advice
}

func sameLetters(a, b string) bool {
	sorted := func(s string) []rune { return slices.Sorted(slices.Values([]rune(s))) }
	return slices.Equal(sorted(a), sorted(b))
}

// brief quotes text for a message, cut short if it is long.
func brief(text string) string {
	const longest = 80
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "…"
	}
	return strconv.Quote(text)
}
