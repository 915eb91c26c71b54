package report

import (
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
		var got strings.Builder
		out := text.NewPrinter(&got)
		c.print(out)
		if err := out.Flush(); err != nil {
			t.Fatal(err)
		}
		for _, want := range c.want {
			if !strings.Contains(got.String(), want) {
				t.Errorf("%q is missing from:\n%s", want, &got)
			}
		}
	}
}
