package engine

import "sluice/internal/processing/core"

func (e *Engine) orderLooks(looks []core.Look) {
	for _, look := range looks {
		if look.Stop {
			e.prober.Stop(look.Probe.Key)
		} else {
			e.prober.Start(look.Probe)
		}
	}
}

// fetchSightings takes them in the loop, so that none is from before a probe was stopped.
func (e *Engine) fetchSightings() { e.post(func() { e.core.Sighted(e.prober.Take()) }) }
