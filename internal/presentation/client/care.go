package client

import (
	"context"
	"path/filepath"

	"google.golang.org/protobuf/proto"

	pb "sluice/api/sluice/v1"
)

// Remove deletes runs. Names become ids first, as a repeated call would take one for the next run of that name.
func (c *Client) Remove(ctx context.Context, request *pb.RemoveRequest) (*pb.RemoveResponse, error) {
	if request.DryRun || len(request.Runs) == 0 {
		return call(ctx, c, pb.SluiceClient.Remove, request)
	}
	chosen, err := call(ctx, c, pb.SluiceClient.Remove, &pb.RemoveRequest{Runs: request.Runs, DryRun: true})
	if err != nil {
		return nil, err
	}
	request = proto.CloneOf(request)
	request.Runs, request.AllowMissing = nil, true
	for _, run := range chosen.Runs {
		request.Runs = append(request.Runs, run.Id)
	}
	removed, err := call(ctx, c, pb.SluiceClient.Remove, request)
	chosen.Notes = removed.GetNotes()
	return chosen, err
}

// Backup has the engine write its state to a file on its host.
func (c *Client) Backup(ctx context.Context, request *pb.BackupRequest) (*pb.BackupResponse, error) {
	return call(ctx, c, inDirectory(c, filepath.Dir(request.Path), pb.SluiceClient.Backup), request)
}

// Restore has the engine add the runs that it lacks from a backup on its host.
func (c *Client) Restore(ctx context.Context, request *pb.RestoreRequest) (*pb.RestoreResponse, error) {
	return call(ctx, c, inDirectory(c, filepath.Dir(request.Path), pb.SluiceClient.Restore), request)
}
