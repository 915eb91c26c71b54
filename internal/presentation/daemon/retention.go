package daemon

import (
	"context"

	"sluice/internal/control/engine"
	"sluice/internal/control/home"
)

// retention is the annex that removes old runs. What falls due while no engine runs goes when one starts.
type retention struct {
	engine *engine.Engine
	stop   context.CancelFunc
}

func (r *retention) Apply(config home.Config) error {
	if r.Close(); config.Retention.Value > 0 {
		ctx, stop := context.WithCancel(r.engine.Context())
		r.stop = stop
		go r.engine.Retain(ctx, config.Retention.Value)
	}
	return nil
}

func (*retention) Wanted() bool { return false }

func (*retention) Trouble() error { return nil }

func (r *retention) Close() {
	if r.stop != nil {
		r.stop()
	}
}
