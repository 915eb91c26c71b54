package progress

import (
	"cmp"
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
	since    time.Time // what ended earlier is no news

	ended   map[string]bool
	ends    map[string]news  // the last that was told of each job
	told    map[string]int32 // each job's last attempt that has been told
	behind  bool             // only a listing can tell what has been missed
	counts  string           // as last printed
	paused  bool
	trouble string
	notice  string
}

// A piece of news is how a job ended, after how many attempts.
type news struct {
	attempts int32
	state    pb.JobState
}

func newLog(out *text.Printer, run *pb.Run, everyJob bool, since time.Time) *log {
	return &log{out: out, run: run, everyJob: everyJob, since: since, ended: map[string]bool{}, ends: map[string]news{}, told: map[string]int32{}}
}

func (l *log) update(ctx context.Context, engine *client.Client, u *pb.Update) {
	failedBefore := l.run.GetCounts().GetFailed()
	l.run = u.Run
	switch failed := l.run.GetCounts().GetFailed(); {
	case !l.everyJob:
		l.behind = failed > 0 && (l.behind || u.Resync || failed != failedBefore)
	case l.behind || u.Resync:
		l.behind = true
		_ = l.catchUp(ctx, engine)
	default:
		l.behind = l.tell(ctx, engine, u.Jobs) != nil
	}
	l.tellRun()
}

// tellRun prints what is new about the run as a whole.
func (l *log) tellRun() {
	say := func(words string) { l.print(time.Now(), text.Plain.Of(words)) }
	paused := l.run.State == pb.RunState_RUN_STATE_PAUSED
	switch {
	case paused && !l.paused:
		say("paused")
	case !paused && l.paused:
		say("no longer paused")
	}
	trouble := l.run.Trouble
	if l.run.State == pb.RunState_RUN_STATE_STALLED {
		trouble = "stalled: " + trouble
	} else if trouble != "" {
		trouble = "held up: " + trouble
	}
	if trouble != l.trouble {
		say(cmp.Or(trouble, "no longer held up"))
	}
	if notice := l.run.Notice; notice != "" && notice != l.notice {
		say("notice: " + notice)
	}
	l.paused, l.trouble, l.notice = paused, trouble, l.run.Notice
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
		if !l.ended[job.Id] || l.ends[job.Id] != (news{job.Attempts, job.State}) {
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
	slices.SortStableFunc(jobs, func(a, b *pb.Job) int { return endOf(decisive(a), now).Compare(endOf(decisive(b), now)) })
	for _, job := range jobs {
		if l.everyJob {
			if err := l.tellRetries(ctx, engine, job); err != nil {
				return err
			}
		}
		switch end := (news{job.Attempts, job.State}); {
		case !report.Ended(job.State):
			delete(l.ended, job.Id) // it may have been rerun, or the update may be older than a listing
		case l.ends[job.Id] == end:
			l.ended[job.Id] = true
		default:
			l.ended[job.Id], l.ends[job.Id], l.told[job.Id] = true, end, job.Attempts
			if at := endOf(decisive(job), now); !at.Before(l.since) {
				l.print(at, ending(job))
			}
		}
	}
	return nil
}

func (l *log) tellRetries(ctx context.Context, engine *client.Client, job *pb.Job) error {
	retries := job.Attempts - 1
	if !report.Ended(job.State) && job.LastAttempt.GetCause() != pb.Cause_CAUSE_UNSPECIFIED {
		retries++
	}
	if retries <= l.told[job.Id] {
		return nil
	}
	// An update has only the last attempt, and several may have come and gone.
	detail, err := engine.Job(ctx, l.run.Id, job.Id)
	if err != nil {
		return err
	}
	for _, a := range detail.History {
		at := endOf(a, time.Now())
		if a.Number > l.told[job.Id] && a.Number <= retries && a.Cause != pb.Cause_CAUSE_SUCCESS && a.Cause != pb.Cause_CAUSE_CANCELLED && !at.Before(l.since) {
			l.print(at, text.Plain.Of(fmt.Sprintf("%s will be retried: %s (attempt %d)", job.Id, a.Outcome, a.Number)))
		}
	}
	l.told[job.Id] = retries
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
	if took := report.RunTime(decisive(job), time.Now()); took != "" {
		return line.Add(text.Plain, " ("+took+")")
	}
	return line
}

// decisive is the attempt that ended a job, or nil. One from before a rerun or a skip did not.
func decisive(job *pb.Job) *pb.Attempt {
	if job.State == pb.JobState_JOB_STATE_SKIPPED ||
		job.State == pb.JobState_JOB_STATE_CANCELLED && job.LastAttempt.GetCause() != pb.Cause_CAUSE_CANCELLED {
		return nil
	}
	return job.LastAttempt
}

func endOf(a *pb.Attempt, otherwise time.Time) time.Time {
	if a.GetEndedAt() == nil {
		return otherwise
	}
	return a.EndedAt.AsTime()
}
