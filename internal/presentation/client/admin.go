package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "sluice/api/sluice/v1"
	"sluice/internal/control/tether"
)

// ErrNoSupervisor means that the system service could not be reached.
var ErrNoSupervisor = errors.New("cannot reach the system service")

// Administer makes one call of the system service, given as a method expression of pb.SupervisorClient.
// Each is safe to repeat.
func Administer[Request, Reply proto.Message](ctx context.Context,
	method func(pb.SupervisorClient, context.Context, Request, ...grpc.CallOption) (Reply, error), request Request,
) (reply Reply, err error) {
	for began := time.Now(); ; {
		var c Client
		socket, err := tether.Dial(ctx, tether.AdminSocket)
		if err == nil {
			err = c.adopt(socket)
		}
		if err != nil {
			return reply, fmt.Errorf("%w: %w; see `systemctl status sluice`", ErrNoSupervisor, err)
		}
		reply, err = method(pb.NewSupervisorClient(c.conn), ctx, request)
		switch c.Close(); {
		case status.Code(err) == codes.PermissionDenied:
			return reply, errors.New(status.Convert(err).Message())
		case status.Code(err) != codes.Unavailable:
			return reply, fromStatus(err)
		case time.Since(began) > slow:
			return reply, fmt.Errorf("%w: it does not answer; see `systemctl status sluice`", ErrNoSupervisor)
		}
		if err := pause(ctx, idlePollInterval); err != nil {
			return reply, err
		}
	}
}
