package shape

import (
	"time"

	pb "sluice/api/sluice/v1"
)

// Job is an item of the output of jobs.
type Job struct {
	ID          string   `json:"id"`
	State       string   `json:"state"`
	Attempts    int32    `json:"attempts"`
	Reason      string   `json:"reason"`
	LastAttempt *Attempt `json:"last_attempt"`
}

// JobDetail is what why adds about one job.
type JobDetail struct {
	Job
	Command          string    `json:"command"`
	DirectPriority   int32     `json:"direct_priority"`
	IndirectPriority int32     `json:"indirect_priority"`
	PathToEndSeconds float64   `json:"path_to_end_seconds"`
	History          []Attempt `json:"history"`
}

// An Attempt is one try at a job.
type Attempt struct {
	Number int32 `json:"number"`
	Resources
	Queue     string     `json:"queue"`
	BatchID   string     `json:"batch_id"`
	Host      string     `json:"host"`
	QueuedAt  *time.Time `json:"queued_at"`
	StartedAt *time.Time `json:"started_at"`
	EndedAt   *time.Time `json:"ended_at"`
	Cause     *string    `json:"cause"`
	ExitCode  *int32     `json:"exit_code"`
	Outcome   string     `json:"outcome"`
	LogPath   string     `json:"log_path"`

	Packed bool `json:"packed"`
	// These are null unless a worker measured them.
	PeakMemoryBytes *int64   `json:"peak_memory_bytes"`
	CPUSeconds      *float64 `json:"cpu_seconds"`
}

// Resources is what a job asks for over all its nodes. Zero means not stated.
type Resources struct {
	Nodes           int64   `json:"nodes"`
	Cores           int64   `json:"cores"`
	GPUs            int64   `json:"gpus"`
	MemoryBytes     int64   `json:"memory_bytes"`
	WalltimeSeconds float64 `json:"walltime_seconds"`
}

func overNodes(nodes, cores, gpus, memory int64, walltime time.Duration) Resources {
	return Resources{Nodes: nodes, Cores: nodes * cores, GPUs: nodes * gpus, MemoryBytes: nodes * memory, WalltimeSeconds: walltime.Seconds()}
}

// OfJob converts a job.
func OfJob(j *pb.Job) Job {
	job := Job{ID: j.Id, State: Word(j.State), Attempts: j.Attempts, Reason: j.Reason}
	if j.LastAttempt != nil {
		job.LastAttempt = new(ofAttempt(j.LastAttempt))
	}
	return job
}

func ofJobDetail(d *pb.JobDetail) JobDetail {
	detail := JobDetail{
		Job: OfJob(d.Job), Command: d.Command,
		DirectPriority: d.DirectPriority, IndirectPriority: d.IndirectPriority,
		PathToEndSeconds: d.PathToEnd.AsDuration().Seconds(),
		History:          []Attempt{},
	}
	for _, a := range d.History {
		detail.History = append(detail.History, ofAttempt(a))
	}
	return detail
}

func ofAttempt(a *pb.Attempt) Attempt {
	r := a.GetResources()
	attempt := Attempt{
		Number:    a.Number,
		Resources: overNodes(int64(r.GetNodes()), int64(r.GetCores()), int64(r.GetGpus()), r.GetMemoryBytes(), r.GetWalltime().AsDuration()),
		Queue:     a.Queue, BatchID: a.BatchId, Host: a.Host,
		QueuedAt: timeOf(a.QueuedAt), StartedAt: timeOf(a.StartedAt), EndedAt: timeOf(a.EndedAt),
		ExitCode: a.ExitCode, Outcome: a.Outcome, LogPath: a.LogPath, Packed: a.Packed,
	}
	if a.PeakMemoryBytes > 0 {
		attempt.PeakMemoryBytes = &a.PeakMemoryBytes
	}
	if a.CpuTime != nil {
		attempt.CPUSeconds = new(a.CpuTime.AsDuration().Seconds())
	}
	if a.Cause != pb.Cause_CAUSE_UNSPECIFIED {
		attempt.Cause = new(Word(a.Cause))
	}
	return attempt
}
