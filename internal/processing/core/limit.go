package core

import (
	"fmt"
	"maps"
	"strings"

	"sluice/internal/workflow"
)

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
		if r.site.config.MaxJobs, r.site.limit = *l.SiteMaxJobs, l.SiteMaxJobs; r.site.atCeiling() {
			effect.Notes = append(effect.Notes, fmt.Sprintf("The administrator's limit of %d still holds.", r.site.ceiling))
		}
		for _, other := range r.site.runs { // any of them may be the newest after a restart
			other.record.Overrides.SiteMaxJobs = l.SiteMaxJobs
			other.touchRecord()
		}
	}
	r.applyLimits()
	r.reconsider()
}
