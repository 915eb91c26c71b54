package report

import (
	"iter"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/cli/text"
)

func TestCoreTime(t *testing.T) {
	for want, run := range map[string]*pb.Run{
		"1,200 core-hours allocated, 900 used (75%)": {Site: "slurm", AllocatedCoreSeconds: 1200 * 3600, UsedCoreSeconds: 900 * 3600},
		"0.50 core-hours allocated, 0.45 used (90%)": {Site: "slurm", AllocatedCoreSeconds: 1800, UsedCoreSeconds: 1620},
		"2.0 core-seconds allocated, 0.04 used (2%)": {Site: "slurm", AllocatedCoreSeconds: 2, UsedCoreSeconds: 0.04},
		"": {Site: "local", AllocatedCoreSeconds: 2, UsedCoreSeconds: 2},
	} {
		if got := coreTime(run); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestPackingShows(t *testing.T) {
	run := &pb.Run{Site: "slurm", Notice: "nodes cannot reach the engine"}
	attempt := &pb.Attempt{Host: "n3", BatchId: "41", Packed: true, PeakMemoryBytes: 3 << 29, CpuTime: durationpb.New(4200 * time.Millisecond)}
	why, now := &pb.WhyResponse{Run: run}, time.Now()
	for _, c := range []struct {
		print func(*text.Printer)
		want  []string
	}{
		{func(out *text.Printer) { Run(out, run, now) }, []string{run.Notice}},
		{func(out *text.Printer) { Reasons(out, why, now) }, []string{run.Notice}},
		{
			func(out *text.Printer) {
				Job(out, why, &pb.JobDetail{Job: &pb.Job{}, History: []*pb.Attempt{attempt}}, now)
			},
			[]string{run.Notice, "n3 [pilot 41]", "4.2s CPU, 1.5G peak"},
		},
	} {
		mustPrint(t, c.print, c.want...)
	}
}

func TestStallShowsWithItsCause(t *testing.T) {
	run := &pb.Run{Id: "r", Site: "slurm", State: pb.RunState_RUN_STATE_STALLED, Trouble: "PartitionDown", Jobs: 1, Counts: &pb.Counts{Queued: 1}}
	why, now := &pb.WhyResponse{Run: run, Reasons: []*pb.Reason{{Job: "a", State: pb.JobState_JOB_STATE_QUEUED, Hindrance: pb.Hindrance_HINDRANCE_STUCK_IN_QUEUE}}}, time.Now()
	mustPrint(t, func(out *text.Printer) { _ = Runs(out, only(run), now) }, "stalled", "1 queued; PartitionDown")
	mustPrint(t, func(out *text.Printer) { Run(out, run, now) }, "Run r is stalled", "PartitionDown", "sluice why r")
	mustPrint(t, func(out *text.Printer) { Reasons(out, why, now) }, "PartitionDown", "sluice move r --to QUEUE")
}

func TestChange(t *testing.T) {
	run := &pb.Run{Id: "r", State: pb.RunState_RUN_STATE_RUNNING}
	change := &pb.Change{Run: run, Changed: true, Jobs: 2500, JobIds: []string{"a", "b", "c", "d"}, Notes: []string{"A note."}}
	mustPrint(t, func(out *text.Printer) { Change(out, change, Deed{Verb: "Moved", Rest: "to queue long"}) },
		"Moved 2,500 jobs to queue long: a b and 2,498 more\nA note.\n", "sluice wait r\n")
	change.Jobs = 0
	mustPrint(t, func(out *text.Printer) { Change(out, change, Deed{Verb: "Paused", Patterns: []string{"a*"}}) }, "Paused 'a*'.\n")
}

func TestUsersTextStaysText(t *testing.T) {
	event := &pb.Event{Kind: pb.EventKind_EVENT_KIND_HOOK_FAILURE, Patterns: []string{"x*"}, Detail: "one\x1b[2J\ntwo\a"}
	mustPrint(t, func(out *text.Printer) { _ = Events(out, only(event)) }, `hook_failure 'x*': one\ntwo\a`)

	hint := Rerun(&pb.Run{Id: "r"}, "-a*").with("--file", "$(my) file")
	if got, want := hint.command(), `sluice rerun --file '$(my) file' -- r '-a*'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func only[T *pb.Run | *pb.Event](item T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) { yield(item, nil) }
}

func mustPrint(t *testing.T, show func(*text.Printer), wants ...string) {
	t.Helper()
	var got strings.Builder
	out := text.NewPrinter(&got)
	show(out)
	if err := out.Flush(); err != nil {
		t.Fatal(err)
	}
	for _, want := range wants {
		if !strings.Contains(got.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, &got)
		}
	}
}
