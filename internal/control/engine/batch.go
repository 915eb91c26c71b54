package engine

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"sluice/internal/interface/pbs"
	"sluice/internal/interface/slurm"
	"sluice/internal/interface/wrapper"
	"sluice/internal/processing/core"
	"sluice/internal/workflow"
)

// A batchSystem wraps one cluster's commands. It remembers nothing of jobs, and
// each method takes a few commands however many jobs it is for.
type batchSystem interface {
	// Present reports whether its commands are installed.
	Present() bool
	// Commands names those that it needs, and Version tries them without the controller.
	Commands() []string
	Version(context.Context) (string, error)
	// Identity is equal for environments that lead to one cluster.
	Identity() string
	// Reserved names the option of Sluice's own that a raw one would override, or "".
	Reserved(option string) string
	Offer(context.Context) (workflow.Offer, error)
	Script(*workflow.Submission) string
	// OnEachNode is a command that runs a bash script once on each node of its job,
	// with the node's number and then a shell word as arguments.
	OnEachNode(shape workflow.Resources, script, word string) string
	// Shims are the scripts that keep the system's launchers to a packed job's share.
	Shims() map[string]string
	Submit(context.Context, *workflow.Submission) workflow.Receipt
	// List gives at least the jobs of the followed submissions, of which some have only
	// a token. It fails rather than leave out one that the system has.
	List(ctx context.Context, followed []workflow.Handle) ([]workflow.Entry, error)
	// Account tells what can be learnt of jobs that have left the listing.
	Account(ctx context.Context, jobs []workflow.Handle, since time.Time) ([]workflow.Entry, error)
	Stop(context.Context, []workflow.Handle) error
	// Adjust makes one change to many jobs. Those that have started, ended or vanished do
	// not make it fail. Where the change MayDelete a job that it is sure has not started,
	// it returns those that it has deleted.
	Adjust(context.Context, workflow.Adjustment) (recalled []workflow.Handle, err error)
}

var batchSystems = map[workflow.SiteKind]func(workflow.Environment) batchSystem{
	workflow.Slurm: func(env workflow.Environment) batchSystem { return slurm.Cluster{Env: env} },
	workflow.PBS:   func(env workflow.Environment) batchSystem { return pbs.Cluster{Env: env} },
}

// batchSystem reaches a site with the environment of its newest run.
func (e *Engine) batchSystem(site workflow.SiteKey) batchSystem {
	kind, env := e.core.Site(site)
	return timedSystem{batchSystems[kind](env), &e.clock}
}

func (e *Engine) submit(submission workflow.Submission) {
	system := e.batchSystem(submission.Site)
	e.submitCalls.Go(func() {
		e.spools.AwaitClean(submission.Folder)
		receipt := system.Submit(e.ctx, &submission)
		if receipt.Answer != workflow.Accepted {
			slog.Warn("submitting failed", "site", submission.Site.Name, "token", submission.Token, "error", receipt.Message)
		}
		e.post(func() { e.core.Submitted(submission.Site, receipt) })
	})
}

func (e *Engine) poll(poll core.Poll) {
	system := e.batchSystem(poll.Site)
	go func() {
		listing := core.Listing{Poll: poll}
		if poll.Departed != nil {
			listing.Entries, listing.Err = system.Account(e.ctx, poll.Departed, poll.Since.Time())
		} else {
			listing.Entries, listing.Err = system.List(e.ctx, poll.Followed)
		}
		if len(poll.Missing) > 0 && listing.Err == nil {
			more, err := system.Account(e.ctx, poll.Missing, poll.Since.Time())
			listing.Entries, listing.Err = append(listing.Entries, more...), err
		}
		if slices.ContainsFunc(listing.Entries, func(entry workflow.Entry) bool { return entry.LacksNodes && entry.Handle.Token != "" }) {
			const polls = 4 // a busy cluster gives that reason for hours
			listing.Queues = e.offers.get(e.ctx, poll.Site, system, polls*poll.Interval).Queues
		}
		if listing.Err != nil {
			slog.Warn("the status query failed", "site", poll.Site.Name, "error", listing.Err)
		}
		listing.Blind = e.spools.Blind()
		e.post(func() { e.core.Listed(listing) })
	}()
}

func (e *Engine) stopBatchJobs(stop core.Stop) {
	system := e.batchSystem(stop.Site)
	go func() {
		err := system.Stop(e.ctx, stop.Jobs)
		if err != nil {
			slog.Warn("cancelling failed, and will be tried again", "site", stop.Site.Name, "error", err)
		}
		e.post(func() { e.core.Stopped(stop, err) })
	}()
}

func (e *Engine) adjust(order core.Adjust) {
	system := e.batchSystem(order.Site)
	go func() {
		recalled, err := system.Adjust(e.ctx, order.Adjustment)
		if err != nil {
			slog.Warn("a change to batch jobs failed, and will be tried again", "site", order.Site.Name, "change", order.Change, "error", err)
		}
		e.post(func() { e.core.Adjusted(order.Site, recalled, err) })
	}()
}

func (e *Engine) probe(probes []core.Probe) {
	for _, probe := range probes {
		switch {
		case probe.ForEnd && wrapper.Unrecorded(probe.Folder, probe.Key):
			e.post(func() { e.core.Unrecorded(probe) })
		case !probe.ForEnd && wrapper.Unclaimed(probe.Folder, probe.Key):
			e.post(func() { e.core.Unclaimed(probe) })
		}
	}
}

// deliverRecords returns true once wrappers' reports are saved.
func (e *Engine) deliverRecords(reports []workflow.Report) bool {
	saved := make(chan reply[bool], 1)
	e.post(func() {
		for _, report := range reports {
			e.core.Observe(report)
		}
		e.afterSave(func() { saved <- reply[bool]{value: true} })
	})
	ok, _ := receive(e.ctx, e, saved)
	return ok
}
