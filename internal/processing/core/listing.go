package core

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sluice/internal/workflow"
)

const (
	// listingLag is how long after a submission its absence means nothing.
	listingLag = 2 * time.Second
	// firstPoll comes early, so that the user soon learns why a job is queued.
	firstPoll = 5 * time.Second
	// lostAfter outlasts a shared file system's delay in showing an exit record.
	lostAfter   = 5 * time.Minute
	mostMissing = 20
)

// A Poll is a site's one status query for an interval.
type Poll struct {
	Site workflow.SiteKey
	// Followed has a handle for each submission that is being followed, as a whole.
	Followed []workflow.Handle
	// Missing has a few of those that the last listing lacked, to be asked for by name too:
	// a listing does not follow a job to another server.
	Missing []workflow.Handle
	// Departed, if set, asks accounting about these jobs in place of a listing.
	Departed []workflow.Handle
	Interval time.Duration
	// Since is no later than the submission of any of them.
	Since workflow.Instant

	at workflow.Instant
}

// A Listing is the reply to a Poll.
type Listing struct {
	Poll    Poll
	Entries []workflow.Entry
	Err     error
	// Queues is how they are of late, if any entry LacksNodes.
	Queues []workflow.Queue
	// Blind holds the runs whose exit records cannot be read just now.
	Blind map[workflow.RunID]bool
}

// pollDue is the time of the site's next query; zero if none is needed.
func (s *site) pollDue() workflow.Instant {
	b := s.batch
	if b.polling || len(b.watches) == 0 {
		return 0
	}
	return max(b.notBefore, b.polledAt.Add(time.Duration(float64(s.config.PollInterval)*(1+s.jitter))))
}

// silentAt is when a query that is still open starts to count as trouble.
func (s *site) silentAt() workflow.Instant { return s.batch.askedAt.Add(s.config.PollInterval) }

func (c *Core) poll(s *site) {
	if due := s.pollDue(); due == 0 || c.now < due {
		return
	}
	b := s.batch
	poll := Poll{Site: s.config.Key, Departed: b.departed, Interval: s.config.PollInterval, Since: c.now, at: c.now}
	followed, missing := map[workflow.Handle]bool{}, map[workflow.Handle]bool{}
	for _, w := range b.watches {
		poll.Since = min(poll.Since, w.attempt().QueuedAt)
		followed[w.attempt().Handle.Whole()] = true
		if a := w.attempt(); s.config.Offer.Forgetful && w.absentSince != 0 && !w.removed && w.open() && a.KilledWith == 0 && a.Handle.BatchID != "" {
			missing[a.Handle.Whole()] = true
		}
	}
	poll.Missing = slices.SortedFunc(maps.Keys(missing), workflow.Handle.Compare)[:min(len(missing), mostMissing)]
	poll.Followed = slices.SortedFunc(maps.Keys(followed), workflow.Handle.Compare)
	b.polling, b.askedAt, b.departed = true, c.now, nil
	c.actions.Poll = append(c.actions.Poll, poll)
}

// Listed takes the reply to a Poll. One that failed changes no job.
func (c *Core) Listed(listing Listing) {
	s := c.site(listing.Poll.Site)
	b := s.batch
	b.polling, b.polledAt, b.pollErr = false, c.now, ""
	for _, r := range s.runs {
		r.heard = true
	}
	if listing.Err != nil {
		b.pollErr = listing.Err.Error()
		return
	}
	if b.window > 0 {
		b.window += max(1, b.window/4) // the user's other jobs may have made room
		if b.window > 1<<30 {
			b.window = 0
		}
	}
	for _, r := range s.runs {
		r.blind = listing.Blind[r.record.ID]
	}
	s.readjust()
	index := indexEntries(listing.Entries)
	for _, key := range slices.SortedFunc(maps.Keys(b.watches), workflow.AttemptKey.Compare) {
		w := b.watches[key]
		if w.sentAt == 0 {
			continue
		}
		entry, found := index.find(*w.attempt().Handle)
		found = found && (entry.Handle.Token != "" || w.absentSince == 0) // its id came back as another job's
		if entry.LacksNodes {
			if closed := closure(listing.Queues, w.attempt().Queue); closed != "" {
				entry.Stuck, entry.Reason = true, strings.TrimSuffix(closed+"; "+entry.Reason, "; ")
			}
		}
		if entry.Unlaunched && w.attempt().StartedAt == 0 {
			entry.Verdict = workflow.Outcome{Cause: workflow.NodeFailure, Detail: "its node did not launch it"}
		}
		switch {
		case listing.Poll.Departed != nil:
			// Accounting lags, so only an end counts.
			if found && w.absentSince != 0 && entry.Verdict.Cause != workflow.NotEnded {
				w.accounted = true
				w.judged(entry.Verdict)
			}
		case found:
			w.listed(entry, listing.Poll.at)
		case listing.Poll.at >= w.sentAt.Add(listingLag):
			w.removed = w.removed || w.absentSince == 0 && index.tokens[w.attempt().Handle.Token] || index.denied[w.attempt().Handle.Whole()]
			w.absent(listing.Poll)
		}
	}
}

