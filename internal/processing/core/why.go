package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice/internal/workflow"
)

// A Reason is why a number of jobs are as they are, in the words for the first.
type Reason struct {
	Job   string
	State workflow.JobState
	Count int
	Text  string

	Hindrance Hindrance
	Group     string // whose limit that is
}

// Reasons explains every job that has not succeeded, failures first.
func (r *Run) Reasons() []Reason {
	var reasons []Reason
	places := map[reasonKind]int{}
	for j, job := range r.eachJob {
		if job.State == workflow.Succeeded {
			continue
		}
		kind := r.reasonKind(j)
		if place, seen := places[kind]; seen {
			reasons[place].Count++
			continue
		}
		places[kind] = len(reasons)
		reasons = append(reasons, r.Reason(j))
	}
	order := []workflow.JobState{workflow.Failed, workflow.Cancelled, workflow.Paused, workflow.Running, workflow.Queued, workflow.Ready, workflow.Waiting, workflow.Skipped}
	slices.SortStableFunc(reasons, func(a, b Reason) int { return slices.Index(order, a.State) - slices.Index(order, b.State) })
	return reasons
}

// Reason explains one job, whatever its state.
func (r *Run) Reason(j workflow.JobIndex) Reason {
	job := &r.jobs[j]
	text := r.why(j)
	switch {
	case text != "":
	case job.State == workflow.Succeeded:
		text = "has " + job.Last().Outcome.String()
	default:
		text = "is running on " + cmp.Or(job.Last().Host, "a node")
	}
	reason := Reason{Job: r.w.Jobs[j].ID, State: r.State(j), Count: 1, Text: text, Hindrance: r.hindrance(j)}
	if reason.Hindrance == GroupLimit {
		reason.Group = r.w.Groups[r.ready.fullGroup(j)].Name
	}
	return reason
}

// A reasonKind is equal for jobs whose reasons differ only in names and figures.
type reasonKind struct {
	state          workflow.JobState
	cause          workflow.Cause
	code           int32
	attempts       int
	inFullGroup    bool
	pool           *pool
	lacks          shortage
	batchReason    string
	paused, waived bool
	presumed       bool
	untaken, late  bool
	waitsOn        workflow.ConditionKind
}

func (r *Run) reasonKind(j workflow.JobIndex) reasonKind {
	job := &r.jobs[j]
	kind := reasonKind{state: job.State, paused: r.paused(j), waived: job.Waived, presumed: job.Waived && job.Presumed, untaken: job.Untaken, late: job.Late}
	if last := r.lastTry(j); last != nil && job.State != workflow.Ready {
		kind.cause, kind.code, kind.attempts = last.Outcome.Cause, last.Outcome.Code, len(r.tries(j))
	}
	switch {
	case job.State == workflow.Ready && !kind.paused:
		kind.inFullGroup, kind.pool = r.ready.fullGroup(j) != workflow.NoGroup, r.laneOf(j).pool
		if kind.pool != nil && !kind.inFullGroup {
			kind.lacks = r.lacks(j, kind.pool)
		}
	case job.State.Active() && r.watchOf(j) != nil:
		kind.batchReason, kind.presumed = cmp.Or(r.watchOf(j).refusal, r.watchOf(j).reason), r.mayBeLongOver(j)
	case job.State == workflow.Waiting:
		if kind.batchReason = r.setbacks[j].message; r.unmet[j] == 0 && r.gated(j) {
			leaf, _ := r.conditions.culprit(r.w.Jobs[j].When)
			kind.waitsOn = r.w.Conditions[leaf].Kind
		}
	}
	return kind
}

func (r *Run) why(j workflow.JobIndex) string {
	job := &r.jobs[j]
	switch r.State(j) {
	case workflow.Paused:
		return r.whyPaused(j)
	case workflow.Waiting:
		return r.whyWaiting(j)
	case workflow.Ready:
		return r.whyReady(j)
	case workflow.Queued, workflow.Running:
		return r.whyActive(j)
	case workflow.Failed:
		if r.record.State == workflow.RunSucceeded {
			return r.whyFailed(j) + "; a condition has handled that"
		}
		return r.whyFailed(j)
	case workflow.Cancelled:
		if last := r.lastTry(j); last != nil && !job.StopAs.Ended() && last.Outcome.Cause == workflow.Cancellation {
			return "was cancelled from outside Sluice"
		}
		return "was cancelled on request"
	case workflow.Skipped:
		return r.whySkipped(j)
	case workflow.Succeeded:
	}
	return ""
}

