package home

import (
	"fmt"
	"strings"

	"sluice/internal/workflow"
)

// hookConfig is one [[hooks]] section.
type hookConfig struct {
	On      []string `toml:"on"`
	Command string   `toml:"command"`
	URL     string   `toml:"url"`
	Timeout Duration `toml:"timeout"`
}

// Hooks returns the sound hooks of the settings, and any mistakes that may have cost one.
func (h Home) Hooks() ([]workflow.Hook, error) {
	r := h.readConfig()
	if r.mentionsHooks && r.problems != nil {
		return r.config.Hooks, r.problems
	}
	return r.config.Hooks, nil
}

// addHooks keeps those of earlier files.
func (r *configReader) addHooks(key string, value any) {
	const advice = "give each hook a section [[hooks]], with two pairs of brackets"
	sections, ok := value.([]any)
	if !ok {
		r.refuse(key, advice)
	}
	for i, section := range sections {
		if table, ok := section.(map[string]any); ok {
			r.addHook(nth(key, i+1), table)
		} else {
			r.refuse(key, advice)
		}
	}
}

func (r *configReader) addHook(key string, table map[string]any) {
	var section hookConfig
	known := len(r.problems)
	if one, ok := table["on"].(string); ok {
		table["on"] = []any{one}
	}
	if r.setTable(key+".", table, &section); len(r.problems) > known {
		return
	}
	hook := workflow.Hook{Source: r.place(key), Command: strings.TrimSpace(section.Command), URL: strings.TrimSpace(section.URL), Timeout: section.Timeout.Value}
	var err error
	if hook.On, err = workflow.ParseHookEvents(section.On); err != nil {
		r.refuse(key+".on", err.Error())
	}
	if (hook.Command == "") == (hook.URL == "") {
		r.refuse(key, "give it either a command or a url")
	} else if err := workflow.CheckHookURL(hook.URL); hook.URL != "" && err != nil {
		r.refuse(key+".url", err.Error())
	}
	if len(r.problems) == known {
		r.config.Hooks = append(r.config.Hooks, hook)
	}
}

// nth is the key of one of several sections of a name, counted from 1.
func nth(key string, n int) string { return fmt.Sprintf("%s[%d]", key, n) }
