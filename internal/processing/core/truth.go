package core

import "sluice/internal/workflow"

// A Truth is a condition's value. In this order, "and" is the least of its parts,
// "or" the greatest, and "not" the negative.
type Truth int8

// The truths. The outer two are final, but for an order or a batch system's late verdict.
const (
	Never Truth = iota - 2
	NotNow
	Unknown
	Holds
	Always
)

// An outlook says which leaves are taken to be as their condition would like them.
type outlook uint8

const (
	asItIs outlook = iota
	ifProbesAgree
	unprobed  // with every probe unknown
	givenTime // and if probes agree
)

func (c *conditions) truth(i workflow.ConditionIndex, view outlook, wished Truth) Truth {
	condition := &c.run.w.Conditions[i]
	switch kind := condition.Kind; {
	case kind == workflow.Some:
		var parts [Always - Never + 1]int32
		for _, part := range condition.Parts {
			parts[c.truth(part, view, wished)-Never]++
		}
		t := Always
		for atLeast := parts[t-Never]; atLeast < condition.Need && t > Never; atLeast += parts[t-Never] {
			t--
		}
		return t
	case kind == workflow.Not:
		return -c.truth(condition.Parts[0], view, -wished)
	case kind.OnJobs():
		return c.counts[condition.Jobs].truth(condition)
	case kind == workflow.TimeReached && c.run.now() >= c.when(condition.At):
		return Always
	case view == givenTime, view == ifProbesAgree && kind.Probed():
		return wished
	case kind == workflow.TimeReached:
		return NotNow
	}
	switch sighting, seen := c.sightings[i]; {
	case view == unprobed || !seen || sighting.Trouble != "":
		return Unknown
	case condition.HoldsFor(sighting):
		return Holds
	}
	return NotNow
}

func (c *conditions) when(m workflow.Moment) workflow.Instant {
	return m.From(c.run.record.SubmittedAt)
}

// now also serves a run that was only loaded to be read.
func (r *Run) now() workflow.Instant {
	if r.core == nil {
		return r.record.EndedAt
	}
	return r.core.now
}

// A stage is the set of things that conditions ask about which are true of a job.
type stage uint8

const (
	hasSucceeded stage = 1 << iota
	hasFailed
	hasEnded
	hasStarted
	neverStarted // and has ended
)

func (r *Run) stageOf(j workflow.JobIndex) (s stage) {
	job := &r.jobs[j]
	switch {
	case r.done(j):
		return hasSucceeded | hasEnded | hasStarted
	case waived(job) && r.doomed[j]: // it will never count as done
		return hasEnded | neverStarted
	case waived(job), job.Again && job.StopAs != workflow.Failed: // it starts afresh
		return 0
	case job.State == workflow.Failed && len(job.Attempts) > 0 && r.lostSinceBackup(j): // it may well have succeeded
		return hasStarted
	case job.State == workflow.Failed:
		s = hasFailed | hasEnded
	case job.State.Ended():
		s = hasEnded
	}
	started := job.State == workflow.Running
	for _, a := range r.tries(j) {
		started = started || a.StartedAt != 0
	}
	if started {
		return s | hasStarted
	} else if s != 0 {
		return s | neverStarted
	}
	return 0
}

// A headcount is of the jobs of one node that conditions ask about.
type headcount struct {
	jobs, succeeded, failed, ended, started, neverStarted int32

	leaves map[threshold][]workflow.ConditionIndex
}

type threshold struct {
	kind workflow.ConditionKind
	need int32
}

func (h *headcount) add(s stage, sign int32) {
	for i, count := range [...]*int32{&h.succeeded, &h.failed, &h.ended, &h.started, &h.neverStarted} {
		*count += sign * int32(s>>i&1)
	}
}

// progress gives how many of the jobs have come as far as a kind asks, and how many more may.
func (h *headcount) progress(kind workflow.ConditionKind) (have, may int32) {
	switch kind {
	case workflow.JobsSucceeded:
		return h.succeeded, h.jobs - h.ended
	case workflow.JobsFailed:
		return h.failed, h.jobs - h.ended
	case workflow.JobsStarted:
		return h.started, h.jobs - h.started - h.neverStarted
	default:
		return h.ended, h.jobs - h.ended
	}
}

func (h *headcount) truth(condition *workflow.Condition) Truth {
	switch have, may := h.progress(condition.Kind); {
	case have >= condition.Need:
		return Always
	case have+may < condition.Need:
		return Never
	}
	return NotNow
}