func (r *Run) whySkipped(j workflow.JobIndex) string {
	switch {
	case r.w.Jobs[j].Dropped:
		return "is no longer in the workflow"
	case r.jobs[j].Waived && r.jobs[j].Presumed:
		return "counts as done, since a job that depends on it started after the backup was made; whether it succeeded or was skipped is not known"
	case r.jobs[j].Waived:
		return "was skipped on request"
	case r.jobs[j].Untaken:
		return "is not run, because " + r.whyUntaken(j)
	}
	blame := r.jobs[j].Blame
	what := "was cancelled"
	if r.jobs[blame].State == workflow.Failed {
		what = "failed"
	} else if r.jobs[blame].Untaken {
		what = "is not run, because its condition can no longer hold"
	}
	return fmt.Sprintf("depends on %s, which %s", r.w.Jobs[blame].ID, what)
}

func (r *Run) whyFailed(j workflow.JobIndex) string {
	job := &r.jobs[j]
	if job.Late {
		return "missed its deadline of " + clock(r.deadline(j))
	}
	text := r.describeEnd(j)
	if r.lostSinceBackup(j) {
		return text + "; it may have run to its end after the backup was made, so skip it or rerun it"
	}
	if siteFault(job.Last().Outcome) && r.w.TemplateOf(j).Retry.NotRestartable {
		return text + ", and the job is not restartable"
	}
	if siteFault(job.Last().Outcome) {
		return text + fmt.Sprintf(", after its %d restarts for such faults", freeRestarts)
	}
	if n := len(r.tries(j)); n > 1 {
		text += fmt.Sprintf(", in the last of %d attempts", n)
	}
	return text
}

// describeEnd gives the latest attempt's outcome, with the limit that it met.
func (r *Run) describeEnd(j workflow.JobIndex) string {
	a := r.jobs[j].Last()
	switch {
	case a.Outcome.Cause == workflow.OutOfMemory && a.Resources.Memory > 0:
		return fmt.Sprintf("%s (memory %s)", a.Outcome, a.Resources.Memory)
	case a.Outcome.Cause == workflow.Timeout && a.Resources.Walltime > 0:
		return fmt.Sprintf("%s (walltime %s)", a.Outcome, workflow.FormatDuration(a.Resources.Walltime))
	}
	return a.Outcome.String()
}

