package progress

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "sluice/api/sluice/v1"
)

func busyFrame() frame {
	now := time.Unix(1_000_000, 0)
	ago := func(d time.Duration) *timestamppb.Timestamp { return timestamppb.New(now.Add(-d)) }
	const running, failed = pb.JobState_JOB_STATE_RUNNING, pb.JobState_JOB_STATE_FAILED
	return frame{
		now: now, updatedAt: now.Add(-10 * time.Second),
		run: &pb.Run{
			Jobs: 2000, SubmittedAt: ago(125 * time.Second), TimeLeft: durationpb.New(100 * time.Second), Trouble: "squeue is silent",
			Notice: "jobs run direct",
			Counts: &pb.Counts{Succeeded: 1000, Failed: 1, Running: 2, Waiting: 997},
		},
		jobs: map[pb.JobState][]*pb.Job{
			running: {
				{Id: "align-a", State: running, Attempts: 1, LastAttempt: &pb.Attempt{StartedAt: ago(7 * time.Second)}},
				{Id: "align-日本\x1b[2J", State: running, Attempts: 2, LastAttempt: &pb.Attempt{StartedAt: ago(time.Minute)}},
				{Id: "has-ended-since", State: running},
			},
			failed: {{Id: "index", State: failed, Attempts: 1, Reason: "exit code 3"}},
		},
	}
}

func TestFrame_ShowsTheRun(t *testing.T) {
	var got strings.Builder
	for _, line := range busyFrame().lines(60, 24) {
		got.WriteString("\n" + line.String())
	}
	want := `
  ############-------------   50%  2m05s, about 1m30s left
  1,000 succeeded, 1 failed, 2 running, 997 waiting
  Held up: squeue is silent
  Notice: jobs run direct

  running  align-a     7s
  running  align-日本  1m00s, attempt 2
  failed   index       exit code 3`
	if got.String() != want {
		t.Errorf("got%s\nwant%s", &got, want)
	}
}

func TestFrame_FitsAnyWindow(t *testing.T) {
	for columns := range 130 {
		rows := columns % 10
		lines := busyFrame().lines(columns, rows)
		if len(lines) > rows {
			t.Errorf("%d lines in %d rows", len(lines), rows)
		}
		for _, line := range lines {
			if line.Width() > columns {
				t.Errorf("%q is wider than %d columns", line, columns)
			}
		}
	}
}
