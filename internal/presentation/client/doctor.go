package client

import (
	"context"
	"iter"

	"google.golang.org/grpc"

	pb "sluice/api/sluice/v1"
)

// Doctor yields the findings on a site. A new engine makes them again from the first.
func (c *Client) Doctor(ctx context.Context, request *pb.DoctorRequest) iter.Seq2[*pb.Finding, error] {
	return stream(ctx, c, false, func(ctx context.Context, api pb.SluiceClient) (grpc.ServerStreamingClient[pb.Finding], error) {
		return inDirectory(c, request.Directory, pb.SluiceClient.Doctor)(api, ctx, request)
	})
}
