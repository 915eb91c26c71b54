package client

import (
	"context"
	"crypto/rand"
	"fmt"
	"iter"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "sluice/api/sluice/v1"
)

// A name can come to mean another run between two tries of a call. Callers for
// whom that matters get the run's id from Run first.

// Submit starts a run, once, however often the call has to be repeated.
func (c *Client) Submit(ctx context.Context, request *pb.SubmitRequest) (*pb.Run, error) {
	request.RequestId = rand.Text()
	const mostHangUps = 8
	hangUps := 0
	submit := func(api pb.SluiceClient, ctx context.Context, request *pb.SubmitRequest, _ ...grpc.CallOption) (*pb.Run, error) {
		var reached peer.Peer
		run, err := api.Submit(ctx, request, grpc.Peer(&reached))
		if status.Code(err) == codes.Unavailable && reached.Addr != nil {
			if hangUps++; hangUps == mostHangUps {
				return nil, fmt.Errorf("%w: it hung up each of %d times that it was given this workflow, which may need more memory than the engine may use; "+
					"`sluice status` shows whether it took the run", ErrUnreachable, hangUps)
			}
		}
		return run, err
	}
	return call(ctx, c, inDirectory(c, request.Directory, submit), request)
}

// DryRun yields the scripts that Submit would run.
func (c *Client) DryRun(ctx context.Context, request *pb.SubmitRequest) iter.Seq2[*pb.Script, error] {
	return func(yield func(*pb.Script, error) bool) {
		// A new stream starts from the first script again.
		var received, yielded int
		open := func(ctx context.Context, api pb.SluiceClient) (grpc.ServerStreamingClient[pb.Script], error) {
			received = 0
			return inDirectory(c, request.Directory, pb.SluiceClient.DryRun)(api, ctx, request)
		}
		for script, err := range stream(ctx, c, false, open) {
			if received++; err == nil && received <= yielded {
				continue
			}
			if yielded++; !yield(script, err) {
				return
			}
		}
	}
}

// Run gives the run with this id or name.
func (c *Client) Run(ctx context.Context, run string) (*pb.Run, error) {
	return call(ctx, c, pb.SluiceClient.GetRun, &pb.GetRunRequest{Run: run})
}

// Runs yields every run, newest first.
func (c *Client) Runs(ctx context.Context) iter.Seq2[*pb.Run, error] {
	return pages(func(token string) ([]*pb.Run, string, error) {
		page, err := call(ctx, c, pb.SluiceClient.ListRuns, &pb.ListRunsRequest{PageToken: token})
		return page.GetRuns(), page.GetNextPageToken(), err
	})
}

// Job gives a job with its command and history.
func (c *Client) Job(ctx context.Context, run, job string) (*pb.JobDetail, error) {
	return call(ctx, c, pb.SluiceClient.GetJob, &pb.GetJobRequest{Run: run, Job: job})
}

// Jobs yields the jobs that request selects, holding one page at a time.
func (c *Client) Jobs(ctx context.Context, request *pb.ListJobsRequest) iter.Seq2[*pb.Job, error] {
	request = proto.CloneOf(request)
	return pages(func(token string) ([]*pb.Job, string, error) {
		request.PageToken = token
		page, err := call(ctx, c, pb.SluiceClient.ListJobs, request)
		return page.GetJobs(), page.GetNextPageToken(), err
	})
}

// FirstJobs gives at most limit of a run's jobs that are in one state.
func (c *Client) FirstJobs(ctx context.Context, run string, state pb.JobState, limit int32) ([]*pb.Job, error) {
	if limit <= 0 {
		return nil, nil
	}
	var jobs []*pb.Job
	for job, err := range c.Jobs(ctx, &pb.ListJobsRequest{Run: run, States: []pb.JobState{state}, PageSize: limit}) {
		if err != nil {
			return nil, err
		}
		if jobs = append(jobs, job); len(jobs) == int(limit) {
			break
		}
	}
	return jobs, nil
}

// Watch yields a run's updates until it has ended.
func (c *Client) Watch(ctx context.Context, run string, withJobs bool) iter.Seq2[*pb.Update, error] {
	return func(yield func(*pb.Update, error) bool) {
		request := &pb.WatchRequest{Run: run, Jobs: withJobs}
		open := func(ctx context.Context, api pb.SluiceClient) (grpc.ServerStreamingClient[pb.Update], error) {
			return api.Watch(ctx, request)
		}
		for update, err := range stream(ctx, c, true, open) {
			request.Cursor = update.GetCursor()
			if !yield(update, err) {
				return
			}
		}
	}
}

// Logs yields a job's output, each byte once.
func (c *Client) Logs(ctx context.Context, request *pb.LogsRequest) iter.Seq2[*pb.LogChunk, error] {
	return func(yield func(*pb.LogChunk, error) bool) {
		request := proto.CloneOf(request)
		open := func(ctx context.Context, api pb.SluiceClient) (grpc.ServerStreamingClient[pb.LogChunk], error) {
			return api.Logs(ctx, request)
		}
		for chunk, err := range stream(ctx, c, request.Follow, open) {
			request.From, request.TailLines = chunk.GetPosition(), 0
			if !yield(chunk, err) {
				return
			}
		}
	}
}

// Why explains a job's state, or with no job a run's.
func (c *Client) Why(ctx context.Context, run, job string) (*pb.WhyResponse, error) {
	return call(ctx, c, pb.SluiceClient.Why, &pb.WhyRequest{Run: run, Job: job})
}

// Events yields the history of a run, or with none of all runs, oldest first.
func (c *Client) Events(ctx context.Context, run string) iter.Seq2[*pb.Event, error] {
	return pages(func(token string) ([]*pb.Event, string, error) {
		page, err := call(ctx, c, pb.SluiceClient.ListEvents, &pb.ListEventsRequest{Run: run, PageToken: token})
		return page.GetEvents(), page.GetNextPageToken(), err
	})
}

// Engine describes the engine.
func (c *Client) Engine(ctx context.Context) (*pb.Engine, error) {
	return call(ctx, c, pb.SluiceClient.GetEngine, &pb.GetEngineRequest{})
}

// Reload has the engine read its settings again.
func (c *Client) Reload(ctx context.Context) (*pb.ReloadResponse, error) {
	return call(ctx, c, pb.SluiceClient.Reload, &pb.ReloadRequest{})
}

// Stop ends the engine, and returns once its process is gone.
func (c *Client) Stop(ctx context.Context) (*pb.StopResponse, error) {
	reply, err := call(ctx, c, pb.SluiceClient.Stop, &pb.StopRequest{})
	if err != nil {
		return nil, err
	}
	c.Close()
	return reply, c.awaitExit(ctx, int(reply.Pid))
}

func pages[Item *pb.Run | *pb.Job | *pb.Event](fetch func(token string) (items []Item, next string, err error)) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for token := ""; ; {
			items, next, err := fetch(token)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			if token = next; token == "" {
				return
			}
		}
	}
}
