// Package rpc serves the engine over gRPC.
package rpc

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"

	pb "sluice/api/sluice/v1"
	"sluice/internal/control/engine"
	"sluice/internal/control/grants"
	"sluice/internal/presentation/reader"
	"sluice/internal/workflow"
)

// ErrStopped is the cause of a server's end when a user asked for it. Clients
// then wait for another engine rather than start one.
var ErrStopped = errors.New("the engine was stopped")

// A Process is what the calls ask of the program round the engine.
type Process struct {
	About  *pb.Engine
	Grants *grants.Keeper
	// Stop ends the server's life.
	Stop   context.CancelCauseFunc
	Reload func() (notes []string, err error)
	// Troubles says what the engine should keep up beside its socket, and does not.
	Troubles func() []error
}

// A Server serves one engine through any number of doors.
type Server struct {
	service     *service
	life        context.Context
	began, open atomic.Int64
}

// NewServer returns a server whose streams end when life does.
func NewServer(life context.Context, e *engine.Engine, process Process) *Server {
	return &Server{life: life, service: &service{engine: e, process: process}}
}

// Open serves a door until the returned function is called, which lets calls under way finish.
func (s *Server) Open(door Door) (shut func()) {
	server := grpc.NewServer(append(door.Options, grpc.MaxRecvMsgSize(2*reader.MaxBytes),
		grpc.InTapHandle(door.admit), grpc.UnaryInterceptor(s.unary), grpc.StreamInterceptor(s.stream))...)
	pb.RegisterSluiceServer(server, s.service)
	healthy := health.NewServer()
	healthy.SetServingStatus(pb.Sluice_ServiceDesc.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)
	grpc_health_v1.RegisterHealthServer(server, healthy)
	reflection.Register(server)
	go func() {
		if err := server.Serve(door.Listener); err != nil && !errors.Is(err, grpc.ErrServerStopped) {
			s.service.process.Stop(err)
		}
	}()
	return func() {
		const patience = 10 * time.Second // for clients that do not read
		defer time.AfterFunc(patience, server.Stop).Stop()
		server.GracefulStop()
	}
}

// Calls returns how many calls have ever begun, and how many are open.
func (s *Server) Calls() (began, open int64) { return s.began.Load(), s.open.Load() }

func (s *Server) count(ctx context.Context) (done func()) {
	if callerOf(ctx).Role == Administrator { // or watching an engine would keep it from leaving
		return func() {}
	}
	s.began.Add(1)
	s.open.Add(1)
	return func() { s.open.Add(-1) }
}

func (s *Server) unary(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	if err := callerOf(ctx).lapsed(); err != nil { // the request may have come long after its headers
		return nil, err
	}
	defer s.count(ctx)()
	response, err := handle(ctx, request)
	return response, Status(err)
}

func (s *Server) stream(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	defer s.count(stream.Context())()
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	switch err := handle(server, boundStream{stream, ctx}); {
	case err == nil || s.life.Err() == nil:
		return cmp.Or(callerOf(ctx).lapsed(), Status(err))
	case errors.Is(context.Cause(s.life), ErrStopped):
		return status.Error(codes.Aborted, ErrStopped.Error())
	}
	return status.Error(codes.Unavailable, "the engine is restarting")
}

type boundStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s boundStream) Context() context.Context { return s.ctx }

// Status gives an error its gRPC code.
func Status(err error) error {
	if _, ok := status.FromError(err); ok {
		return err
	}
	if problems, ok := errors.AsType[workflow.Problems](err); ok {
		return problemsStatus(problems)
	}
	code := codes.Internal
	switch {
	case errors.Is(err, engine.ErrNotFound):
		code = codes.NotFound
	case errors.Is(err, engine.ErrCannotSave):
		code = codes.ResourceExhausted
	case errors.Is(err, engine.ErrNotAllowed):
		code = codes.FailedPrecondition
	case errors.Is(err, engine.ErrClosed), errors.Is(err, grants.ErrClosed):
		code = codes.Unavailable
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return status.FromContextError(err).Err()
	}
	return status.Error(code, valid(err.Error()))
}

func problemsStatus(problems workflow.Problems) error {
	details := new(pb.Problems)
	for _, p := range problems {
		details.Problems = append(details.Problems, &pb.Problem{File: valid(p.At.File), Line: int32(p.At.Line), Cause: valid(p.Cause), Fix: valid(p.Fix)})
	}
	refusal, _ := status.New(codes.InvalidArgument, valid(problems.Error())).WithDetails(details) // its strings are valid
	return refusal.Err()
}

func invalid(cause string) error { return workflow.Problems{{Cause: cause}} }

// valid makes text from outside fit for a protobuf string.
func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
