package daemon

import (
	"context"

	"sluice/internal/control/home"
	"sluice/internal/presentation/metrics"
	"sluice/internal/presentation/rpc"
)

// A metricsAnnex serves one engine's metrics.
type metricsAnnex struct{ *metrics.Endpoint }

func newMetricsAnnex(h home.Home, server *rpc.Server) metricsAnnex {
	source := func(ctx context.Context) (metrics.Page, error) {
		m, err := server.Metrics(ctx)
		if err != nil {
			return nil, err
		}
		return metrics.PageOf(m)
	}
	return metricsAnnex{metrics.NewEndpoint(source, h.MetricsToken())}
}

func (a metricsAnnex) Apply(config home.Config) error { return a.Endpoint.Apply(config.Metrics) }
