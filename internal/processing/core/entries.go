package core

import (
	"slices"

	"sluice/internal/workflow"
)

// An entryIndex keeps arrays and plain jobs apart: what is left of an array whose
// waiting elements were cancelled is listed as a plain, cancelled job.
type entryIndex struct {
	byToken map[workflow.Handle][]workflow.Entry // by token and element
	renamed map[workflow.Handle]bool             // by id and element
	tokens  map[workflow.Token]bool
	denied  map[workflow.Handle]bool
}

func indexEntries(entries []workflow.Entry) entryIndex {
	index := entryIndex{map[workflow.Handle][]workflow.Entry{}, map[workflow.Handle]bool{}, map[workflow.Token]bool{}, map[workflow.Handle]bool{}}
	for _, e := range entries {
		if h := e.Handle; e.Denied {
			index.denied[h] = true
		} else if h.Token != "" {
			key := workflow.Handle{Token: h.Token, Array: h.Array, Element: h.Element}
			index.byToken[key], index.tokens[h.Token] = append(index.byToken[key], e), true
		} else if e.Verdict.Cause == workflow.NotEnded {
			index.renamed[workflow.Handle{BatchID: h.BatchID, Array: h.Array, Element: h.Element}] = true
		}
	}
	return index
}

// find matches by token, since ids are reused. A job with the right id and
// another name may have been renamed: it counts as alive but gives no verdict.
func (index entryIndex) find(h workflow.Handle) (workflow.Entry, bool) {
	// A submit command that repeats its own request can leave two with one token.
	copies := index.byToken[workflow.Handle{Token: h.Token, Array: h.Array, Element: h.Element}]
	if i := slices.IndexFunc(copies, func(e workflow.Entry) bool { return e.Handle.BatchID == h.BatchID }); i >= 0 {
		return copies[i], true
	}
	if len(copies) > 0 && h.BatchID == "" {
		return copies[0], true
	}
	renamed := workflow.Handle{BatchID: h.BatchID, Array: h.Array, Element: h.Element}
	return workflow.Entry{Handle: renamed}, index.renamed[renamed]
}
