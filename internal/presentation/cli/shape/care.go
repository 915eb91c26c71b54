package shape

import (
	"time"

	pb "sluice/api/sluice/v1"
)

// Removal is the output of rm.
type Removal struct {
	Runs   []Run    `json:"runs"`
	DryRun bool     `json:"dry_run"`
	Notes  []string `json:"notes"`
}

// OfRemoval converts what rm did, or would do.
func OfRemoval(reply *pb.RemoveResponse, dryRun bool) Removal {
	return Removal{Runs: ofRuns(reply.Runs), DryRun: dryRun, Notes: list(reply.Notes)}
}

// Backup is the output of backup.
type Backup struct {
	File      string `json:"file"`
	Runs      int32  `json:"runs"`
	SizeBytes int64  `json:"size_bytes"`
}

// Restoration is the output of restore.
type Restoration struct {
	MadeAt   *time.Time `json:"made_at"`
	Restored []Run      `json:"restored"`
	Kept     []string   `json:"kept"`
	SetAside []string   `json:"set_aside"`
}

// OfRestoration converts what restore did.
func OfRestoration(reply *pb.RestoreResponse) Restoration {
	return Restoration{MadeAt: timeOf(reply.MadeAt), Restored: ofRuns(reply.Restored), Kept: list(reply.Kept), SetAside: list(reply.SetAside)}
}

func ofRuns(runs []*pb.Run) []Run {
	shapes := make([]Run, len(runs))
	for i, run := range runs {
		shapes[i] = OfRun(run)
	}
	return shapes
}
