package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sluice/internal/interface/command"
	"sluice/internal/workflow"
)

const (
	defaultDoctorTimeout = 2 * time.Minute
	// answerPatience is how long a batch command may keep the doctor waiting.
	answerPatience = 20 * time.Second
	littleSpace    = 200 * workflow.MiB
)

// A Check is one thing that Doctor looks at.
type Check string

// The checks, in their order. Scripts rely on the names.
const (
	checkSettings   Check = "settings"
	checkState      Check = "state"
	checkListeners  Check = "listeners"
	checkCommands   Check = "commands"
	checkStatus     Check = "status"
	checkQueues     Check = "queues"
	checkAccounting Check = "accounting"
	checkDirectory  Check = "directory"
	checkSubmit     Check = "submit"
	checkJob        Check = "job"
	checkFolder     Check = "shared_folder"
	checkWorker     Check = "worker"
	checkPort       Check = "engine_port"
	checkCleanup    Check = "cleanup"
)

// A Verdict is how a check came out.
type Verdict uint8

// The verdicts. Their numbers are those of the API.
const (
	Sound Verdict = iota + 1
	// Warning means that runs will work, though less well.
	Warning
	Problem
	Skipped
)

// A Finding is one thing that Doctor has learnt.
type Finding struct {
	Check       Check
	Verdict     Verdict
	Detail, Fix string
}

// A DoctorRequest names a site, and the surroundings from which to try it.
type DoctorRequest struct {
	Site    string
	Dir     string
	Env     workflow.Environment
	Quick   bool          // no test job
	Timeout time.Duration // for the test job; 0: the default
	// Troubles are those of the process round the engine, with what it should listen for.
	Troubles []error
}

// An examination is one call of Doctor.
type examination struct {
	engine *Engine
	DoctorRequest
	send func(Finding)
	made map[Check]bool
}

// Doctor tries a site as a run would, and sends each finding as it is made.
func (e *Engine) Doctor(ctx context.Context, request DoctorRequest, send func(Finding)) error {
	if err := e.supply(ctx, &request.Env); err != nil {
		return err
	}
	request.Timeout = cmp.Or(request.Timeout, defaultDoctorTimeout)
	x := &examination{e, request, func(f Finding) {
		if ctx.Err() == nil { // or the finding is only of the interruption
			send(f)
		}
	}, map[Check]bool{}}
	return cmp.Or(x.run(ctx), context.Cause(ctx))
}

func (x *examination) run(ctx context.Context) error {
	config, err := x.engine.home.Config()
	if err != nil {
		x.problems(checkSettings, err, "")
		x.state()
		x.skip("the settings come first", checkJob)
		return nil
	}
	name, settings, err := x.engine.findSite(config, x.Site, x.Env)
	if err != nil {
		return err
	}
	x.sound(checkSettings, "site %s, of kind %s, from %s", name, settings.Kind, cmp.Or(strings.Join(x.engine.home.ConfigFiles(), " and "), "the built-in settings"))
	x.state()
	for _, trouble := range x.Troubles {
		x.problems(checkListeners, trouble, "once that is mended, `sluice reload` puts it in force")
	}
	var system batchSystem
	if settings.Kind != workflow.Local {
		if system = batchSystems[settings.Kind](x.Env.WithoutBatchVariables(settings.KeepEnv)); !x.commands(ctx, system) || !x.controller(ctx, system) {
			x.skip("the batch commands must work first", checkJob)
			return nil
		}
	}
	record, spec, err := x.engine.prepare(ctx, Request{Workflow: testWorkflow(), Dir: x.Dir, Site: name, Context: workflow.Context{Env: x.Env, Umask: 0o077}})
	switch {
	case err != nil:
		x.problems(checkSubmit, err, x.siteAdvice(name))
		x.skip("the site would refuse it", checkJob)
	case x.Quick:
		x.describe(&spec.Site)
		x.skip("no test job was asked for, so the account, the directory and the nodes are untried", checkJob)
	default:
		x.describe(&spec.Site)
		x.testJob(ctx, record, spec, system)
	}
	return nil
}

func (x *examination) find(check Check, verdict Verdict, detail, fix string) {
	x.made[check] = true
	x.send(Finding{check, verdict, detail, fix})
}

func (x *examination) sound(check Check, format string, args ...any) {
	x.find(check, Sound, fmt.Sprintf(format, args...), "")
}

// skip accounts for those of the checks that have no finding.
func (x *examination) skip(reason string, checks ...Check) {
	for _, check := range checks {
		if !x.made[check] {
			x.find(check, Skipped, reason, "")
		}
	}
}

// problems reports a refusal, with advice after each problem's own.
func (x *examination) problems(check Check, err error, advice string) {
	problems, ok := errors.AsType[workflow.Problems](err)
	if !ok {
		problems = workflow.Problems{{Cause: err.Error()}}
	}
	for _, p := range problems {
		x.find(check, Problem, workflow.Problem{At: p.At, Cause: p.Cause}.String(), strings.Trim(p.Fix+"; "+advice, "; "))
	}
}

func (x *examination) siteAdvice(site string) string {
	return fmt.Sprintf("check queue, account and options under [sites.%s] in %s", site, x.engine.home.UserConfig())
}

func (x *examination) state() {
	h := x.engine.home
	if err := cmp.Or(x.engine.store.Keep(), x.engine.store.Audit()); err != nil {
		detail, fix, _ := strings.Cut(err.Error(), "\n")
		x.find(checkState, Problem, detail, cmp.Or(fix, "run `sluice backup FILE` before the engine stops"))
		return
	}
	for _, dir := range slices.Compact([]string{h.State, h.Dir}) {
		x.space(checkState, dir, "free some space or quota there; state_dir and SLUICE_HOME choose the engine's folders")
	}
}

