package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sluice/internal/interface/command"
	"sluice/internal/interface/wrapper"
	"sluice/internal/processing/core"
	"sluice/internal/workflow"
)

const (
	sharingAdvice = "submit from a directory that the compute nodes mount at the same path, and where they may write"
	// firstLook is the wait before the first status query. It doubles up to the site's interval.
	firstLook = 2 * time.Second
)

func testWorkflow() *workflow.Workflow {
	return &workflow.Workflow{
		Name: "doctor", Jobs: []workflow.Job{{ID: "doctor", Estimated: true}}, Commands: []string{"true"},
		Templates: []workflow.Template{{Resources: workflow.Resources{Nodes: 1, Cores: 1, Walltime: time.Minute}}},
		Scopes:    make([]workflow.Scope, 1), Groups: make([]workflow.Group, 1),
	}
}

// A trial is the doctor's test job. It has a run's folder, script and records, but
// the core never hears of it: the core would outwait the faults that it is to show.
type trial struct {
	*examination
	record workflow.Run
	spec   *workflow.Spec
	system batchSystem // nil on the local site

	handle workflow.Handle
	report workflow.Report // the latest record
	entry  workflow.Entry  // the batch system's latest word
}

func (x *examination) testJob(ctx context.Context, record workflow.Run, spec *workflow.Spec, system batchSystem) {
	if !x.space(checkDirectory, x.Dir, "submit from a directory that you can write to, with room for the logs") {
		x.skip("it needs the directory", checkJob)
		return
	}
	// The name says which engine made it, and in which of its lives.
	ours := fmt.Sprintf("doctor-%.4x-", sha256.Sum256([]byte(x.engine.home.Dir)))
	record.ID = workflow.RunID(ours + x.engine.life + "-" + string(record.ID))
	t := &trial{examination: x, record: record, spec: spec, system: system}
	var err error
	if t.record.Folder, err = makeFolder(record, spec.Site.Kind); err != nil {
		x.problems(checkDirectory, err, "")
		x.skip("it needs the directory", checkJob)
		return
	}
	defer func() {
		parent := filepath.Dir(t.record.Folder)
		folders, _ := os.ReadDir(parent)
		for _, folder := range folders {
			if life, ok := strings.CutPrefix(folder.Name(), ours); ok && !strings.HasPrefix(life, x.engine.life) {
				t.discard(ctx, workflow.Handle{Token: workflow.Token(folder.Name())}, system != nil) // its engine was killed
			}
		}
		_ = os.Remove(parent) // only if empty
	}()
	if system == nil {
		t.runLocally(ctx)
	} else {
		t.runInBatch(ctx)
	}
}

func (t *trial) submission() (first workflow.Submission) {
	for first = range core.Preview(t.record, t.spec) {
		break
	}
	t.handle.Token = first.Token
	return first
}

// runInBatch submits a pilot. The core does not know it, and so dismisses its worker at once.
func (t *trial) runInBatch(ctx context.Context) {
	_, reach, err := t.engine.openGate()
	if err != nil {
		t.find(checkPort, Warning, "the engine cannot listen for pilots, so jobs will run direct: "+err.Error(),
			"set listen in config.toml to an address of this host and free ports, unset SLUICE_LISTEN, then run `sluice stop`")
	} else if err = t.engine.stage(core.Recruit{Run: t.record, Spec: t.spec}); err != nil {
		t.find(checkWorker, Warning, "pilots cannot be set up, so jobs will run direct: "+err.Error(), "make room in the directory for a copy of sluice")
		t.spec.Workflow.Commands = testWorkflow().Commands
	}
	t.spec.Workflow.Jobs[0].ID = "0" // a pilot's id is its number
	submission := t.submission()
	submission.Label = t.record.Name

	// An interrupted command might still submit, and leave no id to cancel.
	patient, cancel := context.WithTimeout(context.WithoutCancel(ctx), t.Timeout)
	defer cancel()
	receipt := t.system.Submit(patient, &submission)
	t.handle.BatchID, t.handle.Cluster = receipt.BatchID, receipt.Cluster
	switch receipt.Answer {
	case workflow.Accepted:
		t.sound(checkSubmit, "the test job is %s; waiting for it for up to %s", t.handle, workflow.FormatDuration(t.Timeout))
		t.follow(ctx)
		t.judge(submission.Tasks[0].LogPath, reach, err == nil)
	case workflow.Full:
		t.find(checkSubmit, Warning, "the site takes no more of your jobs for now: "+receipt.Message, "try again when you have fewer queued; runs wait by themselves")
	case workflow.Rejected:
		t.find(checkSubmit, Problem, "the test job was rejected: "+receipt.Message, t.siteAdvice(t.record.Site))
	default:
		t.find(checkSubmit, Problem, "submitting the test job failed: "+receipt.Message, "show this to the administrator, and "+t.siteAdvice(t.record.Site))
	}
	t.skip("the test job did not get that far", checkFolder, checkWorker, checkPort)
	t.discard(ctx, t.handle, !t.ended() && (receipt.Answer == workflow.Accepted || receipt.Answer == workflow.Unknown))
}

