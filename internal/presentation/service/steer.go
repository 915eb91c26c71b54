package service

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "sluice/api/sluice/v1"
	"sluice/internal/control/supervisor"
	"sluice/internal/presentation/rpc"
)

func (a *admin) SteerUser(ctx context.Context, in *pb.SteerUserRequest) (*pb.SteerUserResponse, error) {
	if in.GetRun() == "" && !in.GetAll() {
		return nil, status.Error(codes.InvalidArgument, "the request names no run")
	}
	e, err := a.engineOf(ctx, in.User)
	switch {
	case err != nil:
		return nil, err
	case e.Presence == supervisor.Absent && in.GetAll():
		return &pb.SteerUserResponse{}, nil
	case e.Presence == supervisor.Absent:
		return nil, status.Errorf(codes.NotFound, "%s has no unfinished run here", e.User())
	}
	who := guestOf(ctx).Name
	slog.Info("steering a user's runs", "by", who, "user", e.User(), "order", strings.ToLower(strings.TrimPrefix(in.Order.String(), "ORDER_")), "run", cmp.Or(in.GetRun(), "all"))
	if e, err = e.Start(); e.API == nil {
		return nil, status.Errorf(codes.Internal, "the engine of %s is not running: %v", e.User(), err)
	}
	glance, done := context.WithTimeout(ctx, patience)
	defer done()
	if _, err := e.API.GetEngine(glance, &pb.GetEngineRequest{}); err != nil {
		return nil, status.Errorf(codes.Internal, "the engine of %s does not answer; kill it, and another takes its place", e.User())
	}
	const longest = time.Minute
	ctx, cancel := context.WithTimeout(rpc.OnBehalfOf(ctx, who), longest)
	defer cancel()
	changes, err := steer(ctx, e.API, in)
	if err != nil {
		code := status.Code(err)
		if code != codes.NotFound && code != codes.InvalidArgument {
			code = codes.Internal
		}
		return nil, status.Errorf(code, "the engine of %s: %s", e.User(), supervisor.Clip(status.Convert(err).Message()))
	}
	return &pb.SteerUserResponse{Changes: changes}, nil
}

func steer(ctx context.Context, engine pb.SluiceClient, in *pb.SteerUserRequest) (changes []*pb.Change, err error) {
	runs := []string{in.GetRun()}
	if in.GetAll() {
		if runs, err = unfinished(ctx, engine); err != nil {
			return nil, err
		}
	}
	for _, run := range runs {
		change, err := give(ctx, engine, in.Order, run)
		if err != nil {
			return nil, err
		}
		changes = append(changes, &pb.Change{Run: outline(change.Run), Jobs: change.Jobs, Changed: change.Changed})
	}
	return changes, nil
}

func unfinished(ctx context.Context, engine pb.SluiceClient) (ids []string, err error) {
	const most = 100_000
	for request := (&pb.ListRunsRequest{Unfinished: true}); ; {
		page, err := engine.ListRuns(ctx, request)
		if err != nil {
			return nil, err
		} else if len(ids)+len(page.Runs) > most {
			return nil, status.Errorf(codes.Internal, "it has over %d runs", most)
		}
		for _, run := range page.Runs {
			ids = append(ids, supervisor.Clip(run.Id))
		}
		if request.PageToken = page.NextPageToken; request.PageToken == "" {
			return ids, nil
		}
	}
}

func give(ctx context.Context, engine pb.SluiceClient, order pb.SteerUserRequest_Order, run string) (*pb.Change, error) {
	switch order {
	case pb.SteerUserRequest_ORDER_PAUSE, pb.SteerUserRequest_ORDER_PAUSE_NOW:
		return engine.Pause(ctx, &pb.PauseRequest{Run: run, Now: order == pb.SteerUserRequest_ORDER_PAUSE_NOW})
	case pb.SteerUserRequest_ORDER_RESUME:
		return engine.Resume(ctx, &pb.ResumeRequest{Run: run})
	case pb.SteerUserRequest_ORDER_CANCEL:
		return engine.Cancel(ctx, &pb.CancelRequest{Run: run})
	default:
		return nil, status.Error(codes.InvalidArgument, "the request gives no order")
	}
}
