package pbs

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"sluice/internal/workflow"
)

// Stop deletes jobs. Those that are already over do not make it fail.
func (c Cluster) Stop(ctx context.Context, handles []workflow.Handle) error {
	f, err := c.flavour(ctx)
	if err != nil {
		return err
	} else if f.torque {
		_, err := c.change(ctx, []string{"qdel"}, idsOf(handles))
		return err
	}
	jobs, err := c.survey(ctx, handles)
	if err != nil {
		return err
	}
	// Each qdel puts off the KILL that follows the TERM, so none gets a second.
	wanted, unfinished := setOf(handles), map[string]bool{}
	var dying []string
	jobs = slices.DeleteFunc(jobs, func(j job) bool {
		if !wanted.has(j.handle) && !wanted.has(j.handle.Whole()) || j.over() || j.in("E") {
			return true
		} else if j.dying() {
			dying = append(dying, j.name)
			return true
		}
		unfinished[j.handle.BatchID] = unfinished[j.handle.BatchID] || !j.isArray()
		return j.handle.Array && wanted.has(j.handle.Whole())
	})
	_, err = c.delete(ctx, slices.DeleteFunc(jobs, func(j job) bool { return !unfinished[j.handle.BatchID] }))
	_, failure := c.change(ctx, []string{"qsig", "-s", "SIGTERM"}, dying) // in case the node never heard
	return cmp.Or(err, failure)
}

// delete takes jobs that have just been seen alive, and returns those that it has
// dealt with. The server of OpenPBS 23.06 crashes if a qdel goes on past the last job
// that it knows, and neither a vanished job nor a range counts as known; qdel itself
// loses some ranges of one array when given several. So the jobs that could end
// meanwhile go first, and each range goes alone.
func (c Cluster) delete(ctx context.Context, jobs []job) (done []workflow.Handle, err error) {
	var plain, arrays []workflow.Handle
	elements := map[string][]workflow.Handle{}
	for _, waiting := range []bool{false, true} {
		for _, j := range jobs {
			switch {
			case j.waiting() != waiting:
			case j.isArray():
				arrays = append(arrays, j.handle)
			case j.handle.Array && !j.torque:
				elements[j.handle.BatchID] = append(elements[j.handle.BatchID], j.handle)
			default:
				plain = append(plain, j.handle)
			}
		}
	}
	qdel := func(handles []workflow.Handle, ids ...string) {
		if err == nil {
			if _, err = c.change(ctx, []string{"qdel"}, ids); err == nil {
				done = append(done, handles...)
			}
		}
	}
	qdel(plain, idsOf(plain)...)
	qdel(arrays, idsOf(arrays)...) // qdel would put them last anyway
	for _, array := range slices.Sorted(maps.Keys(elements)) {
		for id, members := range ranges(elements[array]) {
			qdel(members, id)
		}
	}
	return done, err
}

// ranges covers elements of one array with few ranges, each evenly spaced. They may
// interleave, as a pattern over nested loops makes them.
func ranges(elements []workflow.Handle) iter.Seq2[string, []workflow.Handle] {
	const stepsTried = 64
	return func(yield func(string, []workflow.Handle) bool) {
		left := map[int]workflow.Handle{}
		for _, h := range elements {
			left[h.Element] = h
		}
		indices := slices.Sorted(maps.Keys(left))
		for i, first := range indices {
			if !left[first].Array {
				continue
			}
			id, best := left[first].String(), []workflow.Handle{left[first]}
			for _, second := range indices[i+1 : min(len(indices), i+stepsTried)] {
				var members []workflow.Handle
				for at := first; left[at].Array; at += second - first {
					members = append(members, left[at])
				}
				if len(members) > len(best) {
					span := fmt.Sprintf("[%d-%d:%d]", first, members[len(members)-1].Element, second-first)
					id, best = strings.Replace(best[0].BatchID, "[]", span, 1), members
				}
			}
			for _, h := range best {
				delete(left, h.Element)
			}
			if !yield(id, best) {
				return
			}
		}
	}
}

func idsOf(handles []workflow.Handle) (ids []string) {
	for _, h := range handles {
		if h.BatchID != "" {
			ids = append(ids, h.String())
		}
	}
	return ids
}

// A set holds jobs by their ids.
type set map[string]workflow.Token

func setOf(handles []workflow.Handle) set {
	s := set{}
	for _, h := range handles {
		s[h.String()] = h.Token
	}
	return s
}

// has takes a job with no token for one that was renamed.
func (s set) has(h workflow.Handle) bool {
	token, ok := s[h.String()]
	return ok && (h.Token == token || h.Token == "")
}
