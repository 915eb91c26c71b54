package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"sluice/internal/control/home"
	"sluice/internal/interface/wrapper"
	"sluice/internal/processing/core"
	"sluice/internal/workflow"
)

// A Request asks for a workflow to be run.
type Request struct {
	ID        string // makes repeating it safe; may be empty
	Workflow  *workflow.Workflow
	File      string
	Params    map[string]string
	Who       string
	Overrides workflow.Overrides
	Dir       string
	Context   workflow.Context // as the submitter has it
	Site      string
	Cores     int
	Replay    *float64
	Pack      workflow.Packing
}

// Submit checks a run, saves it and starts it.
func (e *Engine) Submit(ctx context.Context, request Request) (core.Summary, error) {
	request.ID = cmp.Or(request.ID, rand.Text())
	// Once a run is saved it must reach the loop, even if its caller has gone.
	id, err, _ := e.submissions.Do(request.ID, func() (any, error) { return e.create(context.WithoutCancel(ctx), request) })
	if err != nil {
		return core.Summary{}, err
	}
	return e.Run(ctx, string(id.(workflow.RunID)))
}

func (e *Engine) create(ctx context.Context, request Request) (workflow.RunID, error) {
	var release func()
	earlier, err := ask(ctx, e, func() (id workflow.RunID, err error) {
		if id = e.runs.byRequest[request.ID]; id != "" {
			return id, nil
		} else if e.saving.err != nil {
			return "", cannotSave(e.saving.err)
		}
		release, err = e.reserve()
		return "", err
	})
	if earlier != "" || err != nil {
		return earlier, err
	}
	defer release()
	if removed := e.store.Spent(request.ID); removed != "" {
		return "", refuse(fmt.Sprintf("the request_id %q started run %s, which has been removed", request.ID, removed), "give each submission its own")
	}
	record, spec, err := e.prepare(ctx, request)
	if err != nil {
		return "", err
	}
	if record.Folder, err = makeFolder(record, spec.Site.Kind); err != nil {
		return "", err
	}
	run := core.NewRun(record, spec, workflow.Progress{})
	event := workflow.Event{At: record.SubmittedAt, Run: record.ID, Kind: workflow.Submitted, Who: request.Who, Detail: request.File, Jobs: len(spec.Workflow.Jobs)}
	if err := e.store.Create(run.Record(), spec, &event); err != nil {
		wrapper.Clean(record.Folder)
		return "", e.failedWrite(err)
	}
	slog.Info("submitted", "run", record.ID, "name", record.Name, "site", record.Site, "jobs", len(spec.Workflow.Jobs))
	e.post(func() { e.add(run) })
	return record.ID, nil
}

// failedWrite ends an engine that has lost the state.
func (e *Engine) failedWrite(err error) error {
	if errors.Is(err, home.ErrElsewhere) {
		e.stop(err)
		return ErrClosed // so that the caller looks for the state's new engine
	}
	return cannotSave(err)
}

func cannotSave(err error) error {
	return fmt.Errorf("%w, so it takes no new work: %w", ErrCannotSave, err)
}

func faultOfDirectory(dir string) string {
	switch info, err := os.Stat(dir); {
	case !filepath.IsAbs(dir):
		return "is not an absolute path"
	case errors.Is(err, os.ErrNotExist):
		return "does not exist on the engine's host"
	case err != nil:
		return fmt.Sprint("cannot be used on the engine's host: ", errors.Unwrap(err))
	case !info.IsDir():
		return "is a file, not a folder"
	}
	return ""
}

// prepare makes every check that needs no write.
func (e *Engine) prepare(ctx context.Context, request Request) (workflow.Run, *workflow.Spec, error) {
	if fault := faultOfDirectory(request.Dir); fault != "" {
		return workflow.Run{}, nil, refuse(fmt.Sprintf("the directory %q %s", request.Dir, fault), "")
	}
	if err := e.checkSize(ctx, request.Workflow); err != nil {
		return workflow.Run{}, nil, err
	}
	if err := e.supply(ctx, &request.Context.Env); err != nil {
		return workflow.Run{}, nil, err
	}
	spec, err := e.place(ctx, request)
	if err != nil {
		return workflow.Run{}, nil, err
	}
	if spec.Pack != workflow.PackNever {
		spec.History = e.history(ctx, request)
	}
	id, err := ask(ctx, e, func() (workflow.RunID, error) {
		for {
			id := workflow.RunID(randomWord())
			if _, taken := e.runs.byID[id]; !taken {
				return id, nil
			}
		}
	})
	return workflow.Run{
		ID: id, Name: request.Workflow.Name, Dir: request.Dir, Host: hostWithDisk(request.Dir), Site: spec.Site.Key.Name,
		Source:    workflow.Source{File: request.File, Params: request.Params, ReadAt: now()},
		Overrides: request.Overrides, RequestID: request.ID, SubmittedAt: now(),
		Folder: filepath.Join(request.Dir, ".sluice", string(id)),
	}, spec, err
}