// space reports whether a folder can be written. It tries, as quotas do not show in the free space.
func (x *examination) space(check Check, dir, fix string) bool {
	var disk unix.Statfs_t
	if err := cmp.Or(tryWriting(dir), unix.Statfs(dir, &disk)); err != nil {
		x.find(check, Problem, "cannot write: "+err.Error(), fix)
		return false
	}
	free := workflow.Size(disk.Bavail) * workflow.Size(disk.Bsize)
	if disk.Blocks > 0 && free < littleSpace {
		x.find(check, Warning, fmt.Sprintf("%s has only %s free", dir, roughly(free)), fix)
	} else {
		x.sound(check, "%s can be written, and has %s free", dir, roughly(free))
	}
	return true
}

func tryWriting(dir string) error {
	file, err := os.CreateTemp(dir, ".sluice-doctor-")
	if err != nil {
		return err
	}
	_, err = file.Write(make([]byte, 64*workflow.KiB))
	return cmp.Or(err, file.Sync(), file.Close(), os.Remove(file.Name()))
}

func roughly(size workflow.Size) workflow.Size {
	if size > 10*workflow.GiB {
		return size - size%workflow.GiB
	}
	return size - size%workflow.MiB
}

// briefly bounds one batch command.
func (x *examination) briefly(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, min(answerPatience, x.Timeout))
}

func (x *examination) commands(ctx context.Context, system batchSystem) bool {
	const fix = "load the batch system's module or add its folder to PATH, and use a host from which jobs may be submitted"
	names := system.Commands()
	if missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return command.LookPath(x.Env, name) != "" }); len(missing) > 0 {
		x.find(checkCommands, Problem, "not on the PATH: "+strings.Join(missing, ", "), fix)
		return false
	}
	ctx, cancel := x.briefly(ctx)
	defer cancel()
	version, err := system.Version(ctx)
	if err != nil {
		x.find(checkCommands, Problem, "asking for the version failed: "+err.Error(), fix)
		return false
	}
	x.sound(checkCommands, "%s: %s in %s", version, strings.Join(names, ", "), filepath.Dir(command.LookPath(x.Env, names[0])))
	return true
}

// controller reports whether the batch system answers.
func (x *examination) controller(ctx context.Context, system batchSystem) bool {
	began := time.Now()
	if _, err := x.list(ctx, system, workflow.Handle{Token: "none"}); err != nil {
		x.find(checkStatus, Problem, "the status query failed: "+err.Error(),
			"if the command also fails by hand, ask the administrator whether the batch system is up; runs wait for it")
		return false
	}
	x.sound(checkStatus, "the status query answered in %s", time.Since(began).Round(time.Millisecond))
	ctx, cancel := x.briefly(ctx)
	defer cancel()
	offer, err := system.Offer(ctx)
	if err != nil || len(offer.Queues) == 0 {
		x.find(checkQueues, Warning, fmt.Sprint("the queues are unknown: ", cmp.Or(err, errors.New("none is listed"))),
			"ask the administrator to let users list them; until then requests go unchecked, and jobs run direct")
		return true
	}
	if !offer.Accounting {
		return true
	}
	if _, err := system.Account(ctx, []workflow.Handle{{BatchID: "1"}}, began); err != nil {
		x.find(checkAccounting, Warning, "the history of jobs does not answer: "+err.Error(),
			"tell the administrator; a job that leaves no record, as when its node dies, may be called lost")
	} else {
		x.sound(checkAccounting, "the history of jobs answers")
	}
	return true
}

// list returns the batch system's entries for one token.
func (x *examination) list(ctx context.Context, system batchSystem, job workflow.Handle) ([]workflow.Entry, error) {
	ctx, cancel := x.briefly(ctx)
	defer cancel()
	entries, err := system.List(ctx, []workflow.Handle{job})
	return slices.DeleteFunc(entries, func(e workflow.Entry) bool { return e.Handle.Token != job.Token }), err
}

func (x *examination) describe(site *workflow.Site) {
	queues := site.Offer.Queues
	for _, q := range queues {
		var most workflow.Amount
		nodes := 0
		for _, n := range q.Nodes {
			nodes, most = nodes+n.Count, most.Max(n.Amount())
		}
		parts := []string{fmt.Sprint("nodes ", nodes), fmt.Sprint("cores ", most.Cores)}
		add := func(known bool, part string) {
			if known {
				parts = append(parts, part)
			}
		}
		add(most.Memory > 0, "memory "+most.Memory.String())
		add(most.GPUs > 0, fmt.Sprint("GPUs ", most.GPUs))
		add(q.MaxWalltime > 0, "walltime "+workflow.FormatDuration(q.MaxWalltime))
		usual := q.Name == site.Queue || q.Default && site.Queue == ""
		add(usual, "used unless a job names another")
		add(q.Closed != "", "starts no job, as "+q.Closed)
		if detail := q.Name + ": " + strings.Join(parts, ", "); usual && q.Closed != "" {
			x.find(checkQueues, Problem, detail, "ask the administrator, or "+x.siteAdvice(site.Key.Name))
		} else {
			x.sound(checkQueues, "%s", detail)
		}
	}
	if len(queues) > 0 && site.Queue == "" && !slices.ContainsFunc(queues, func(q workflow.Queue) bool { return q.Default }) {
		x.find(checkQueues, Warning, "no queue is the default", x.siteAdvice(site.Key.Name))
	}
}
