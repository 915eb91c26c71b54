package worker

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/peer"

	pb "sluice/api/sluice/v1"
	"sluice/internal/interface/socket"
	"sluice/internal/workflow"
)

// window is fixed, which turns off the pings with which gRPC would size it.
const window = 4 << 20

// Events is told, in order, what happens on each Link.
type Events interface {
	// Attached brings all that the worker holds.
	Attached(link *Link, timeLeft time.Duration, reports []workflow.Report)
	Heard(*Link, workflow.News)
	// Detached says whether the worker left in good order, having told all.
	Detached(link *Link, left bool)
}

// Listen lets the worker of dir attach through a socket, until stop is called.
func Listen(dir, path string, events Events) (stop func(), err error) {
	if err := Announce(dir, path); err != nil {
		return nil, err
	}
	listener, err := socket.Listen(path)
	if err != nil {
		return nil, err
	}
	return serve(listener, events), nil
}

// ServePilots lets workers with a certificate attach over TCP, until stop is called.
func ServePilots(listener net.Listener, config *tls.Config, events Events) (stop func()) {
	return serve(listener, events, grpc.Creds(credentials.NewTLS(config)), grpc.ConnectionTimeout(pingAfter),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingAfter, Timeout: pingAfter}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingAfter / 2}))
}

func serve(listener net.Listener, events Events, options ...grpc.ServerOption) (stop func()) {
	server := grpc.NewServer(append(options, grpc.MaxRecvMsgSize(maxMessage), grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window))...)
	pb.RegisterDispatchServer(server, dispatch{events: events})
	go func() { _ = server.Serve(listener) }() // it returns when stopped
	return server.Stop
}

type dispatch struct {
	pb.UnimplementedDispatchServer
	events Events
}

func (d dispatch) Attach(stream pb.Dispatch_AttachServer) error {
	hello, err := stream.Recv()
	if err != nil {
		return err
	}
	if hello.Version != version {
		return fmt.Errorf("the worker speaks version %d and the engine %d", hello.Version, version)
	}
	link := &Link{pending: new(pb.Orders), wake: make(chan struct{}, 1), introduced: map[workflow.RunID]bool{}}
	// A certificate speaks for its own run of pilots and no other.
	caller, _ := peer.FromContext(stream.Context())
	if secured, ok := caller.AuthInfo.(credentials.TLSInfo); ok {
		pilots := workflow.RunID(secured.State.VerifiedChains[0][0].Subject.CommonName)
		link.Worker = workflow.WorkerID{Pilots: pilots, Element: workflow.JobIndex(hello.Element), Node: hello.Node}
	}
	link.wake <- struct{}{} // the first orders, though empty, say that it got through
	go link.deliver(stream)
	d.events.Attached(link, time.Duration(hello.TimeLeftNanos), each(hello.Reports, reportFromWire))
	for {
		message, err := stream.Recv()
		if err != nil {
			d.events.Detached(link, errors.Is(err, io.EOF))
			return nil
		}
		d.events.Heard(link, workflow.News{Reports: each(message.Reports, reportFromWire), Returned: each(message.Returned, keyFromWire), Leaving: message.Leaving})
	}
}
