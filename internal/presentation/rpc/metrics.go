package rpc

import (
	"context"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "sluice/api/sluice/v1"
	"sluice/internal/control/engine"
	"sluice/internal/processing/core"
	"sluice/internal/workflow"
)

func (s *service) GetMetrics(ctx context.Context, _ *pb.GetMetricsRequest) (*pb.Metrics, error) {
	m, err := s.engine.Metrics(ctx)
	return metricsMessage(m), err
}

// Metrics is the GetMetrics call, for those in the engine's own process.
func (s *Server) Metrics(ctx context.Context) (*pb.Metrics, error) {
	return s.service.GetMetrics(ctx, nil)
}

func metricsMessage(m engine.Metrics) *pb.Metrics {
	runs, jobs, waits := floats(m.Runs[:]), floats(m.Jobs[:]), floats(m.Waits[:])
	ends, attempts := floats(m.RunsEnded[:]), floats(m.Attempts[:])
	return &pb.Metrics{
		Since: timestamppb.New(m.Since),
		Runs:  &pb.Metrics_Runs{Running: runs[workflow.RunRunning], Paused: runs[workflow.RunPaused], Stalled: runs[workflow.RunStalled]},
		Jobs: &pb.Metrics_Jobs{
			Waiting: jobs[workflow.Waiting], Ready: jobs[workflow.Ready], Queued: jobs[workflow.Queued], Running: jobs[workflow.Running],
			Succeeded: jobs[workflow.Succeeded], Failed: jobs[workflow.Failed], Cancelled: jobs[workflow.Cancelled], Skipped: jobs[workflow.Skipped],
			Paused: jobs[workflow.Paused],
		},
		WaitingJobs: &pb.Metrics_Waits{
			Dependencies: waits[core.ForDependencies], Limit: waits[core.ForLimit], Resources: waits[core.ForResources], Pilot: waits[core.ForPilot],
			Submission: waits[core.ForSubmission], Queue: waits[core.ForQueue], Pause: waits[core.ForResumption], Outage: waits[core.ForRepair],
		},
		RunsEnded: &pb.Metrics_RunEnds{Succeeded: ends[workflow.RunSucceeded], Failed: ends[workflow.RunFailed], Cancelled: ends[workflow.RunCancelled]},
		Attempts: &pb.Metrics_Outcomes{
			Success: attempts[workflow.Success], ExitCode: attempts[workflow.ExitCode], Signal: attempts[workflow.Signal],
			OutOfMemory: attempts[workflow.OutOfMemory], Timeout: attempts[workflow.Timeout], NodeFailure: attempts[workflow.NodeFailure],
			Lost: attempts[workflow.Lost], Cancelled: attempts[workflow.Cancellation], Rejected: attempts[workflow.Rejection],
			CannotStart: attempts[workflow.CannotStart], Hung: attempts[workflow.Hung], Overdue: attempts[workflow.Overdue],
		},
		ReadyWait: routesMessage(m.ReadyWait), DispatchLatency: routesMessage(m.Dispatch),
		QueueWait: &pb.Metrics_BatchJobs{Direct: histogramMessage(m.DirectQueued), Pilot: histogramMessage(m.PilotsQueued)},
		BatchCommands: &pb.Metrics_CommandTimes{
			Submit: histogramMessage(m.Submit.Took), List: histogramMessage(m.List.Took), Account: histogramMessage(m.Account.Took),
			Cancel: histogramMessage(m.Stop.Took), Adjust: histogramMessage(m.Adjust.Took),
		},
		BatchCommandErrors: &pb.Metrics_CommandErrors{
			Submit: float64(m.Submit.Errors), List: float64(m.List.Errors), Account: float64(m.Account.Errors),
			Cancel: float64(m.Stop.Errors), Adjust: float64(m.Adjust.Errors),
		},
		Commits: histogramMessage(m.Commit.Took), CommitErrors: float64(m.Commit.Errors), CannotSave: m.CannotSave,
		Pilots:                    &pb.Metrics_Pilots{Queued: float64(m.QueuedPilots), Running: float64(m.RunningPilots)},
		PilotCores:                &pb.Metrics_Cores{Busy: float64(m.BusyCores), Idle: float64(m.IdleCores)},
		PilotAllocatedCoreSeconds: m.PilotsAllocated, PilotUsedCoreSeconds: m.PilotsUsed,
	}
}

func routesMessage(r core.Routes) *pb.Metrics_Routes {
	return &pb.Metrics_Routes{Local: histogramMessage(r.Local), Direct: histogramMessage(r.Direct), Packed: histogramMessage(r.Packed)}
}

func histogramMessage(h workflow.Histogram) *pb.Histogram {
	return &pb.Histogram{Counts: floats(h.Counts[:]), SumSeconds: h.Seconds}
}

func floats[N int | uint64](counts []N) []float64 {
	converted := make([]float64, len(counts))
	for i, count := range counts {
		converted[i] = float64(count)
	}
	return converted
}
