package core

import (
	"cmp"
	"math"
	"slices"

	"sluice/internal/workflow"
)

// A site is shared by the runs that were submitted to it.
type site struct {
	config  workflow.Site
	context workflow.Context
	runs    []*Run
	direct  []*lane
	pools   []*pool
	batch   *batch // nil for the local site

	// Jobs that the site itself has. Packed jobs are their pilots' business.
	jobs, queued int

	configuredAt workflow.Instant // the submission of the run whose settings it has
	limit        *int             // that an order has put over those
	ceiling      int              // that the administrator has put on either
	jitter       float64          // the part of an interval by which its polls are late
}

// room is how many more jobs a limit allows.
func room(limit, used int) int {
	if limit == 0 {
		return math.MaxInt
	}
	return limit - used
}

func (s *site) room() int { return min(room(s.config.MaxJobs, s.jobs), room(s.ceiling, s.jobs)) }

// atCeiling reports whether the administrator's limit is the one that counts.
func (s *site) atCeiling() bool {
	return s.ceiling > 0 && room(s.ceiling, 0) <= room(s.config.MaxJobs, 0)
}

func (r *Run) room() int { return room(r.record.MaxJobs, len(r.active)+r.reserved) }

func (s *site) reranked() bool {
	return slices.ContainsFunc(s.runs, func(r *Run) bool { return r.record.Reranked })
}

// configure takes a run's settings if it is the newest; one that comes back to life beside
// others leaves theirs alone. A limit that was ordered lasts while the site has runs.
func (s *site) configure(r *Run) {
	record, alone := &r.record, !slices.ContainsFunc(s.runs, func(other *Run) bool { return !other.record.Pilots && !other.record.State.Ended() })
	if record.Pilots {
		if s.config.Kind == "" {
			s.config, s.context = r.spec.Site, r.spec.Context
		}
		return
	}
	if alone || !record.Settled && record.SubmittedAt >= s.configuredAt {
		s.config, s.context, s.configuredAt = r.spec.Site, r.spec.Context, record.SubmittedAt
	}
	if alone && record.State.Ended() {
		s.limit = nil
	} else if alone {
		s.limit = record.Overrides.SiteMaxJobs
	}
	record.Overrides.SiteMaxJobs, s.config.MaxJobs = s.limit, *cmp.Or(s.limit, &s.config.MaxJobs)
}

func (s *site) pool(key workflow.PoolKey) *pool {
	if i := slices.IndexFunc(s.pools, func(p *pool) bool { return p.key == key }); i >= 0 {
		return s.pools[i]
	}
	p := &pool{key: key, site: s, recent: notShort}
	s.pools = append(s.pools, p)
	return p
}

func (s *site) add(r *Run) {
	r.plannedAt = r.core.now
	s.runs, s.direct = append(s.runs, r), append(s.direct, r.direct)
	for _, l := range r.pooled {
		l.pool = s.pool(l.key)
		l.pool.join(l)
	}
	if r.spec.Pool != nil {
		s.pool(*r.spec.Pool).addPilots(r)
	}
}

func (s *site) remove(r *Run) {
	ofRun := func(l *lane) bool { return l.run == r }
	s.runs = slices.DeleteFunc(s.runs, func(other *Run) bool { return other == r })
	s.direct = slices.DeleteFunc(s.direct, ofRun)
	for _, l := range r.pooled {
		l.pool.lanes = slices.DeleteFunc(l.pool.lanes, ofRun)
	}
}
