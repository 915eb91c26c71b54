package cli

import (
	"context"

	"github.com/spf13/cobra"

	"sluice/internal/presentation/cli/shape"
	"sluice/internal/presentation/client"
	"sluice/internal/presentation/metrics"
)

func (p *program) metricsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:        "metrics",
		SuggestFor: []string{"prometheus", "stats"},
		Short:      "Print the engine's metrics for Prometheus",
		Long: `Print the engine's metrics once, in Prometheus's text format. Totals count from
the engine's start. To serve them, set listen in the [metrics] section of the
settings.`,
		Example: `  sluice metrics | grep ^sluice_waiting_jobs
  sluice metrics --json | jq .jobs.running`,
		Args:              argsOfUse,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              p.withEngine(p.metrics),
	}
	p.addJSONFlag(command)
	return command
}

func (p *program) metrics(ctx context.Context, engine *client.Client, _ []string) error {
	m, err := engine.Metrics(ctx)
	if err != nil {
		return err
	}
	if p.json {
		return shape.Write(p.stdout, shape.Metrics{Metrics: m})
	}
	page, err := metrics.PageOf(m)
	if err != nil {
		return err
	}
	return page.Write(p.stdout)
}
