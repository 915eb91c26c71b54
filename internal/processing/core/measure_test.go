package core_test

import (
	"fmt"
	"strings"

	"sluice/internal/processing/core"
	"sluice/internal/workflow"
)

// metrics shows all but the zeros.
func (s *scenario) metrics() string {
	var text strings.Builder
	show := func(some bool, format string, args ...any) {
		if some {
			fmt.Fprintf(&text, format+"\n", args...)
		}
	}
	census, m := s.Census(), s.Measures()
	for wait, name := range []string{"dependencies", "a limit", "resources", "a pilot", "submission", "the queue", "resumption", "repair"} {
		show(census.Waits[wait] > 0, "%d wait for %s", census.Waits[wait], name)
	}
	for state, n := range m.RunsEnded {
		show(n > 0, "runs %s: %d", workflow.RunState(state), n)
	}
	for cause, n := range m.Attempts {
		show(n > 0, "attempts %s: %d", workflow.Outcome{Cause: workflow.Cause(cause)}, n)
	}
	names := []string{"ready, local", "ready, direct", "ready, packed", "dispatch, local", "dispatch, direct", "dispatch, packed", "queued, direct", "queued, pilots"}
	for i, h := range []workflow.Histogram{m.ReadyWait.Local, m.ReadyWait.Direct, m.ReadyWait.Packed, m.Dispatch.Local, m.Dispatch.Direct, m.Dispatch.Packed, m.DirectQueued, m.PilotsQueued} {
		show(sum(h.Counts[:]) > 0, "%s: %d in %gs", names[i], sum(h.Counts[:]), h.Seconds)
	}
	show(census.QueuedPilots+census.RunningPilots > 0, "pilots: %d queued, %d running, with %d cores busy and %d idle", census.QueuedPilots, census.RunningPilots, census.BusyCores, census.IdleCores)
	show(m.PilotsAllocated > 0, "pilots: %g of %g core-seconds used", m.PilotsUsed, m.PilotsAllocated)
	return text.String()
}

func sum[N int | uint64](counts []N) (total N) {
	for _, n := range counts {
		total += n
	}
	return total
}

// checkCensus compares it with a look at every job.
func (w *world) checkCensus() {
	var want core.Census
	for _, id := range w.order {
		if run := w.byID[id]; !run.Phase().Ended() {
			want.Runs[run.Phase()]++
			for j := range workflow.JobIndex(len(run.Spec().Workflow.Jobs)) {
				want.Jobs[run.State(j)]++
			}
		}
	}
	got := w.Census()
	waiting := want.Jobs[workflow.Waiting] + want.Jobs[workflow.Ready] + want.Jobs[workflow.Queued] + want.Jobs[workflow.Paused]
	if got.Runs != want.Runs || got.Jobs != want.Jobs || sum(got.Waits[:]) != waiting {
		w.t.Fatalf("the census is %+v, want %+v with %d waits", got, want, waiting)
	}
}