// closure says why none of the named queues, or else the default one, can start a job.
func closure(queues []workflow.Queue, names string) (why string) {
	for _, q := range queues {
		switch {
		case !slices.Contains(strings.Split(names, ","), q.Name) && (names != "" || !q.Default):
		case q.Closed == "":
			return ""
		default:
			why = fmt.Sprintf("queue %s can start no job, as %s", q.Name, q.Closed)
		}
	}
	return why
}

func (w *watch) listed(entry workflow.Entry, asked workflow.Instant) {
	handle := *w.attempt().Handle
	handle.BatchID, handle.Cluster = entry.Handle.BatchID, entry.Handle.Cluster
	w.bind(handle)
	w.absentSince, w.removed, w.listedAt = 0, false, asked
	w.vouched = w.vouched || entry.Verdict.Cause == workflow.NotEnded
	wasStuck := w.stuck
	w.seen(entry, asked)
	w.stale = w.stale && entry.Handle.Token == ""
	switch {
	case entry.Verdict.Cause != workflow.NotEnded:
		w.judged(entry.Verdict)
	case w.stopping():
		w.stopAgain()
	case (wasStuck && w.stuck && !entry.Started || entry.Waiting && w.attempt().KilledWith != 0) && w.open() && !w.queued() && asked > w.claimedAt:
		// It would say so itself, but only once it had started again.
		w.run.core.actions.Stop = append(w.run.core.actions.Stop, Stop{Site: w.run.site.config.Key, Jobs: []workflow.Handle{handle}})
		w.run.finish(w.key.Job, w.run.core.now, workflow.Requeued())
	case entry.Started && w.queued():
		w.run.setState(w.key.Job, workflow.Running)
	}
}

// judged takes the batch system's verdict. That can prove a failure, but only
// the claimant's exit record proves success.
func (w *watch) judged(verdict workflow.Outcome) {
	r, j := w.run, w.key.Job
	switch {
	case !w.open():
		w.review(verdict)
	case w.forsaken():
		r.finish(j, r.core.now, workflow.Outcome{Cause: workflow.Cancellation})
	case verdict.Cause == workflow.Cancellation && w.recalled != no && w.queued():
		w.giveUp()
	case verdict.Cause != workflow.Success:
		r.finish(j, r.core.now, verdict)
	case w.attempt().KilledWith != 0:
		w.finishKilled()
	default:
		w.reason = "it has ended, and its exit record has not appeared yet"
		// It may have declined. But claims can be deleted, so one that must not be repeated waits.
		if r.record.Held && w.unclaimed() && !r.w.TemplateOf(j).Retry.NotRestartable {
			w.probe(true)
		} else if w.attempt().InDoubt {
			w.probeEnd()
		}
	}
}

// review confirms or corrects the outcome that an exit record gave.
func (w *watch) review(verdict workflow.Outcome) {
	r, j, a := w.run, w.key.Job, w.attempt()
	a.Provisional = false
	defer r.measureOutcome(a)
	r.site.unwatch(w.key)
	r.touch(j)
	// Cancelling a run cancels whole arrays, with any element that was just leaving.
	if verdict.Cause == workflow.Success || verdict.Cause == workflow.Cancellation && r.marks[j].Cancelled {
		return
	}
	if a.Outcome.Cause == workflow.Success {
		verdict.Detail = "the batch system said so after the command had exited with 0"
	} else if verdict.Cause != workflow.OutOfMemory && verdict.Cause != workflow.Timeout && !siteFault(verdict) {
		return
	}
	a.Outcome = verdict
	if w.job().State == workflow.Succeeded && w.key == r.lastKey(j) {
		if r.end(j, workflow.Failed); r.conditions != nil {
			r.conditions.overturned = true
		}
	}
}
