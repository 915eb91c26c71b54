package core

import (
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
