package pbs

import (
	"fmt"
	"testing"

	"sluice/internal/workflow"
)

func elements(indices ...int) (handles []workflow.Handle) {
	for _, i := range indices {
		handles = append(handles, workflow.Handle{Token: array.Token, BatchID: array.BatchID, Array: true, Element: i})
	}
	return handles
}

var changers = []string{"qdel", "qhold", "qrls", "qsig", "qalter", "qmove"}

func TestAdjust(t *testing.T) {
	const free = `"qstat -f"*) sed 's/Hold_Types = u/Hold_Types = n/' jobs.txt ;;`
	// Element 2 starts just before the hold.
	const racing = `"qstat -f"*) grep -q qhold calls && starts='/^Job Id: 15.2/,/^$/s/= Q/= R/'; sed "s/Hold_Types = u/Hold_Types = n/; $starts" jobs.txt ;;`
	all := elements(0, 1, 2, 3, 4)
	for _, c := range []struct {
		cases          string
		change         workflow.Change
		jobs           []workflow.Handle
		calls, outcome string
	}{
		{"", workflow.Hold, []workflow.Handle{array, held}, "qhold 15[].head 11.head", "[] <nil>"},
		{"", workflow.Hold, all, "qdel 15[2-4:2].head", "[15[2].head 15[4].head] <nil>"},
		{free, workflow.Hold, all, "qhold 15[].head; qdel 15[2-4:2].head; qrls 15[].head", "[15[2].head 15[4].head] <nil>"},
		{racing, workflow.Hold, all, "qhold 15[].head; qdel 15[4].head; qrls 15[].head", "[15[4].head] <nil>"},
		{free + "qdel*) echo 'qdel: No' >&2 ;;", workflow.Hold, all[4:], "qhold 15[].head; qdel 15[4].head; qrls 15[].head", "[] qdel: No"},
		{"", workflow.Release, all[4:], "qdel 15[4].head", "[15[4].head] <nil>"},
		{"", workflow.Recall, append(elements(0, 4), held), "qdel 11.head; qdel 15[4].head", "[11.head 15[4].head] <nil>"},
		{"qhold*) exit 153 ;;", workflow.Hold, []workflow.Handle{held}, "qhold 11.head", "[] <nil>"},
		{free, workflow.Release, all, "", "[] <nil>"},
		{"", workflow.Reorder, append(elements(2), held), "qalter -p -3 11.head", "[] <nil>"},
		{"qsig*) echo 'qsig: Job has finished' >&2; exit 35 ;;", workflow.Freeze, all[:2], "qsig -s SIGSTOP 15[0].head 15[1].head", "[] <nil>"},
		{"", workflow.Redirect, []workflow.Handle{array}, "qmove short 15[].head", "[] <nil>"},
		{
			"qmove*) echo 'qmove: Invalid request 15[].head' >&2; exit 156 ;;", workflow.Redirect, []workflow.Handle{array},
			"qmove short 15[].head; qdel 15[2-4:2].head", "[15[2].head 15[4].head] <nil>",
		},
		{"qmove*) echo 'qmove: Unknown queue 11.head' >&2; exit 170 ;;", workflow.Redirect, []workflow.Handle{held}, "qmove short 11.head", "[] qmove: Unknown queue 11.head"},
	} {
		f := newFake(t, c.cases)
		recalled, err := f.Adjust(t.Context(), workflow.Adjustment{Change: c.change, Jobs: c.jobs, Level: 3, Queue: "short"})
		equal(t, fmt.Sprint(recalled, err), c.outcome)
		f.expectCalls(c.calls, changers...)
	}
}

// Any other command line can crash the server.
func TestStopNamesOnlyLiveJobsAndEndsWithAWaitingOne(t *testing.T) {
	f := newFake(t, "")
	must(t, f.Stop(t.Context(), append(elements(0, 1, 2, 3, 4),
		held, workflow.Handle{Token: "routed", BatchID: "14.head"}, workflow.Handle{Token: "code", BatchID: "6.head"},
		workflow.Handle{Token: "vanished", BatchID: "99.head"}, workflow.Handle{Token: "reused", BatchID: "13.head"})))
	f.expectCalls("qdel 14.head 11.head; qdel 15[1-2:1].head; qdel 15[4].head", changers...)
}

func TestStopDoesNotPutOffTheKill(t *testing.T) {
	const dying = `/comment = Job run/s/$/ and terminated by alice@head/`
	for edit, want := range map[string]string{
		"":                     "qdel 14.head; qdel 15[].head",
		dying:                  "qdel 15[].head; qsig -s SIGTERM 14.head 15[1].head",
		dying + "; s/= Q/= X/": "qsig -s SIGTERM 14.head 15[1].head",
	} {
		f := newFake(t, `"qstat -f"*) sed '`+edit+`' jobs.txt ;;`)
		must(t, f.Stop(t.Context(), []workflow.Handle{array, {Token: "routed", BatchID: "14.head"}}))
		f.expectCalls(want, changers...)
	}
}

func TestRanges(t *testing.T) {
	for want, chosen := range map[string]func(int) bool{
		"[15[0-499:1].head 15[509-999:10].head 15[1000].head]": func(i int) bool { return i < 500 || i%10 == 9 || i == 1000 },
		"[15[1-991:10].head 15[2-992:10].head]":                func(i int) bool { return i%10 == 1 || i%10 == 2 },
	} {
		var indices []int
		for i := range 1001 {
			if chosen(i) {
				indices = append(indices, i)
			}
		}
		var ids []string
		for id := range ranges(elements(indices...)) {
			ids = append(ids, id)
		}
		equal(t, ids, want)
	}
}