func (r *Run) whyWaiting(j workflow.JobIndex) string {
	if setback, ok := r.setbacks[j]; ok {
		return r.whyNotSubmitted(setback.until, setback.message)
	}
	if r.unmet[j] == 0 && r.w.Jobs[j].When != workflow.NoCondition && (r.gated(j) || r.retryAt(j) == 0) {
		return r.whyGated(j)
	}
	if r.unmet[j] == 0 {
		return fmt.Sprintf("waits %s more before attempt %d, after %s",
			r.until(r.retryAt(j)), len(r.jobs[j].Attempts)+1, r.describeEnd(j))
	}
	const most = 3
	var parents []string
	for _, n := range r.w.Jobs[j].After {
		if len(parents) == most {
			break
		}
		if parent := r.describeUnmet(n); parent != "" {
			parents = append(parents, parent)
		}
	}
	text := "waits for " + strings.Join(parents, ", ")
	if strings.Contains(text, ", such as") {
		text = "waits for " + strings.Join(parents, "; ")
	}
	if more := int(r.unmet[j]) - len(parents); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

func (r *Run) whyNotSubmitted(until workflow.Instant, message string) string {
	return fmt.Sprintf("waits %s more to be submitted, because the last try failed: %s", r.until(until), message)
}

func (r *Run) until(at workflow.Instant) string {
	return workflow.FormatDuration((max(0, at.Sub(r.now())) + time.Second - 1).Truncate(time.Second))
}

func (r *Run) done(j workflow.JobIndex) bool {
	return r.jobs[j].State == workflow.Succeeded || waived(&r.jobs[j]) && r.unmet[j] == 0
}

// describeUnmet names a node that is not done, or returns "".
func (r *Run) describeUnmet(n workflow.Node) string {
	if !n.IsJoin() {
		switch j := n.Job(); {
		case r.done(j):
			return ""
		case waived(&r.jobs[j]):
			return r.w.Jobs[j].ID + " (skipped, but its own parents are not done)"
		default:
			return fmt.Sprintf("%s (%s)", r.w.Jobs[j].ID, r.State(j))
		}
	}
	left, join, first := r.unmet[r.graph.Slot(n)], &r.w.Joins[n.Join()], &r.pending[n.Join()]
	if left == 0 {
		return ""
	}
	for *first < len(join.Members)-1 && r.done(join.Members[*first]) {
		*first++
	}
	member := r.describeUnmet(workflow.JobNode(join.Members[*first]))
	if left == 1 {
		return member
	}
	return fmt.Sprintf("%d of the %d jobs of %s, such as %s", left, len(join.Members), join.Name, member)
}

func (r *Run) whyReady(j workflow.JobIndex) string {
	s, pool := r.site, r.laneOf(j).pool
	switch hindrance := r.hindrance(j); {
	case hindrance == GroupLimit:
		g := r.ready.fullGroup(j)
		return fmt.Sprintf("waits for the limit of group %s (max-jobs %d)", r.w.Groups[g].Name, r.groupLimits[g])
	case hindrance == RunLimit:
		return fmt.Sprintf("waits for the run's limit (max-jobs %d)", r.record.MaxJobs) + r.pausedPlaces()
	case hindrance == SiteLimit:
		return fmt.Sprintf("waits for the limit of site %s (max_jobs %d)", s.config.Key.Name, s.config.MaxJobs)
	case hindrance == AdministratorsLimit:
		return fmt.Sprintf("waits for the administrator's limit on your jobs on a site (%d)", s.ceiling)
	case r.core.saveErr != "", r.core.terms.Drained != "":
		return "waits because " + r.outage()
	case pool != nil:
		return r.whyNotPlaced(j, pool)
	case s.batch.retryAt > r.core.now:
		return r.whyNotSubmitted(s.batch.retryAt, s.batch.submitErr)
	case room(s.batch.window, s.jobs) <= 0:
		return fmt.Sprintf("waits for the batch system's limit on submitted jobs, which leaves room for about %d", s.batch.window)
	}
	return "waits its turn to be submitted"
}

func (r *Run) pausedPlaces() string {
	if paused := r.tallies.paused.Active(); paused > 0 {
		return fmt.Sprintf(", of which paused jobs have %d", paused)
	}
	return ""
}

func (r *Run) whyActive(j workflow.JobIndex) string {
	job := &r.jobs[j]
	w := r.watchOf(j)
	switch {
	case w != nil && w.stopErr != nil:
		return "is to be stopped, but " + w.whyNotStopped()
	case job.StopAs == workflow.Failed && job.Late:
		return "is being stopped at its deadline"
	case job.StopAs == workflow.Failed:
		return "is being stopped as hung"
	case job.Again && r.gated(j) && r.conditions.truth(r.w.Jobs[j].When, asItIs, Holds) == Never:
		return "is being stopped, because " + r.whyUntaken(j)
	case job.Again:
		return "is being stopped, to run again"
	case job.StopAs == workflow.Skipped:
		return "is being stopped: it " + r.whySkipped(j)
	case job.StopAs == workflow.Cancelled:
		return "is being cancelled"
	case w == nil:
		return r.core.workerOf(job.Last()).why(job.State)
	}
	return w.why()
}

func (w *watch) why() string {
	handle := w.attempt().Handle
	name := "batch job " + handle.String()
	switch {
	case w.sentAt == 0:
		return "is being submitted"
	case handle.BatchID == "":
		return "may or may not have been submitted, and will be looked for before another try: " + cmp.Or(w.reason, "the engine stopped during the call")
	case w.attempt().KilledWith != 0:
		return fmt.Sprintf("%s was killed; the batch system's next answer will say why", name)
	case w.absentSince != 0 && w.run.blind:
		return name + " has left the batch system, and its exit record cannot be read"
	case w.run.mayBeLongOver(w.key.Job):
		return name + " may have ended since the backup was made, and is being looked for; skip it if its results are there"
	case w.absentSince != 0:
		return fmt.Sprintf("%s has left the batch system without an exit record; Sluice waits %s more for one",
			name, w.run.until(w.absentSince.Add(lostAfter)))
	case w.refusal != "":
		return "is not as it was told to be: " + w.whyRefused()
	case w.held == yes && w.queued() && w.run.record.Held:
		return name + " is about to be released"
	case w.reason != "":
		return name + ": " + w.reason
	case w.job().State == workflow.Queued:
		return name + " waits in the batch system's queue"
	}
	return ""
}
