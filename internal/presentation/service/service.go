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
	"sluice/internal/presentation/managed"
)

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
	api := &admin{supervisor: s, version: version, apply: func(*supervisor.Config) error { return nil }}
	server := grpc.NewServer(grpc.InTapHandle(admit))
	pb.RegisterSupervisorServer(server, api)
	reflection.Register(server)
	if err := s.Revive(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, server.Stop)()
	managed.OnHangup(ctx, func() error { return s.Reload(ctx, api.apply) })
	go managed.Watchdog(ctx, func() { s.Engines() })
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
	}
	answer, _ := status.New(code, strings.ToValidUTF8(refusal.Error(), "")).WithDetails(&pb.NoEngine{}) // which always encodes
	return ctx, answer.Err()
}
