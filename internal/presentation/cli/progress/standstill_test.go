package progress

import (
	"strings"
	"testing"
	"time"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/cli/text"
)

func TestStallShowsOnceWithItsCause(t *testing.T) {
	stalled := &pb.Run{Id: "r", State: pb.RunState_RUN_STATE_STALLED, Trouble: "PartitionDown"}
	running := &pb.Run{Id: "r", State: pb.RunState_RUN_STATE_RUNNING}

	var shown strings.Builder
	out := text.NewPrinter(&shown)
	lines := newLog(out, running, false, time.Time{})
	for _, run := range []*pb.Run{running, stalled, stalled, running} {
		lines.update(t.Context(), nil, &pb.Update{Run: run})
	}
	out.Print(frame{run: stalled}.lines(80, 24)...)
	out.Print(text.Plain.Of(standstill(stalled)))
	if err := out.Flush(); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"] stalled: PartitionDown", "] no longer held up", "Stalled: PartitionDown", "r is stalled: PartitionDown; waiting"} {
		if strings.Count(shown.String(), want) != 1 {
			t.Errorf("want %q once in:\n%s", want, &shown)
		}
	}
}
