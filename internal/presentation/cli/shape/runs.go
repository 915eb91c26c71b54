package shape

import (
	"fmt"
	"maps"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "sluice/api/sluice/v1"
)

// An Enum is one of the API's sets of names.
type Enum interface {
	pb.Verdict | pb.RunState | pb.JobState | pb.Cause | pb.EventKind | pb.Presence | pb.Truth
	fmt.Stringer
}

// Word is an enum's value as users write it: JOB_STATE_READY is "ready".
func Word[E Enum](value E) string {
	prefix := strings.TrimSuffix(E(0).String(), "UNSPECIFIED")
	return strings.ToLower(strings.TrimPrefix(value.String(), prefix))
}

// Run is the output of status, submit, run and wait.
type Run struct {
	ID              string     `json:"id"`
	Name            string     `json:"name"`
	State           string     `json:"state"`
	Site            string     `json:"site"`
	Directory       string     `json:"directory"`
	File            string     `json:"file"`
	Priority        int32      `json:"priority"`
	Jobs            int32      `json:"jobs"`
	Counts          Counts     `json:"counts"`
	SubmittedAt     *time.Time `json:"submitted_at"`
	EndedAt         *time.Time `json:"ended_at"`
	TimeLeftSeconds *float64   `json:"time_left_seconds"`
	Cancelling      bool       `json:"cancelling"`
	Trouble         string     `json:"trouble"`
	Notice          string     `json:"notice"`
	InDoubt         bool       `json:"in_doubt"`

	MaxJobs int32             `json:"max_jobs"`
	Params  map[string]string `json:"params"`
	ReadAt  *time.Time        `json:"read_at"`

	UsedCoreHours      float64 `json:"used_core_hours"`
	AllocatedCoreHours float64 `json:"allocated_core_hours"`
}

// Counts says how many jobs are in each state.
type Counts struct {
	Waiting   int32 `json:"waiting"`
	Ready     int32 `json:"ready"`
	Queued    int32 `json:"queued"`
	Running   int32 `json:"running"`
	Succeeded int32 `json:"succeeded"`
	Failed    int32 `json:"failed"`
	Cancelled int32 `json:"cancelled"`
	Skipped   int32 `json:"skipped"`
	Paused    int32 `json:"paused"`
}

// OfRun converts a run.
func OfRun(r *pb.Run) Run {
	c := r.GetCounts()
	run := Run{
		ID: r.Id, Name: r.Name, State: Word(r.State),
		Site: r.Site, Directory: r.Directory, File: r.File,
		Priority: r.Priority, Jobs: r.Jobs,
		Counts: Counts{
			Waiting: c.GetWaiting(), Ready: c.GetReady(), Queued: c.GetQueued(), Running: c.GetRunning(),
			Succeeded: c.GetSucceeded(), Failed: c.GetFailed(), Cancelled: c.GetCancelled(), Skipped: c.GetSkipped(),
			Paused: c.GetPaused(),
		},
		SubmittedAt: timeOf(r.SubmittedAt), EndedAt: timeOf(r.EndedAt),
		Cancelling: r.Cancelling, Trouble: r.Trouble, Notice: r.Notice, InDoubt: r.InDoubt,
		MaxJobs: r.MaxJobs, Params: map[string]string{}, ReadAt: timeOf(r.ReadAt),
		UsedCoreHours: r.UsedCoreSeconds / time.Hour.Seconds(), AllocatedCoreHours: r.AllocatedCoreSeconds / time.Hour.Seconds(),
	}
	maps.Copy(run.Params, r.Params)
	if r.TimeLeft != nil {
		run.TimeLeftSeconds = new(r.TimeLeft.AsDuration().Seconds())
	}
	return run
}

// Why is the output of why.
type Why struct {
	Run     Run        `json:"run"`
	Reasons []Reason   `json:"reasons"`
	Job     *JobDetail `json:"job,omitempty"`
	// At most one of these is there.
	Condition     []ConditionPart `json:"condition,omitempty"`
	HangCondition []ConditionPart `json:"hang_condition,omitempty"`
}

// A ConditionPart is one line of a condition's tree.
type ConditionPart struct {
	Depth  int32  `json:"depth"`
	Text   string `json:"text"`
	Detail string `json:"detail"`
	Holds  string `json:"holds"`
}

// A Reason is why some jobs wait or did not succeed.
type Reason struct {
	Job   string `json:"job"`
	State string `json:"state"`
	Count int32  `json:"count"`
	Text  string `json:"text"`
}

// OfWhy converts an explanation. The job is nil if it is about the whole run.
func OfWhy(reply *pb.WhyResponse, job *pb.JobDetail) Why {
	why := Why{Run: OfRun(reply.Run), Reasons: []Reason{}}
	for _, r := range reply.Reasons {
		why.Reasons = append(why.Reasons, Reason{Job: r.Job, State: Word(r.State), Count: r.Count, Text: r.Text})
	}
	tree := &why.Condition
	if reply.ForHang {
		tree = &why.HangCondition
	}
	for _, p := range reply.Condition {
		*tree = append(*tree, ConditionPart{p.Depth, p.Text, p.Detail, Word(p.Truth)})
	}
	if job != nil {
		why.Job = new(ofJobDetail(job))
	}
	return why
}

func timeOf(t *timestamppb.Timestamp) *time.Time {
	if t == nil {
		return nil
	}
	return new(t.AsTime())
}
