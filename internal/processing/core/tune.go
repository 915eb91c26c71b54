package core

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	"sluice/internal/workflow"
)

// Prioritise sets the own priority of the chosen jobs, or else the run's.
type Prioritise struct{ To int32 }

func (p Prioritise) describe() (workflow.EventKind, string) {
	return workflow.Prioritise, fmt.Sprint("--to ", p.To)
}

func (p Prioritise) carryOut(r *Run, chosen Choice, effect *Effect) {
	if chosen == nil {
		effect.Changed, r.record.Overrides.Priority = r.record.Priority != p.To, &p.To
	}
	for _, j := range chosen {
		effect.Changed = effect.Changed || r.ownPriority(j) != p.To
		r.mark(j).Priority, r.mark(j).Reranked = p.To, true
	}
	if !effect.Changed {
		return
	}
	before := r.ranks
	r.rank()
	for j, job := range r.eachJob {
		if !job.State.Ended() && r.ranks[j].Priority != before[j].Priority {
			effect.add(r, j)
		}
	}
	r.record.Reranked, r.site.reranked = true, true
	r.reconsider()
}

// Limit changes how much may be under way. Jobs that already are carry on.
type Limit struct {
	MaxJobs     *int
	Group       string // that MaxJobs is for, in place of the run
	SiteMaxJobs *int
	Cores       int
}

func (l Limit) describe() (workflow.EventKind, string) {
	var options []string
	if l.Group != "" {
		options = append(options, "--group "+l.Group)
	}
	if l.MaxJobs != nil {
		options = append(options, fmt.Sprint("--max-jobs ", *l.MaxJobs))
	}
	if l.SiteMaxJobs != nil {
		options = append(options, fmt.Sprint("--site-max-jobs ", *l.SiteMaxJobs))
	}
	if l.Cores > 0 {
		options = append(options, fmt.Sprint("--cores ", l.Cores))
	}
	return workflow.Limit, strings.Join(options, " ")
}

func (l Limit) carryOut(r *Run, _ Choice, effect *Effect) {
	set := &r.record.Overrides
	change := func(what string, from, to, inUse int) {
		effect.Changed = effect.Changed || from != to
		if to > 0 && inUse > to {
			effect.Notes = append(effect.Notes, fmt.Sprintf("The %d %s are over the limit. Nothing is stopped, and more start only below it.", inUse, what))
		}
	}
	switch {
	case l.Group != "":
		for g, group := range r.w.Groups {
			if group.Name == l.Group {
				change("jobs of the group that are under way", r.groupLimits[g], *l.MaxJobs, r.ready.active[g])
			}
		}
		groups := map[string]int{}
		maps.Copy(groups, set.Groups)
		groups[l.Group], set.Groups = *l.MaxJobs, groups
	case l.MaxJobs != nil:
		change("jobs of the run that are under way", r.record.MaxJobs, *l.MaxJobs, len(r.active))
		set.MaxJobs = l.MaxJobs
	}
	if l.Cores > 0 {
		change("cores that are in use", r.machine().Cores, l.Cores, r.cores)
		set.Cores = l.Cores
	}
	if l.SiteMaxJobs != nil {
		change("jobs that the site has", r.site.config.MaxJobs, *l.SiteMaxJobs, r.site.jobs)
		r.site.config.MaxJobs = *l.SiteMaxJobs
		for _, other := range r.site.runs { // any of them may be the newest after a restart
			other.record.Overrides.SiteMaxJobs = l.SiteMaxJobs
			other.touchRecord()
		}
	}
	r.applyLimits()
	r.reconsider()
}

// Move gives the chosen jobs a revision in which they have another queue.
type Move struct {
	Queue    string
	Revision Revision
}

func (m Move) describe() (workflow.EventKind, string) { return workflow.Move, "--to " + m.Queue }

func (m Move) carryOut(r *Run, _ Choice, effect *Effect) {
	if m.Revision.Spec == nil {
		return
	}
	r.adopt(m.Revision)
	r.replan()
	r.recallWorkers()
	effect.Changed = true
	for _, j := range m.Revision.Changed {
		if state := r.jobs[j].State; state.Pending() || state == workflow.Queued {
			effect.add(r, j)
		}
	}
}

// Unfinished returns those of the chosen jobs, or of all, that may yet make an attempt.
func (r *Run) Unfinished(chosen Choice) (jobs Choice) {
	for j := range chosen.orAll(r) {
		if !r.jobs[j].State.Ended() {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

func (r *Run) queueOf(j workflow.JobIndex) string {
	return cmp.Or(r.w.TemplateOf(j).Queue, r.spec.Site.Queue)
}
