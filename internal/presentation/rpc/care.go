package rpc

import (
	"context"

	pb "sluice/api/sluice/v1"
	"sluice/internal/control/engine"
	"sluice/internal/workflow"
)

func (s *service) Remove(ctx context.Context, in *pb.RemoveRequest) (*pb.RemoveResponse, error) {
	removal := engine.Removal{OlderThan: in.OlderThan.AsDuration(), KeepLogs: in.KeepLogs, DryRun: in.DryRun, AllowMissing: in.AllowMissing}
	switch {
	case len(in.Runs) > 0 && in.OlderThan == nil:
		removal.Runs = in.Runs
	case len(in.Runs) > 0 || removal.OlderThan <= 0 || removal.OlderThan > workflow.MaxDuration:
		return nil, invalid("give either runs, or an older_than that is more than zero and at most ten years")
	}
	removed, err := s.engine.Remove(ctx, removal)
	reply := &pb.RemoveResponse{Runs: messages(removed.Runs, runMessage)}
	for _, note := range removed.Notes {
		reply.Notes = append(reply.Notes, valid(note))
	}
	return reply, err
}

func (s *service) Backup(ctx context.Context, in *pb.BackupRequest) (*pb.BackupResponse, error) {
	backup, err := s.engine.Backup(ctx, in.Path)
	return &pb.BackupResponse{Runs: int32(backup.Runs), SizeBytes: backup.Size}, err
}

func (s *service) Restore(ctx context.Context, in *pb.RestoreRequest) (*pb.RestoreResponse, error) {
	done, err := s.engine.Restore(ctx, in.Path, callerOf(ctx).Name)
	return RestoreMessage(done), err
}

// RestoreMessage is also for a restoration that no engine made.
func RestoreMessage(done engine.Restoration) *pb.RestoreResponse {
	reply := &pb.RestoreResponse{MadeAt: timestamp(done.BackupAt), Restored: messages(done.Restored, runMessage), SetAside: done.SetAside}
	for _, id := range done.Kept {
		reply.Kept = append(reply.Kept, string(id))
	}
	return reply
}
