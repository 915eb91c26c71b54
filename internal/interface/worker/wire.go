package worker

import (
	"time"

	pb "sluice/api/sluice/v1"
	"sluice/internal/workflow"
)

// version is that of the protocol and of the journal.
const version = 1

func keyToWire(k workflow.AttemptKey) *pb.AttemptKey {
	return &pb.AttemptKey{Run: string(k.Run), Cycle: int32(k.Cycle), Job: int32(k.Job), Number: k.Number}
}

func keyFromWire(k *pb.AttemptKey) workflow.AttemptKey {
	return workflow.AttemptKey{Run: workflow.RunID(k.GetRun()), Cycle: workflow.Cycle(k.GetCycle()), Job: workflow.JobIndex(k.GetJob()), Number: k.GetNumber()}
}

func reportFromWire(r *pb.Report) workflow.Report {
	return workflow.Report{
		Key:       keyFromWire(r.GetKey()),
		Host:      r.GetHost(),
		StartedAt: workflow.Instant(r.GetStartedUnixNanos()),
		EndedAt:   workflow.Instant(r.GetEndedUnixNanos()),
		Outcome:   workflow.Outcome{Cause: workflow.Cause(r.GetCause()), Code: r.GetCode(), Detail: r.GetDetail()},
		Usage:     workflow.Usage{PeakMemory: workflow.Size(r.GetPeakMemoryBytes()), CPU: time.Duration(r.GetCpuNanos())},
	}
}

func taskToWire(t workflow.Task, capacity workflow.Amount) *pb.Task {
	return &pb.Task{
		Key:           keyToWire(t.Key),
		Argv:          each(t.Argv, toBytes),
		Variables:     each(t.Vars, func(v workflow.Var) []byte { return []byte(v.Name + "=" + v.Value) }),
		Directory:     []byte(t.Dir),
		LogPath:       []byte(t.LogPath),
		WalltimeNanos: int64(t.Resources.Walltime),
		Needs:         amountToWire(t.Resources.Amount()),
		Capacity:      amountToWire(capacity),
	}
}

func amountToWire(a workflow.Amount) *pb.Share {
	return &pb.Share{Cores: int32(a.Cores), Gpus: int32(a.GPUs), MemoryBytes: int64(a.Memory)}
}

func toBytes(s string) []byte { return []byte(s) }

func toString(b []byte) string { return string(b) }

func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