// history looks for runtimes in the last run of the same name from the same directory.
func (e *Engine) history(ctx context.Context, request Request) map[workflow.CommandIndex]workflow.Runtime {
	w := request.Workflow
	if !slices.ContainsFunc(w.Jobs, func(job workflow.Job) bool { return !job.Estimated }) {
		return nil
	}
	id, _ := ask(ctx, e, func() (workflow.RunID, error) {
		for _, record := range slices.Backward(e.runs.records) {
			if record.Name == w.Name && record.Dir == request.Dir && e.summary(record.ID).Counts[workflow.Succeeded] > 0 {
				return record.ID, nil
			}
		}
		return "", nil
	})
	if id == "" {
		return nil
	}
	earlier, err := e.store.Load(id)
	if err != nil {
		return nil // it would only have saved time
	}
	return core.History(w, earlier.Spec, earlier.Jobs)
}

// randomWord is short enough to type, and starts with a letter so that no program
// takes it for a number.
func randomWord() string {
	const length = 7
	for {
		if id := strings.ToLower(rand.Text())[:length]; id[0] >= 'a' && !strings.ContainsAny(id, "lo") {
			return id
		}
	}
}

// supply gives a request without an environment the user's login one. The engine's
// own is no stand-in: without the batch commands, work would fall to the login node.
func (e *Engine) supply(ctx context.Context, env *workflow.Environment) (err error) {
	if len(*env) > 0 {
		return nil
	}
	if *env, err = e.login.Environment(ctx); err != nil {
		return refuse("the request has no environment, and "+err.Error(), "have its profile neither wait nor exit when there is no terminal")
	}
	return nil
}

// makeFolder makes .sluice or, in a directory that is shared with the owner of
// that, one of this user's own. It returns the run's place in it.
func makeFolder(record workflow.Run, kind workflow.SiteKind) (string, error) {
	parent := filepath.Dir(record.Folder)
	err := home.MakePrivate(parent)
	if errors.Is(err, home.ErrNotOwn) {
		parent = fmt.Sprint(parent, "-", os.Getuid())
		err = home.MakePrivate(parent)
	}
	folder := filepath.Join(parent, string(record.ID))
	if err == nil && kind != workflow.Local {
		err = wrapper.Prepare(folder)
	}
	switch {
	case diskFull(err):
		return "", cannotSave(err)
	case err != nil:
		return "", refuse("there is nowhere to put the run's logs: "+err.Error(), "submit from a directory that you can write to")
	}
	return folder, nil
}

func diskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// A Script is what a site would be given.
type Script struct {
	Site      string
	Jobs      []string
	Text      string
	Packed    bool // the text runs only if that cannot be done
	Unchecked bool
}

// DryRun makes Submit's checks and sends the scripts, changing nothing.
func (e *Engine) DryRun(ctx context.Context, request Request, send func(Script) error) error {
	record, spec, err := e.prepare(ctx, request)
	if err != nil {
		return err
	}
	for submission, packed := range core.Preview(record, spec) {
		script := Script{Site: record.Site, Packed: packed, Unchecked: len(spec.Site.Offer.Queues) == 0}
		for i := range submission.Tasks {
			script.Jobs = append(script.Jobs, submission.Tasks[i].JobID)
		}
		if spec.Site.Kind == workflow.Local {
			script.Text = wrapper.Plain(&submission.Tasks[0])
		} else {
			script.Text = batchSystems[spec.Site.Kind](spec.Context.Env).Script(&submission)
		}
		if err := send(script); err != nil {
			return err
		}
	}
	return nil
}
