package engine

import (
	"io"

	"sluice/internal/interface/probe"
	"sluice/internal/processing/core"
)

// LookoutCommand is the argument that makes this program the engine's child that looks at files.
const LookoutCommand = probe.Command

// RunLookout is that child.
func RunLookout(in io.Reader, out io.Writer) { probe.Serve(in, out) }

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
