package service

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"
	"unicode"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "sluice/api/sluice/v1"
	"sluice/internal/control/supervisor"
	"sluice/internal/presentation/rpc"
)

const (
	// patience is how long one engine may hold up a list.
	patience = 3 * time.Second
	// mostRuns is how many of one user's runs are listed.
	mostRuns = 2000
	atOnce   = 64
)

type admin struct {
	pb.UnimplementedSupervisorServer
	supervisor *supervisor.Supervisor
	version    string
	// apply puts in force those settings that are not the supervisor's own business.
	apply func(*supervisor.Config) error
}

func (a *admin) GetService(ctx context.Context, in *pb.GetServiceRequest) (*pb.Service, error) {
	engines := a.supervisor.Engines()
	if in.User != "" {
		one, err := a.engineOf(ctx, in.User)
		if engines = nil; err != nil {
			return nil, err
		} else if one.Presence != supervisor.Absent {
			engines = append(engines, one)
		}
	}
	reply := &pb.Service{Version: a.version, Drained: supervisor.Clip(a.supervisor.Drained()), Engines: make([]*pb.UserEngine, len(engines))}
	askEach(ctx, engines, func(ctx context.Context, i int, e supervisor.Engine) { reply.Engines[i] = describe(ctx, e) })
	return reply, nil
}

func (a *admin) engineOf(ctx context.Context, user string) (supervisor.Engine, error) {
	e, err := a.supervisor.EngineOf(ctx, user)
	if err != nil {
		return e, status.Error(codes.NotFound, err.Error())
	}
	return e, nil
}

func describe(ctx context.Context, e supervisor.Engine) *pb.UserEngine {
	out := &pb.UserEngine{User: supervisor.Clip(e.User()), Uid: e.UID, Presence: pb.Presence(e.Presence), Version: e.Version}
	if e.API == nil {
		if e.Failure != nil {
			out.Trouble = supervisor.Clip(e.Failure.Error())
		}
		return out
	}
	page, err := e.API.ListRuns(ctx, &pb.ListRunsRequest{Unfinished: true, PageSize: mostRuns})
	switch {
	case status.Code(err) == codes.DeadlineExceeded:
		out.Trouble = "it does not answer"
	case err != nil:
		out.Trouble = supervisor.Clip(status.Convert(err).Message())
	case page.NextPageToken != "":
		out.Trouble = fmt.Sprintf("only its newest %d runs are counted", mostRuns)
	}
	for _, run := range page.GetRuns()[:min(len(page.GetRuns()), mostRuns)] {
		out.Runs = append(out.Runs, outline(run))
	}
	return out
}

// outline is what an administrator sees of a run.
func outline(r *pb.Run) *pb.Run {
	clip := supervisor.Clip
	return &pb.Run{
		Id: clip(r.GetId()), Name: clip(r.GetName()), Site: clip(r.GetSite()), Trouble: clip(r.GetTrouble()),
		State: r.GetState(), Cancelling: r.GetCancelling(), Priority: r.GetPriority(), Jobs: r.GetJobs(), Counts: r.GetCounts(), Frozen: r.GetFrozen(), MaxJobs: r.GetMaxJobs(),
		SubmittedAt: validTime(r.GetSubmittedAt()), EndedAt: validTime(r.GetEndedAt()),
	}
}

// validTime drops a time that would spoil the JSON of everybody's runs.
func validTime(t *timestamppb.Timestamp) *timestamppb.Timestamp {
	const year9000 = 221845392000
	if !t.IsValid() || t.Seconds < 0 || t.Seconds > year9000 {
		return nil
	}
	return t
}

func (a *admin) Drain(ctx context.Context, in *pb.DrainRequest) (*pb.DrainResponse, error) {
	reason := strings.TrimSpace(in.Reason)
	if len(reason) > 200 || strings.ContainsFunc(reason, unicode.IsControl) {
		return nil, status.Error(codes.InvalidArgument, "the reason must be one line, of at most 200 bytes")
	}
	slog.Warn("draining", "by", guestOf(ctx).Name, "reason", reason)
	return &pb.DrainResponse{}, a.supervisor.Drain(reason)
}

func (a *admin) Undrain(ctx context.Context, _ *pb.UndrainRequest) (*pb.UndrainResponse, error) {
	slog.Info("ending the drain", "by", guestOf(ctx).Name)
	return &pb.UndrainResponse{}, a.supervisor.Undrain()
}

func (a *admin) Reload(ctx context.Context, _ *pb.ReloadRequest) (*pb.ReloadResponse, error) {
	return &pb.ReloadResponse{}, rpc.Status(a.reload(ctx))
}

// reload also has the engines read the host's config.toml. Each user hears of their own mistakes when they next submit.
func (a *admin) reload(ctx context.Context) error {
	if err := a.supervisor.Reload(ctx, a.apply); err != nil {
		return err
	}
	askEach(ctx, a.supervisor.Engines(), func(ctx context.Context, _ int, e supervisor.Engine) {
		if e.API != nil {
			_, _ = e.API.Reload(ctx, &pb.ReloadRequest{})
		}
	})
	return nil
}

func askEach(ctx context.Context, engines []supervisor.Engine, ask func(context.Context, int, supervisor.Engine)) {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, e := range engines {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			ask(ctx, i, e)
			return nil
		})
	}
	_ = group.Wait()
}
