package client

import (
	"context"
	"crypto/rand"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "sluice/api/sluice/v1"
)

// An Order is a request that steers a run.
type Order interface {
	*pb.PauseRequest | *pb.ResumeRequest | *pb.CancelRequest | *pb.SkipRequest |
		*pb.RerunRequest | *pb.PrioritizeRequest | *pb.LimitRequest | *pb.MoveRequest
	proto.Message
}

// Steer has an order carried out once, however often the call has to be repeated.
// The method is one such as pb.SluiceClient.Pause.
func Steer[O Order](ctx context.Context, c *Client,
	method func(pb.SluiceClient, context.Context, O, ...grpc.CallOption) (*pb.Change, error), order O,
) (*pb.Change, error) {
	message := order.ProtoReflect()
	message.Set(message.Descriptor().Fields().ByName("request_id"), protoreflect.ValueOfString(rand.Text()))
	return call(ctx, c, method, order)
}