func (t *trial) ended() bool { return t.report.Outcome.Cause != workflow.NotEnded }

// follow returns when there is no more to learn, or no more time.
func (t *trial) follow(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	records := make(chan workflow.Report)
	spools := wrapper.NewSpools(func(reports []workflow.Report) bool {
		for _, report := range reports {
			select {
			case records <- report:
			case <-ctx.Done():
			}
		}
		return true
	})
	defer spools.Close()
	defer cancel()
	busy := t.record
	busy.Counts[workflow.Queued] = 1
	spools.Watch(ctx, busy, nil)

	timeUp, pause := time.After(t.Timeout), min(firstLook, t.spec.Site.PollInterval)
	for look := time.After(pause); !t.ended() && !t.doomed(); {
		select {
		case report := <-records:
			if t.report = report; !t.made[checkJob] {
				t.sound(checkJob, "it started on %s", report.Host)
			}
		case <-look:
			t.look(ctx)
			pause = min(2*pause, t.spec.Site.PollInterval)
			look = time.After(pause)
		case <-timeUp:
			t.look(ctx)
			return
		case <-ctx.Done():
			return
		}
	}
}

func (t *trial) look(ctx context.Context) {
	if entries, err := t.list(ctx, t.system, t.handle); len(entries) > 0 {
		t.entry = entries[0]
	} else if err != nil {
		t.entry.Reason = err.Error()
	} else {
		t.entry.Reason = "it has left the batch system's listing"
	}
}

// doomed reports whether the batch system's word rules out a record. After a mere
// exit, one may still be on its way through a network file system.
func (t *trial) doomed() bool {
	return t.entry.Stuck || t.entry.Hopeless || !slices.Contains([]workflow.Cause{workflow.NotEnded, workflow.Success, workflow.ExitCode}, t.entry.Verdict.Cause)
}

// judge says what the records and the batch system's word have shown.
func (t *trial) judge(log string, reach []string, asPilot bool) {
	verdict, waited := t.entry.Verdict, workflow.FormatDuration(t.Timeout)
	switch {
	case t.report.Outcome.Cause == workflow.CannotStart:
		t.find(checkFolder, Problem, t.report.Outcome.Detail, sharingAdvice)
	case t.ended():
		t.sound(checkFolder, "%s wrote to %s, and its records came back", t.report.Host, filepath.Dir(t.record.Folder))
		if asPilot {
			t.judgeWorker(lastOutput(log), reach)
		}
	case t.entry.Stuck || t.entry.Hopeless:
		t.find(checkJob, Problem, "the test job will not start: "+t.entry.Reason, "ask the administrator, or "+t.siteAdvice(t.record.Site))
	case verdict.Cause == workflow.CannotStart:
		t.find(checkFolder, Problem, fmt.Sprint("the test job ", verdict), sharingAdvice)
	case t.doomed() && (verdict.Cause != workflow.Timeout || t.made[checkJob]):
		t.find(checkJob, Problem, fmt.Sprint("the test job was cut short: ", verdict), "try again, and if it recurs show this to the administrator")
	case !t.made[checkJob] && t.entry.Started, verdict.Cause != workflow.NotEnded:
		t.find(checkFolder, Problem, "the test job ran, but its records did not come back: the directory is read-only or full on the node, or slow to show new files",
			sharingAdvice+"; on a slow file system, try a longer timeout")
	case t.made[checkJob]:
		t.find(checkJob, Warning, "the test job did not end within "+waited, "try a longer timeout")
	default:
		t.find(checkJob, Warning, strings.TrimSuffix(fmt.Sprintf("the test job did not start within %s, so the nodes are untried: %s", waited, t.entry.Reason), ": "),
			"try a longer timeout, or a site with a quicker queue")
	}
}

