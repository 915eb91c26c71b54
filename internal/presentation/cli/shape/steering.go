package shape

import (
	"time"

	pb "sluice/api/sluice/v1"
)

// Change is the output of the commands that steer a run.
type Change struct {
	Run         Run      `json:"run"`
	Changed     bool     `json:"changed"`
	ChangedJobs int32    `json:"changed_jobs"`
	JobIDs      []string `json:"job_ids"` // the first hundred
	Notes       []string `json:"notes"`
}

// OfChange converts what an order did.
func OfChange(c *pb.Change) Change {
	return Change{Run: OfRun(c.Run), Changed: c.Changed, ChangedJobs: c.Jobs, JobIDs: list(c.JobIds), Notes: list(c.Notes)}
}

// Event is an item of the output of events.
type Event struct {
	Number   uint64     `json:"number"`
	At       *time.Time `json:"at"`
	Run      string     `json:"run"`
	Kind     string     `json:"kind"`
	Who      string     `json:"who"`
	Patterns []string   `json:"patterns"`
	Detail   string     `json:"detail"`
	Jobs     int32      `json:"jobs"`
}

// OfEvent converts an event.
func OfEvent(e *pb.Event) Event {
	return Event{
		Number: e.Number, At: timeOf(e.At), Run: e.Run, Kind: Word(e.Kind), Who: e.Who,
		Patterns: list(e.Patterns), Detail: e.Detail, Jobs: e.Jobs,
	}
}

// list is never null.
func list(items []string) []string { return append([]string{}, items...) }
