package core

import "time"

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
