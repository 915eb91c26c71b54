package rpc

import (
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "sluice/api/sluice/v1"
	"sluice/internal/control/engine"
	"sluice/internal/processing/core"
	"sluice/internal/workflow"
)

func messages[T any, M proto.Message](items []T, convert func(T) M) []M {
	converted := make([]M, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// The API's states are the vocabulary's, after an unspecified zero.
func jobState(s workflow.JobState) pb.JobState { return pb.JobState(s + 1) }

func timestamp(at workflow.Instant) *timestamppb.Timestamp {
	if at == 0 {
		return nil
	}
	return timestamppb.New(at.Time())
}

func runMessage(r core.Summary) *pb.Run {
	c := r.Counts
	run := &pb.Run{
		Id: string(r.ID), Name: valid(r.Name), State: pb.RunState(r.State + 1), Site: r.Site, Directory: r.Dir, File: r.Source.File,
		Params: r.Source.Params, ReadAt: timestamp(r.Source.ReadAt), MaxJobs: int32(r.MaxJobs),
		Priority: r.Priority, Frozen: r.Frozen, Jobs: c.Total(), SubmittedAt: timestamp(r.SubmittedAt), EndedAt: timestamp(r.EndedAt),
		Cancelling: r.Cancelled && r.State == workflow.RunRunning, Trouble: valid(r.Trouble), InDoubt: r.InDoubt,
		UsedCoreSeconds: r.Used, AllocatedCoreSeconds: r.Used + r.Idle,
		Counts: &pb.Counts{
			Waiting: c[workflow.Waiting], Ready: c[workflow.Ready], Queued: c[workflow.Queued], Running: c[workflow.Running],
			Succeeded: c[workflow.Succeeded], Failed: c[workflow.Failed], Cancelled: c[workflow.Cancelled], Skipped: c[workflow.Skipped],
			Paused: c[workflow.Paused],
		},
	}
	if r.Unpacked != "" {
		run.Notice = "its jobs run direct, not packed, because " + valid(r.Unpacked)
	}
	if r.TimeLeft != nil {
		run.TimeLeft = durationpb.New(*r.TimeLeft)
	}
	return run
}

func jobMessage(j core.JobView) *pb.Job {
	job := &pb.Job{Id: j.ID, State: jobState(j.State), Attempts: int32(len(j.Attempts)), Reason: valid(j.Reason)}
	if len(j.Attempts) > 0 {
		job.LastAttempt = attemptMessage(j.Attempts[len(j.Attempts)-1])
	}
	return job
}

func jobDetailMessage(j engine.JobDetail) *pb.JobDetail {
	path := time.Duration(min(j.Rank.Path, workflow.MaxDuration.Seconds()) * float64(time.Second))
	return &pb.JobDetail{
		Job: jobMessage(j.JobView), Command: valid(j.Command), History: messages(j.Attempts, attemptMessage),
		DirectPriority: j.DirectPriority, IndirectPriority: j.Rank.Priority, PathToEnd: durationpb.New(path),
	}
}

func attemptMessage(a core.AttemptView) *pb.Attempt {
	r, cause := a.Resources, a.Outcome.Cause
	attempt := &pb.Attempt{
		Number: a.Number, Queue: valid(a.Queue), Host: valid(a.Host), LogPath: a.LogPath, Cause: pb.Cause(cause), Outcome: valid(a.Outcome.String()),
		QueuedAt: timestamp(a.QueuedAt), StartedAt: timestamp(a.StartedAt), EndedAt: timestamp(a.EndedAt),
		Resources: &pb.Resources{Nodes: int32(r.Nodes), Cores: int32(r.Cores), Gpus: int32(r.GPUs), MemoryBytes: int64(r.Memory)},
	}
	if r.Walltime > 0 {
		attempt.Resources.Walltime = durationpb.New(r.Walltime)
	}
	if a.Handle != nil {
		attempt.BatchId = valid(a.Handle.String())
	}
	if a.Seat != nil {
		attempt.Packed, attempt.BatchId = true, valid(a.Seat.BatchID)
	}
	if a.Usage != (workflow.Usage{}) {
		attempt.PeakMemoryBytes, attempt.CpuTime = int64(a.Usage.PeakMemory), durationpb.New(a.Usage.CPU)
	}
	if cause == workflow.Success || cause == workflow.ExitCode {
		attempt.ExitCode = &a.Outcome.Code
	}
	return attempt
}

func reasonMessage(r core.Reason) *pb.Reason {
	return &pb.Reason{Job: r.Job, State: jobState(r.State), Count: int32(r.Count), Text: valid(r.Text), Hindrance: pb.Hindrance(r.Hindrance), Group: r.Group}
}

func partMessage(p core.Part) *pb.ConditionPart {
	truth := pb.Truth_TRUTH_UNKNOWN + pb.Truth(min(p.Truth, core.Holds))
	return &pb.ConditionPart{Depth: int32(p.Depth), Text: valid(p.Text), Detail: valid(p.Detail), Truth: truth}
}
