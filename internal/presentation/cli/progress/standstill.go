package progress

import (
	"context"

	pb "sluice/api/sluice/v1"
	"sluice/internal/presentation/cli/report"
	"sluice/internal/presentation/client"
)

// Await waits until a run has ended, and returns its last state. It shows nothing,
// but has the client's Notify tell of each pause or stall.
func Await(ctx context.Context, engine *client.Client, run *pb.Run) (*pb.Run, error) {
	notify := engine.Notify
	for e := range watch(ctx, engine, run.Id, false) {
		switch {
		case e.err != nil:
			return nil, e.err
		case e.update != nil:
			run = e.update.Run
		default:
			notify(e.notice)
		}
	}
	return run, nil
}

// standstill says why the wait for a run may be long, or is empty.
func standstill(run *pb.Run) string {
	switch run.State {
	case pb.RunState_RUN_STATE_PAUSED:
		return report.Title(run).String() + " is paused; waiting until it goes on (`" + report.Invocation + " resume " + run.Id + "`)"
	case pb.RunState_RUN_STATE_STALLED:
		return report.Title(run).String() + " is stalled: " + run.Trouble + "; waiting until it goes on (`" + report.Invocation + " why " + run.Id + "`)"
	default:
		return ""
	}
}
