// Package hook tells the outside world of a run's events, by commands and webhooks.
package hook

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"sluice/internal/workflow"
)

const defaultTimeout = 5 * time.Minute

// An Occasion is an event, with its run as it was then.
type Occasion struct {
	Event   workflow.Event
	Run     workflow.Run
	Context workflow.Context
}

// Fire carries out a hook, and returns when that is over. Its error is fit for
// the run's history: it holds no output, and of a URL only the host.
func Fire(ctx context.Context, h workflow.Hook, o Occasion) error {
	limit := cmp.Or(h.Timeout, defaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("its time limit of %s was up", workflow.FormatDuration(limit)))
	defer cancel()
	if h.URL != "" {
		return post(ctx, h.URL, o)
	}
	return run(ctx, h, o)
}

// facts are what a hook is told. Users rely on the keys: add freely, and never rename one.
type facts struct {
	Text      string    `json:"text"`
	Event     string    `json:"event"`
	Number    uint64    `json:"number"`
	At        time.Time `json:"at"`
	Run       string    `json:"run"`
	Name      string    `json:"name"`
	State     string    `json:"state"`
	Job       string    `json:"job"`
	Cause     string    `json:"cause"`
	Site      string    `json:"site"`
	Directory string    `json:"directory"`
}

func (o Occasion) facts() facts {
	f := facts{
		Event: o.Event.Kind.String(), Number: o.Event.Number, At: o.Event.At.Time().UTC(), Run: string(o.Run.ID), Name: o.Run.Name,
		State: o.Run.State.String(), Cause: o.Event.Detail, Site: o.Run.Site, Directory: o.Run.Dir,
	}
	var news string
	switch o.Event.Kind {
	case workflow.Failure:
		f.Job = strings.Join(o.Event.Patterns, " ")
		news = fmt.Sprintf("has a failed job, %s: %s", f.Job, f.Cause)
	case workflow.Stall:
		news = "is stalled: " + f.Cause
	default:
		f.State, f.Cause = o.Event.Detail, ""
		news = "has ended: " + f.State
	}
	f.Text = fmt.Sprintf("Run %s (%s) %s", f.Run, f.Name, news)
	return f
}

// Chat services read these three as markup, with which a job's name could page everyone.
var inChat = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func (f facts) json() []byte {
	f.Text = inChat.Replace(f.Text)
	line, _ := json.Marshal(f) // it has only strings, a number and a time in range
	return append(line, '\n')
}

func (f facts) variables() workflow.Environment {
	variables := workflow.Environment{
		"SLUICE_TEXT=" + f.Text, "SLUICE_EVENT=" + f.Event, fmt.Sprint("SLUICE_EVENT_NUMBER=", f.Number), "SLUICE_RUN=" + f.Run,
		"SLUICE_NAME=" + f.Name, "SLUICE_STATE=" + f.State, "SLUICE_JOB=" + f.Job, "SLUICE_CAUSE=" + f.Cause,
	}
	for i, entry := range variables {
		variables[i] = strings.ReplaceAll(entry, "\x00", "") // a cause may quote a batch command
	}
	return variables
}
