package progress

import (
	"context"
	"fmt"
	"slices"
	"time"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/cli/report"
	"sluice/internal/presentation/cli/text"
	"sluice/internal/presentation/client"
)

const (
	// smallRun is the most jobs for which each gets a line.
	smallRun = 200
	logPace  = 5 * time.Second
)

// A log prints lines that stay. For a small run it has one for each job's end or
// retry; for a large one, only failures and now and then the counts.
type log struct {
	out      *text.Printer
	run      *pb.Run
	everyJob bool

	told    map[news]bool
	ended   map[string]bool // the jobs whose end has been told
	behind  bool            // only a listing can tell what has been missed
	counts  string          // as last printed
	trouble string
	notice  string
}

// A piece of news is what became of a job at one attempt.
type news struct {
	job     string
	attempt int32
	state   pb.JobState
}

// retried stands for the state of a job whose attempt is followed by another.
const retried = pb.JobState_JOB_STATE_WAITING

func newLog(out *text.Printer, run *pb.Run, everyJob bool) *log {
	return &log{out: out, run: run, everyJob: everyJob, told: map[news]bool{}, ended: map[string]bool{}}
}

func (l *log) update(ctx context.Context, engine *client.Client, u *pb.Update) {
	l.run = u.Run
	if l.trouble != l.run.Trouble {
		if l.trouble = l.run.Trouble; l.trouble != "" {
			l.print(time.Now(), text.Plain.Of("held up: "+l.trouble))
		} else {
			l.print(time.Now(), text.Plain.Of("no longer held up"))
		}
	}
	if notice := l.run.Notice; notice != "" && notice != l.notice {
		l.print(time.Now(), text.Plain.Of("notice: "+notice))
	}
	l.notice = l.run.Notice
	switch {
	case !l.everyJob:
		l.behind = int(l.run.GetCounts().GetFailed()) > len(l.ended)
	case l.behind || u.Resync:
		l.behind = true
		_ = l.catchUp(ctx, engine)
	default:
		l.behind = l.tell(ctx, engine, u.Jobs) != nil
	}
}

func (l *log) refresh(ctx context.Context, engine *client.Client) {
	_ = l.catchUp(ctx, engine)
	counts := report.Counts(l.run)
	if l.everyJob || counts.String() == l.counts {
		return
	}
	l.counts = counts.String()
	if left := report.TimeLeft(l.run, 0); left != "" {
		counts = counts.Add(text.Plain, "; "+left)
	}
	l.print(time.Now(), counts)
}

func (l *log) erase() {}

func (l *log) finish(ctx context.Context, engine *client.Client) error {
	return l.catchUp(ctx, engine)
}

func (l *log) catchUp(ctx context.Context, engine *client.Client) error {
	if !l.behind {
		return nil
	}
	request := &pb.ListJobsRequest{Run: l.run.Id}
	if !l.everyJob {
		request.States = []pb.JobState{pb.JobState_JOB_STATE_FAILED}
	}
	var jobs []*pb.Job
	for job, err := range engine.Jobs(ctx, request) {
		if err != nil {
			return err
		}
		if !l.told[news{job.Id, job.Attempts, job.State}] || !report.Ended(job.State) {
			jobs = append(jobs, job)
		}
	}
	err := l.tell(ctx, engine, jobs)
	l.behind = err != nil
	return err
}

// tell prints what is new about jobs, in the order in which it happened.
func (l *log) tell(ctx context.Context, engine *client.Client, jobs []*pb.Job) error {
	now := time.Now()
	slices.SortStableFunc(jobs, func(a, b *pb.Job) int { return endOf(a.LastAttempt, now).Compare(endOf(b.LastAttempt, now)) })
	for _, job := range jobs {
		if l.everyJob {
			if err := l.tellRetries(ctx, engine, job); err != nil {
				return err
			}
		}
		if end := (news{job.Id, job.Attempts, job.State}); report.Ended(job.State) && !l.told[end] {
			l.told[end], l.ended[job.Id] = true, true
			l.print(endOf(job.LastAttempt, now), ending(job))
		}
	}
	return nil
}

func (l *log) tellRetries(ctx context.Context, engine *client.Client, job *pb.Job) error {
	retries := job.Attempts - 1
	if !report.Ended(job.State) && job.LastAttempt.GetCause() != pb.Cause_CAUSE_UNSPECIFIED {
		retries++
	}
	if retries < 1 || l.told[news{job.Id, retries, retried}] {
		return nil
	}
	// An update has only the last attempt, and several may have come and gone.
	detail, err := engine.Job(ctx, l.run.Id, job.Id)
	if err != nil {
		return err
	}
	for _, a := range detail.History {
		if retry := (news{job.Id, a.Number, retried}); a.Number <= retries && !l.told[retry] {
			l.told[retry] = true
			l.print(endOf(a, time.Now()), text.Plain.Of(fmt.Sprintf("%s will be retried: %s (attempt %d)", job.Id, a.Outcome, a.Number)))
		}
	}
	return nil
}

func (l *log) print(at time.Time, line text.Line) {
	ended := len(l.ended)
	if !l.everyJob {
		ended = int(report.EndedJobs(l.run))
	}
	total := text.Number(l.run.Jobs)
	prefix := fmt.Sprintf("%s [%*s/%s] ", at.Local().Format(time.TimeOnly), len(total), text.Number(ended), total)
	l.out.Print(text.Plain.Of(prefix).Join(line))
}

func ending(job *pb.Job) text.Line {
	line := report.Explanation(job.Id, job.State, job.Reason)
	if took := report.RunTime(job.LastAttempt, time.Now()); took != "" {
		return line.Add(text.Plain, " ("+took+")")
	}
	return line
}

func endOf(a *pb.Attempt, otherwise time.Time) time.Time {
	if a.GetEndedAt() == nil {
		return otherwise
	}
	return a.EndedAt.AsTime()
}
