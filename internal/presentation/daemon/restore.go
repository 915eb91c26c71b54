package daemon

import (
	"context"
	"os"

	pb "sluice/api/sluice/v1"
	"sluice/internal/control/engine"
	"sluice/internal/control/home"
	"sluice/internal/presentation/client"
	"sluice/internal/presentation/rpc"
)

// Restore does the API's call of that name in the place of an engine. It gives
// home.ErrBusy or home.ErrElsewhere if the state is another's.
func Restore(ctx context.Context, request *pb.RestoreRequest) (*pb.RestoreResponse, error) {
	h, err := home.Locate()
	if err != nil {
		return nil, err
	}
	lease, err := h.Acquire()
	if err != nil {
		return nil, err
	}
	defer lease.Release()
	host, _ := os.Hostname() // the lease has checked it
	done, err := engine.RestoreStopped(ctx, h, lease, request.Path, home.UserName()+"@"+host)
	return rpc.RestoreMessage(done), markUnusable(err)
}

// An unusableState keeps every engine from starting, and has the exit code that says so.
type unusableState struct{ error }

func (unusableState) Is(target error) bool { return target == client.ErrUnreachable }

func markUnusable(err error) error {
	if engine.IsRefusedFile(err) {
		return unusableState{err}
	}
	return err
}
