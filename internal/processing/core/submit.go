package core

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"sluice/internal/processing/launch"
	"sluice/internal/workflow"
)

const (
	// Slurm's defaults allow 1,001 elements and a script of 4 MiB. Quoting may
	// make the text four times as long.
	defaultMaxArray = 1000
	maxScriptText   = 768 << 10

	// gatherTime lets jobs that become ready one by one go as an array.
	gatherTime = time.Second
)

// submitDue is the earliest time for the next submission. Gathering costs nothing
// while the site has jobs of ours that it has not started.
func (s *site) submitDue() workflow.Instant {
	if s.queued > 0 {
		return max(s.batch.retryAt, s.batch.gatherUntil)
	}
	return s.batch.retryAt
}

// submit sends the best ready job, with those of its shape that may go now.
func (c *Core) submit(s *site) {
	b := s.batch
	limit := min(s.room(), room(b.window, s.jobs))
	if b.sending != nil || limit <= 0 || c.now < s.submitDue() {
		return
	}
	first := pick(s.direct, anyRun)
	if first.lane == nil {
		return
	}
	r := first.run
	floor := int64(math.MinInt64)
	if rival := pick(s.direct, func(other *Run) bool { return other != r }); rival.lane != nil {
		floor = rival.priority - r.age()
	}
	jobs := r.takeArray(r.direct, min(limit, r.direct.room()), floor)
	r.served()
	b.submitter = r

	token := workflow.Token(fmt.Sprint(r.record.ID, "-", c.options.Life, "-", c.turns))
	submission := r.submission(token, jobs)
	for i, j := range jobs {
		r.begin(j, &workflow.Handle{Token: token, Array: len(jobs) > 1, Element: i}, nil)
		b.sending = append(b.sending, r.lastKey(j))
	}
	c.actions.Submit = append(c.actions.Submit, submission)

	b.gatherUntil = 0
	if !r.record.Pilots && (len(jobs) == limit || pick(s.direct, anyRun).lane == nil) {
		b.gatherUntil = c.now.Add(gatherTime)
	}
}

// takeArray removes the best ready job from the queue, with others of its shape
// whose priority is not below floor. Jobs of other shapes that come between keep
// their places under every limit.
func (r *Run) takeArray(l *lane, limit int, floor int64) (jobs []workflow.JobIndex) {
	var seen []workflow.JobIndex
	inArray := map[workflow.JobIndex]bool{}
	most, text := cmp.Or(r.spec.Site.Offer.MaxArray, defaultMaxArray), 0
	for len(seen) < min(limit, 2*defaultMaxArray) && len(jobs) < min(most, defaultMaxArray) && text < maxScriptText {
		j, ok := r.ready.best(l)
		if !ok || len(jobs) > 0 && int64(r.ranks[j].Priority) < floor {
			break
		}
		l.jobs.pop()
		if _, twice := inArray[j]; twice {
			continue
		}
		r.ready.occupy(j, +1)
		seen = append(seen, j)
		if inArray[j] = len(jobs) == 0 || r.sameShape(jobs[0], j); inArray[j] {
			jobs = append(jobs, j)
			text += r.textSize(j)
		} else {
			floor = max(floor, int64(r.ranks[j].Priority))
		}
	}
	for _, j := range seen {
		r.ready.occupy(j, -1)
		if !inArray[j] {
			r.ready.push(j)
		}
	}
	return jobs
}

func (r *Run) sameShape(a, b workflow.JobIndex) bool {
	x, y := r.w.TemplateOf(a), r.w.TemplateOf(b)
	return r.nextResources(a) == r.nextResources(b) && x.Queue == y.Queue && x.Account == y.Account && slices.Equal(x.Options, y.Options)
}

// textSize is about how much a job adds to a script.
func (r *Run) textSize(j workflow.JobIndex) int {
	const fixed = 300
	size := fixed + len(r.w.CommandOf(j)) + 2*len(r.record.Dir)
	for _, v := range r.w.VarsOf(j) {
		size += len(v.Name) + len(v.Value)
	}
	return size
}

// submission describes the next attempts of jobs that have one shape.
func (r *Run) submission(token workflow.Token, jobs []workflow.JobIndex) workflow.Submission {
	t, site := r.w.TemplateOf(jobs[0]), &r.spec.Site
	submission := workflow.Submission{
		Token:     token,
		Site:      site.Key,
		Label:     workflow.Harmless(r.w.Jobs[jobs[0]].ID),
		Folder:    r.record.Folder,
		Dir:       r.record.Dir,
		Context:   r.spec.Context,
		Resources: r.nextResources(jobs[0]),
		Queue:     r.queueOf(jobs[0]),
		Account:   cmp.Or(t.Account, site.Account),
	}
	if len(jobs) > 1 || r.record.Pilots {
		submission.Label = workflow.Harmless(r.record.Name)
	}
	for _, option := range slices.Concat(site.Options, t.Options) {
		if option.System == site.Kind {
			submission.Options = append(submission.Options, option)
		}
	}
	for _, j := range jobs {
		key := r.key(j, len(r.jobs[j].Attempts)+1)
		submission.Tasks = append(submission.Tasks, launch.Task(&r.record, r.spec, key, submission.Resources))
	}
	return submission
}
