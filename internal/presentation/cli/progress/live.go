package progress

import (
	"context"
	"fmt"
	"strings"
	"time"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/cli/text"
	"sluice/internal/presentation/client"
)

const (
	framePace = 100 * time.Millisecond

	// Finding a few jobs in a huge run is work for the engine, so after each
	// search the display rests for many times as long as it took.
	restFactor    = 50
	maxRest       = 10 * time.Second
	searchTimeout = 2 * time.Second

	eraseLine  = "\x1b[K"
	eraseBelow = "\x1b[J"
)

// A live display redraws a frame in place. Between frames the cursor rests on a
// blank line above it, so a resized window or a stray key cannot make it lose its
// place, and no terminal mode is left to restore if the process is killed.
type live struct {
	out       *text.Printer
	run       *pb.Run
	updatedAt time.Time

	jobs       map[pb.JobState][]*pb.Job // the first few in each state that is shown
	jobsStale  bool
	nextSearch time.Time

	drawn string
}

func (l *live) update(_ context.Context, _ *client.Client, u *pb.Update) {
	if u.Run.GetCounts().GetFailed() < l.run.GetCounts().GetFailed() {
		delete(l.jobs, pb.JobState_JOB_STATE_FAILED) // some were rerun or skipped
	}
	l.run, l.updatedAt, l.jobsStale = u.Run, time.Now(), true
}

func (l *live) refresh(ctx context.Context, engine *client.Client) {
	if l.out.InBackground() {
		l.drawn = ""
		return
	}
	if began := time.Now(); l.jobsStale && began.After(l.nextSearch) {
		l.jobsStale = l.findJobs(ctx, engine) != nil
		l.nextSearch = time.Now().Add(min(maxRest, max(2*framePace, restFactor*time.Since(began))))
	}
	columns, rows := l.out.Size()
	picture := frame{run: l.run, updatedAt: l.updatedAt, jobs: l.jobs, now: time.Now(), unicode: text.Unicode()}
	// The last column is left free, because some terminals wrap on reaching it.
	l.draw(picture.lines(columns-1, rows-1))
}

func (l *live) findJobs(ctx context.Context, engine *client.Client) error {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	found := map[pb.JobState][]*pb.Job{}
	for _, quota := range quotas(l.run) {
		jobs := l.jobs[quota.state]
		if settled := quota.state == pb.JobState_JOB_STATE_FAILED && len(jobs) == int(quota.jobs); !settled {
			var err error
			if jobs, err = engine.FirstJobs(ctx, l.run.Id, quota.state, quota.jobs); err != nil {
				return err
			}
		}
		found[quota.state] = jobs
	}
	l.jobs = found
	return nil
}

func (l *live) draw(lines []text.Line) {
	if len(lines) == 0 {
		return
	}
	var screen strings.Builder
	screen.WriteString("\r" + eraseLine)
	for _, line := range lines {
		screen.WriteString("\r\n" + l.out.Render(line) + eraseLine)
	}
	fmt.Fprintf(&screen, "%s\x1b[%dA\r", eraseBelow, len(lines))
	if screen.String() != l.drawn {
		l.drawn = screen.String()
		l.out.Text(l.drawn)
	}
}

func (l *live) erase() {
	if l.drawn != "" {
		l.drawn = ""
		l.out.Text("\r" + eraseBelow)
		_ = l.out.Flush()
	}
}

func (l *live) finish(context.Context, *client.Client) error { return nil }
