package core

import (
	"time"

	"sluice/internal/workflow"
)

const (
	minBackoff = time.Second
	// A job waits longer than its site does, so that one which the batch system
	// never takes cannot keep the others out.
	maxSiteBackoff = 15 * time.Second
	maxBackoff     = time.Minute
)

// A setback is a job's run of failed submissions. It is not saved.
type setback struct {
	backoff time.Duration
	until   workflow.Instant
	message string
}

func longer(backoff, most time.Duration) time.Duration { return min(max(2*backoff, minBackoff), most) }

// Submitted takes the reply to a site's Submission.
func (c *Core) Submitted(key workflow.SiteKey, receipt workflow.Receipt) {
	s := c.site(key)
	b := s.batch
	sent := b.sending
	b.sending = nil
	for _, key := range sent {
		b.watches[key].measureReceipt(receipt)
		// A claim can overtake the reply, and then it knows better.
		if w := b.watches[key]; w != nil && w.sentAt == 0 {
			w.sentAt = c.now
			w.answered(receipt)
		}
	}
	switch receipt.Answer {
	case workflow.Accepted, workflow.Rejected:
		b.backoff = 0
	case workflow.Deferred:
		b.backoff = minBackoff
	case workflow.Unknown:
		b.backoff = longer(b.backoff, maxSiteBackoff)
	case workflow.Full:
		// Each element counts against a submit limit, so half as many may fit.
		b.window = max(1, s.jobs+len(sent)/2)
		if b.backoff = longer(b.backoff, maxBackoff); len(sent) > 1 {
			b.backoff = minBackoff
		}
	}
	b.retryAt, b.submitErr = c.now.Add(b.backoff), receipt.Message
}

func (w *watch) answered(receipt workflow.Receipt) {
	switch receipt.Answer {
	case workflow.Accepted:
		handle := *w.attempt().Handle
		handle.BatchID, handle.Cluster = receipt.BatchID, receipt.Cluster
		w.bind(handle)
	case workflow.Rejected:
		w.run.finish(w.key.Job, w.sentAt, workflow.Outcome{Cause: workflow.Rejection, Detail: receipt.Message})
	case workflow.Deferred:
		w.setBack(receipt.Message)
	case workflow.Full:
		w.run.withdraw(w.key.Job)
	case workflow.Unknown:
		w.reason = receipt.Message
	}
}

// setBack withdraws an attempt that the batch system does not have. If there was
// an error, its job then waits a while.
func (w *watch) setBack(message string) {
	r, j := w.run, w.key.Job
	if message != "" {
		backoff := longer(r.setbacks[j].backoff, maxBackoff)
		r.setbacks[j] = setback{backoff, r.core.now.Add(backoff), message}
	}
	r.withdraw(j)
}
