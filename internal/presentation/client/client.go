// Package client calls a user's engine over gRPC. It starts one where none is
// running, and carries each call through the engine's death: every call is safe
// to repeat, and streams resume where they broke.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "sluice/api/sluice/v1"
	"sluice/internal/control/home"
)

const (
	maxMessageBytes = 512 << 20

	// pollInterval paces the waits that a person sits through.
	pollInterval = 2 * time.Millisecond
	// idlePollInterval paces the wait for a stopped engine, which may take days.
	idlePollInterval = 200 * time.Millisecond
	// redialPause paces the tries at an engine that is away.
	redialPause = 500 * time.Millisecond
	// slow is how long the engine may keep the user waiting unexplained.
	slow = 5 * time.Second
	// patience is how long to go on with an engine that is there but of no use.
	patience = time.Minute
)

// A Client is a connection to the engine, made at the first call and remade as
// needed. It serves one goroutine at a time.
type Client struct {
	// Notify tells the user why a call is taking long.
	Notify func(message string)

	route   route
	options []grpc.DialOption
	passive bool
	conn    *grpc.ClientConn

	crossing  *home.Crossing // nil unless the last connection went to another login node
	following bool           // it has followed a run, and so waits for an engine that is away
}

// A route is a way to an engine. Its connections need no further encryption.
type route interface {
	// dial connects to the engine that is running, and gives ErrNoEngine if none is.
	dial(context.Context) (net.Conn, error)
	// start brings an engine up, and connects to it.
	start(ctx context.Context, notify func(string)) (net.Conn, error)
	// whereabouts completes "it does not answer".
	whereabouts() string
}

// New returns a client of the user's own engine, which it starts whenever it finds none.
func New(h home.Home) *Client {
	return &Client{Notify: func(string) {}, route: &homeRoute{home: h, starter: starter{home: h}}}
}

// Passive returns a separate client that never starts an engine. Its calls give
// ErrNoEngine while none is running.
func (c *Client) Passive() *Client {
	return &Client{Notify: func(string) {}, route: c.route, options: c.options, passive: true}
}

// Close drops the connection. A later call makes a new one.
func (c *Client) Close() {
	if c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}

func (c *Client) connect(ctx context.Context) error {
	if c.conn != nil {
		return nil
	}
	socket, err := c.route.dial(ctx)
	if errors.Is(err, ErrNoEngine) && !c.passive && ctx.Err() == nil {
		socket, err = c.route.start(ctx, c.Notify)
	}
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	return c.adopt(socket)
}

// adopt speaks gRPC over socket and over nothing else. Were gRPC left to redial,
// it would back off for seconds and start no engine.
func (c *Client) adopt(socket net.Conn) (err error) {
	c.crossing, _ = socket.(*home.Crossing)
	if detour, ok := socket.(*home.Detour); ok {
		c.Notify(detour.Notice)
	}
	unused := make(chan net.Conn, 1)
	unused <- socket
	close(unused)
	c.conn, err = grpc.NewClient("passthrough:///sluice", append(slices.Clip(c.options),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			if socket, ok := <-unused; ok {
				return socket, nil
			}
			return nil, net.ErrClosed
		}),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: slow}),
		// The route has done the authentication.
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageBytes), grpc.MaxCallSendMsgSize(maxMessageBytes)),
	)...)
	return err
}

// persist repeats try until an engine has answered it. A follower never gives up
// on an engine that keeps dying, and does not undo a deliberate stop.
func (c *Client) persist(ctx context.Context, follower bool, try func(pb.SluiceClient) error) error {
	c.following = c.following || follower
	var firstFailure time.Time
	var warned sync.Once
	warn := func(message string) { warned.Do(func() { c.Notify(message) }) }
	for {
		rest := pollInterval
		if err := c.connect(ctx); err == nil {
			if again, err := c.afterTry(ctx, follower, try(pb.NewSluiceClient(c.conn))); !again {
				return err
			}
		} else if away, ok := errors.AsType[awayError](err); ok && c.waitsFor(away) {
			warn("waiting for the engine: " + away.cause.Error())
			rest = redialPause
		} else {
			return err
		}

		switch failing := time.Since(firstFailure); {
		case follower:
		case firstFailure.IsZero():
			firstFailure = time.Now()
		case failing > patience:
			return fmt.Errorf("%w: it does not answer %s", ErrUnreachable, c.route.whereabouts())
		case failing > slow:
			warn("the engine does not answer; still trying")
		}
		// A dying engine can go on accepting connections for a moment.
		if err := pause(ctx, rest); err != nil {
			return err
		}
	}
}

func (c *Client) waitsFor(away awayError) bool { return c.following || away.answered && !c.passive }

// afterTry gives a call's result, or gets ready for another try if the engine went away under it.
func (c *Client) afterTry(ctx context.Context, follower bool, result error) (again bool, err error) {
	switch code := status.Code(result); {
	case result != nil && ctx.Err() != nil:
		return false, ctx.Err()
	case code == codes.Aborted && follower:
		err = c.awaitReturn(ctx)
	case code == codes.Aborted:
		c.awaitDeparture(ctx)
	case code == codes.Unavailable, code == codes.Canceled:
		c.Close()
	default:
		return false, fromStatus(result)
	}
	return err == nil, err
}

// awaitDeparture lets a stopping engine hang up, so that the next dial cannot reach it.
func (c *Client) awaitDeparture(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	c.conn.WaitForStateChange(ctx, connectivity.Ready)
	c.Close()
}

// awaitReturn connects to the next engine that someone else starts.
func (c *Client) awaitReturn(ctx context.Context) error {
	c.Notify("the engine was stopped; waiting for it to come back (`sluice status` on " + cmp.Or(c.OtherHost(), "its host") + " starts it)")
	c.awaitDeparture(ctx)
	for {
		if socket, err := c.route.dial(ctx); err == nil {
			return c.adopt(socket)
		}
		if err := pause(ctx, idlePollInterval); err != nil {
			return err
		}
	}
}

// call makes a unary call, given as a method expression of pb.SluiceClient.
func call[Request, Reply proto.Message](ctx context.Context, c *Client,
	method func(pb.SluiceClient, context.Context, Request, ...grpc.CallOption) (Reply, error), request Request,
) (reply Reply, err error) {
	err = c.persist(ctx, false, func(api pb.SluiceClient) (err error) {
		reply, err = method(api, ctx, request)
		return err
	})
	return reply, err
}

// stream yields the messages of a stream, and calls open again each time it breaks.
func stream[Message pb.Script | pb.Update | pb.LogChunk | pb.Finding](ctx context.Context, c *Client, follower bool,
	open func(context.Context, pb.SluiceClient) (grpc.ServerStreamingClient[Message], error),
) iter.Seq2[*Message, error] {
	return func(yield func(*Message, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		err := c.persist(ctx, follower, func(api pb.SluiceClient) error {
			messages, err := open(ctx, api)
			for err == nil {
				var message *Message
				if message, err = messages.Recv(); err == nil && !yield(message, nil) {
					return nil
				}
			}
			return err
		})
		if err != nil && !errors.Is(err, io.EOF) {
			yield(nil, err)
		}
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
