package core_test

import (
	"fmt"
	"slices"
	"time"

	"sluice/internal/processing/core"
	"sluice/internal/processing/revise"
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
	workflow.Progress
	events []workflow.Event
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
	jobs := slices.Clone(saved.Jobs)
	for i := range jobs {
		jobs[i].Attempts = slices.Clone(jobs[i].Attempts)
	}
	run := core.NewRun(saved.record, saved.spec, workflow.Progress{Jobs: jobs, Marks: slices.Clone(saved.Marks)})
	if d.byID[saved.record.ID] = run; !saved.record.Settled {
		d.Add(run)
	}
}

func (d *driver) submit(id workflow.RunID, spec *workflow.Spec) {
	d.order = append(d.order, id)
	d.submitAs(workflow.Run{ID: id, Name: string(id), Folder: "FOLDER", SubmittedAt: d.now}, spec)
}

func (d *driver) submitAs(record workflow.Run, spec *workflow.Spec) {
	saved := &savedRun{record: record, spec: spec}
	d.disk = append(d.disk, saved)
	d.load(saved)
}

func (d *driver) save() {
	for _, changes := range d.Changes() {
		saved := d.disk[slices.IndexFunc(d.disk, func(s *savedRun) bool { return s.record.ID == changes.Run.ID })]
		saved.record, saved.spec, saved.events = changes.Run, d.byID[changes.Run.ID].Spec(), append(saved.events, changes.Events...)
		saved.Jobs = append(saved.Jobs, make([]workflow.JobStatus, len(saved.spec.Workflow.Jobs)-len(saved.Jobs))...)
		if changes.Marks != nil {
			saved.Marks = slices.Clone(changes.Marks)
		}
		for _, change := range changes.Jobs {
			change.Status.Attempts = slices.Clone(change.Status.Attempts)
			saved.Jobs[change.Job] = change.Status
		}
	}
	d.Saved()
}

func (d *driver) steer(id workflow.RunID, order core.Order, chosen core.Choice) core.Effect {
	if d.Run(id) == nil {
		d.Add(d.byID[id])
	}
	return d.byID[id].Steer(order, chosen, workflow.Event{Who: "user"})
}

func (d *driver) revision(id workflow.RunID, w *workflow.Workflow) core.Revision {
	run := d.byID[id]
	spec := *run.Spec()
	if spec.Workflow = w; w == run.Spec().Workflow {
		return core.Revision{}
	}
	return core.Revision{Spec: &spec, Number: run.Record().Revision + 1, Changed: revise.Changed(run.Spec().Workflow, w)}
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
