package core_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sluice/internal/processing/core"
	"sluice/internal/processing/revise"
	"sluice/internal/workflow"
)

// command gives an order, and saves it as the engine does before anything follows.
func (s *scenario) command(verb string, words []string, edited string) string {
	id, o := workflow.RunID(words[0]), options(words)
	w := s.byID[id].Spec().Workflow
	if edited != "" {
		w = revise.Merge(w, parseSpec(nil, edited).Workflow)
	}
	var chosen core.Choice
	for j, job := range w.Jobs {
		if slices.Contains(words[1:], job.ID) {
			chosen = append(chosen, workflow.JobIndex(j))
		}
	}
	order := map[string]core.Order{"pause": core.Pause{}, "freeze": core.Pause{Now: true}, "resume": core.Resume{}, "cancel": core.Cancel{}, "skip": core.Skip{}}[verb]
	switch verb {
	case "priority":
		order = core.Prioritise{To: int32(number(o["to"]))}
	case "limit":
		order = core.Limit{MaxJobs: new(number(o["to"])), Group: o["group"]}
	case "move":
		order = core.Move{Queue: o["to"], Revision: s.revision(id, revise.Retemplate(w, chosen, func(t *workflow.Template) { t.Queue = o["to"] }))}
	case "rerun":
		if o["memory"] != "" {
			w = revise.Retemplate(w, chosen, func(t *workflow.Template) { t.Resources.Memory = must(workflow.ParseSize(o["memory"])) })
		}
		order = core.Rerun{Revision: s.revision(id, w)}
	}
	effect := s.steer(id, order, chosen)
	text := strings.Join(append([]string{fmt.Sprint("changed ", effect.Changed, " ", effect.First)}, effect.Notes...), "\n") + "\n" + s.describe(s.Decide())
	if s.diskFull {
		s.SaveFailed(errors.New("no space left"))
	} else {
		s.save()
	}
	return text + s.describe(s.Decide())
}

func (s *scenario) describeChanges(actions core.Actions) (text string) {
	name := func(key workflow.AttemptKey) string { return s.byID[key.Run].Spec().Workflow.Jobs[key.Job].ID }
	for _, freeze := range actions.Freeze {
		text += fmt.Sprintln("worker has", name(freeze.Key), "frozen:", freeze.Frozen)
	}
	for range actions.GiveBack {
		text += "give back\n"
	}
	for _, adjust := range actions.Adjust {
		if text += fmt.Sprint(adjust.Change, " ", adjust.Jobs); adjust.Change == workflow.Reorder {
			text += fmt.Sprint(" to level ", adjust.Level)
		}
		if text += strings.TrimRight(" "+adjust.Queue, " "); adjust.AfterSave {
			text += ", once saved"
		}
		text += "\n"
	}
	for _, s.probe = range actions.Probe {
		text += fmt.Sprintln("probe", name(s.probe.Key))
	}
	return text
}

func (s *scenario) events() (text string) {
	for _, saved := range s.disk {
		for _, event := range saved.events {
			text += strings.Join(strings.Fields(fmt.Sprintln(event.Run, event.Kind, strings.Join(event.Patterns, " "), event.Detail)), " ") + "\n"
		}
	}
	return text
}
