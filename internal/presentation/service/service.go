// Package service is the system service's process: the supervisor behind its API.
package service

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	pb "sluice/api/sluice/v1"
	"sluice/internal/control/supervisor"
	"sluice/internal/control/tether"
	"sluice/internal/presentation/managed"
	"sluice/internal/presentation/metrics"
)

const metricsToken = tether.StateDir + "/metrics.token"

// Run serves until ctx ends. Engines and their jobs go on afterwards.
func Run(ctx context.Context, version string) error {
	managed.Log(nil)
	s, err := supervisor.New(ctx)
	if err != nil {
		return err
	}
	guests, err := s.Listen()
	if err != nil {
		return err
	}
	endpoint := metrics.NewEndpoint(metrics.NewTotals(func() metrics.Service { return census(s) }).Page, metricsToken)
	defer endpoint.Close()
	api := &admin{supervisor: s, version: version, apply: func(config *supervisor.Config) error { return endpoint.Apply(config.Metrics) }}
	if err := api.apply(s.Config()); err != nil { // users' runs matter more
		slog.Error("metrics are off", "error", err)
	}
	server := grpc.NewServer(grpc.InTapHandle(admit))
	pb.RegisterSupervisorServer(server, api)
	reflection.Register(server)
	if err := s.Revive(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, server.Stop)()
	managed.OnHangup(ctx, func() error { return api.reload(ctx) })
	go managed.Watchdog(ctx, func() { s.Config() })
	managed.Ready()
	slog.Info("the supervisor has started", "version", version)
	if drained := s.Drained(); drained != "" {
		slog.Warn(drained)
	}
	if err := server.Serve(guests); ctx.Err() == nil {
		return err
	}
	slog.Info("the supervisor has stopped, and left the engines running")
	return nil
}

func census(s *supervisor.Supervisor) metrics.Service {
	service := metrics.Service{Engines: map[uint32]pb.SluiceClient{}, Drained: s.Drained() != ""}
	for _, e := range s.Engines() {
		if e.API != nil {
			service.Engines[e.UID] = e.API
		} else if e.Presence == supervisor.Missing {
			service.Missing++
		}
	}
	return service
}

func guestOf(ctx context.Context) *supervisor.Guest {
	from, _ := peer.FromContext(ctx)
	return from.Addr.(*supervisor.Guest)
}

// admit answers any call of a refused guest with the reason.
func admit(ctx context.Context, _ *tap.Info) (context.Context, error) {
	refusal := guestOf(ctx).Refusal
	if refusal == nil {
		return ctx, nil
	}
	code := codes.FailedPrecondition
	if _, barred := errors.AsType[supervisor.BarredError](refusal); barred {
		code = codes.PermissionDenied
	} else if _, ok := errors.AsType[supervisor.ElsewhereError](refusal); ok {
		code = codes.Unavailable // a command that looks again finds the other host
	}
	answer, _ := status.New(code, strings.ToValidUTF8(refusal.Error(), "")).WithDetails(&pb.NoEngine{}) // which always encodes
	return ctx, answer.Err()
}