func (t *trial) judgeWorker(output string, reach []string) {
	outcome, host, addresses := t.report.Outcome, t.report.Host, strings.Join(reach, " or ")
	unreachable := outcome == workflow.Exited(workflow.PilotUnreachable)
	if outcome.Cause != workflow.Success && !unreachable {
		t.find(checkWorker, Warning, fmt.Sprintf("%s cannot run Sluice's worker, so jobs will run direct: %s%s", host, outcome, output),
			"use a sluice built for the nodes' processor, and a directory that they do not mount noexec")
		return
	}
	t.sound(checkWorker, "%s runs Sluice's worker", host)
	if unreachable {
		t.find(checkPort, Warning, fmt.Sprintf("%s cannot reach the engine at %s, so jobs will run direct%s", host, addresses, output),
			"ask the administrator for TCP ports of this host that compute nodes may reach, set listen in config.toml to :FIRST-LAST or HOST:FIRST-LAST, then run `sluice stop`")
	} else {
		t.sound(checkPort, "%s reached the engine at %s", host, addresses)
	}
}

// lastOutput is the end of a log in brackets, or "".
func lastOutput(log string) string {
	content, _ := os.ReadFile(log)
	if lines := slices.Compact(strings.Split(strings.TrimSpace(string(content)), "\n")); lines[0] != "" {
		return " (" + command.LastLines(strings.Join(lines, "\n")) + ")"
	}
	return ""
}

// discard removes a trial's folder and any job of it, even after an interruption.
func (t *trial) discard(ctx context.Context, job workflow.Handle, mayLive bool) {
	if mayLive {
		if err := t.cancel(context.WithoutCancel(ctx), job); err != nil {
			slog.Warn("cancelling the doctor's test job failed", "token", job.Token, "error", err)
			t.find(checkCleanup, Warning, "the test job may still be there: "+err.Error(), "cancel the job named doctor; should it start, it ends at once")
		}
	}
	if err := os.RemoveAll(filepath.Join(filepath.Dir(t.record.Folder), string(job.Token))); err != nil {
		t.find(checkCleanup, Warning, err.Error(), "delete the folder")
	}
}

// cancel waits for the job to go, as its script would write its end into a deleted folder.
func (t *trial) cancel(ctx context.Context, job workflow.Handle) error {
	ctx, stop := context.WithTimeout(ctx, 2*answerPatience)
	defer stop()
	if job.BatchID != "" {
		_ = t.system.Stop(ctx, []workflow.Handle{job}) // the listing shows whether it worked
	}
	for pause := time.Second; ; pause *= 2 {
		entries, err := t.system.List(ctx, []workflow.Handle{job})
		var live []workflow.Handle
		for _, entry := range entries {
			if entry.Handle.Token == job.Token && entry.Verdict.Cause == workflow.NotEnded {
				live = append(live, entry.Handle)
			}
		}
		if err == nil && live == nil {
			return nil
		} else if err == nil {
			err = t.system.Stop(ctx, live)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return cmp.Or(err, errors.New("it has not ended since it was cancelled"))
		}
	}
}
