package core

import (
	"time"

	"sluice/internal/workflow"
)

// SetTerms says what the host's administrator allows from now on. Jobs that are under way carry on.
func (c *Core) SetTerms(terms workflow.Terms) {
	if terms == c.terms {
		return
	}
	c.terms = terms
	for _, s := range c.sites {
		s.ceiling = terms.MaxJobs
		s.reconsider()
	}
}

// Terms returns the last that were set.
func (c *Core) Terms() workflow.Terms { return c.terms }

// halted reports whether nothing may start.
func (c *Core) halted() bool { return c.saveErr != "" || c.closing || c.terms.Drained != "" }

// A Tuning is those of a site's settings that its live runs follow.
type Tuning struct {
	MaxJobs      int
	PollInterval time.Duration
}

// Retune brings the settings up to date, with a tuning for each site by name. A limit that was ordered stays.
func (c *Core) Retune(ageingPeriod time.Duration, sites map[string]Tuning) {
	c.options.AgeingPeriod = ageingPeriod
	for _, s := range c.sites {
		tuning, ok := sites[s.config.Key.Name]
		if s.limit != nil {
			tuning.MaxJobs = *s.limit
		}
		if ok && tuning != (Tuning{s.config.MaxJobs, s.config.PollInterval}) {
			s.config.MaxJobs, s.config.PollInterval = tuning.MaxJobs, tuning.PollInterval
			s.reconsider()
		}
	}
}

func (s *site) reconsider() {
	for _, r := range s.runs {
		r.heard = true
		r.reconsider()
	}
}

// Unfinished returns the runs that have not ended, in no order.
func (c *Core) Unfinished() (runs []*Run) {
	for _, r := range c.runs {
		if !r.record.State.Ended() && !r.record.Pilots {
			runs = append(runs, r)
		}
	}
	return runs
}
