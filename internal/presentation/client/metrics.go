package client

import (
	"context"

	pb "sluice/api/sluice/v1"
)

// Metrics gives the engine's counts and timings.
func (c *Client) Metrics(ctx context.Context) (*pb.Metrics, error) {
	return call(ctx, c, pb.SluiceClient.GetMetrics, &pb.GetMetricsRequest{})
}
