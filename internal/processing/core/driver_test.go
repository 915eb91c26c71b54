package core_test

import (
	"fmt"
	"slices"
	"time"

	"sluice/internal/processing/core"
	"sluice/internal/workflow"
)

const (
	epoch        = workflow.Instant(1000 * time.Hour)
	pollInterval = 30 * time.Second
)

var (
	slurmSite = workflow.SiteKey{Name: "slurm"}
	local     workflow.WorkerID
)

// A driver stands in for the engine, with a disk that survives a crash.
type driver struct {
	*core.Core
	lives int
	now   workflow.Instant
	disk  []*savedRun
	byID  map[workflow.RunID]*core.Run // settled ones too
	order []workflow.RunID             // the users' runs
}

type savedRun struct {
	record workflow.Run
	spec   *workflow.Spec
	jobs   []workflow.JobStatus
}

func newDriver() *driver {
	d := &driver{now: epoch}
	d.crash()
	return d
}

func (d *driver) crash() {
	d.lives++
	d.Core, d.byID = core.New(core.Options{AgeingPeriod: time.Minute, Life: fmt.Sprint(d.lives)}), map[workflow.RunID]*core.Run{}
	d.Tick(d.now)
	for _, saved := range d.disk {
		d.load(saved)
	}
}

func (d *driver) load(saved *savedRun) {
	jobs := slices.Clone(saved.jobs)
	for i := range jobs {
		jobs[i].Attempts = slices.Clone(jobs[i].Attempts)
	}
	run := core.NewRun(saved.record, saved.spec, jobs)
	if d.byID[saved.record.ID] = run; !saved.record.Settled {
		d.Add(run)
	}
}

func (d *driver) submit(id workflow.RunID, spec *workflow.Spec) {
	d.order = append(d.order, id)
	d.submitAs(workflow.Run{ID: id, Name: string(id), Folder: "FOLDER"}, spec)
}

func (d *driver) submitAs(record workflow.Run, spec *workflow.Spec) {
	saved := &savedRun{record, spec, make([]workflow.JobStatus, len(spec.Workflow.Jobs))}
	d.disk = append(d.disk, saved)
	d.load(saved)
}

func (d *driver) save() {
	for _, changes := range d.Changes() {
		saved := d.disk[slices.IndexFunc(d.disk, func(s *savedRun) bool { return s.record.ID == changes.Run.ID })]
		saved.record = changes.Run
		for _, change := range changes.Jobs {
			change.Status.Attempts = slices.Clone(change.Status.Attempts)
			saved.jobs[change.Job] = change.Status
		}
	}
	d.Saved()
}

func (d *driver) pass(time time.Duration) {
	d.now = d.now.Add(time)
	d.Tick(d.now)
}

func newWorkflow() *workflow.Workflow {
	return &workflow.Workflow{Commands: []string{"true"}, Scopes: []workflow.Scope{{}}, Groups: []workflow.Group{{}}}
}

func newSpec(w *workflow.Workflow, kind workflow.SiteKind, cores int) *workflow.Spec {
	nodes := []workflow.NodeKind{{Count: 4, Cores: cores, Memory: 16 * workflow.GiB}}
	return &workflow.Spec{Workflow: w, Site: workflow.Site{
		Key: workflow.SiteKey{Name: string(kind)}, Kind: kind, PollInterval: pollInterval,
		Pilots: workflow.PilotSettings{Short: 10 * time.Minute, MaxNodes: 4, Nodes: 1},
		Offer:  workflow.Offer{Queues: []workflow.Queue{{Name: "only", Default: true, MaxWalltime: 24 * time.Hour, Nodes: nodes}}},
	}}
}
