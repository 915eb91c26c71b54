package rpc

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	pb "sluice/api/sluice/v1"
	"sluice/internal/control/engine"
	"sluice/internal/control/home"
	"sluice/internal/workflow"
)

const defaultPage, largestPage = 1000, 10_000

type service struct {
	pb.UnimplementedSluiceServer
	engine  *engine.Engine
	process Process
}

func (s *service) Submit(ctx context.Context, in *pb.SubmitRequest) (*pb.Run, error) {
	request, err := readRequest(ctx, in)
	if err != nil {
		return nil, err
	}
	run, err := s.engine.Submit(ctx, request)
	return runMessage(run), err
}

func (s *service) DryRun(in *pb.SubmitRequest, stream pb.Sluice_DryRunServer) error {
	request, err := readRequest(stream.Context(), in)
	if err != nil {
		return err
	}
	return s.engine.DryRun(stream.Context(), request, func(script engine.Script) error {
		return stream.Send(&pb.Script{Site: script.Site, Jobs: script.Jobs, Text: []byte(script.Text), Packed: script.Packed, Unchecked: script.Unchecked})
	})
}

func (s *service) GetRun(ctx context.Context, in *pb.GetRunRequest) (*pb.Run, error) {
	run, err := s.engine.Run(ctx, in.Run)
	return runMessage(run), err
}

func (s *service) ListRuns(ctx context.Context, in *pb.ListRunsRequest) (*pb.ListRunsResponse, error) {
	start, size, err := paging(in.PageToken, in.PageSize)
	if err != nil {
		return nil, err
	}
	list := s.engine.Runs
	if in.Unfinished {
		list = s.engine.Unfinished
	}
	page, err := list(ctx, start, size)
	return &pb.ListRunsResponse{Runs: messages(page.Items, runMessage), NextPageToken: pageToken(page.Next)}, err
}

func (s *service) GetJob(ctx context.Context, in *pb.GetJobRequest) (*pb.JobDetail, error) {
	job, err := s.engine.Job(ctx, in.Run, in.Job)
	return jobDetailMessage(job), err
}

func (s *service) ListJobs(ctx context.Context, in *pb.ListJobsRequest) (*pb.ListJobsResponse, error) {
	start, size, err := paging(in.PageToken, in.PageSize)
	if err != nil {
		return nil, err
	}
	filter := engine.JobFilter{Patterns: in.Patterns}
	for _, state := range in.States {
		if state < pb.JobState_JOB_STATE_WAITING || state > pb.JobState_JOB_STATE_PAUSED {
			return nil, invalid(fmt.Sprintf("no job has the state %s", state))
		}
		filter.States = append(filter.States, workflow.JobState(state-1))
	}
	page, err := s.engine.Jobs(ctx, in.Run, filter, start, size)
	return &pb.ListJobsResponse{Jobs: messages(page.Items, jobMessage), NextPageToken: pageToken(page.Next)}, err
}

func paging(token string, pageSize int32) (start, size int, err error) {
	if start, err = strconv.Atoi(cmp.Or(token, "0")); err != nil || start < 0 {
		return 0, 0, invalid("page_token is not one that this engine gave out")
	}
	if pageSize < 0 {
		return 0, 0, invalid("page_size is negative")
	}
	return start, min(int(cmp.Or(pageSize, defaultPage)), largestPage), nil
}

func pageToken(next int) string {
	if next == 0 {
		return ""
	}
	return strconv.Itoa(next)
}

func (s *service) Watch(in *pb.WatchRequest, stream pb.Sluice_WatchServer) error {
	return s.engine.Watch(stream.Context(), in.Run, in.Cursor, in.Jobs, func(u engine.Update) error {
		return stream.Send(&pb.Update{Run: runMessage(u.Run), Jobs: messages(u.Jobs, jobMessage), Cursor: u.Cursor, Resync: u.Resync})
	})
}

func (s *service) Logs(in *pb.LogsRequest, stream pb.Sluice_LogsServer) error {
	if in.Attempt < 0 || in.TailLines < 0 || in.From.GetAttempt() < 0 || in.From.GetOffset() < 0 {
		return invalid("attempt, tail_lines and from cannot be negative")
	}
	request := engine.LogRequest{
		Run: in.Run, Job: in.Job, Attempt: int(in.Attempt), Follow: in.Follow, Tail: int(in.TailLines),
		Resume: engine.LogPosition{Attempt: int(in.From.GetAttempt()), Offset: in.From.GetOffset()},
	}
	return s.engine.Logs(stream.Context(), request, func(data []byte, after engine.LogPosition) error {
		return stream.Send(&pb.LogChunk{Data: data, Position: &pb.LogPosition{Attempt: int32(after.Attempt), Offset: after.Offset}})
	})
}

func (s *service) Why(ctx context.Context, in *pb.WhyRequest) (*pb.WhyResponse, error) {
	why, err := s.engine.Why(ctx, in.Run, in.Job)
	return &pb.WhyResponse{Run: runMessage(why.Run), Reasons: messages(why.Reasons, reasonMessage), Condition: messages(why.Condition, partMessage), ForHang: why.ForHang}, err
}

func (s *service) FindFile(_ context.Context, in *pb.FindFileRequest) (*pb.FindFileResponse, error) {
	return &pb.FindFileResponse{Found: home.Exists(in.Path)}, nil
}

func (s *service) GetEngine(context.Context, *pb.GetEngineRequest) (*pb.Engine, error) {
	return s.process.About, nil
}

func (s *service) Stop(ctx context.Context, _ *pb.StopRequest) (*pb.StopResponse, error) {
	running, _, err := s.engine.LiveRuns(ctx)
	s.process.Stop(ErrStopped)
	return &pb.StopResponse{Pid: s.process.About.Pid, LiveRuns: int32(running)}, err
}

func (s *service) Reload(context.Context, *pb.ReloadRequest) (*pb.ReloadResponse, error) {
	notes, err := s.process.Reload()
	return &pb.ReloadResponse{Notes: notes}, err
}
