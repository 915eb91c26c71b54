package home

import (
	"strings"

	"sluice/internal/control/settings"
	"sluice/internal/workflow"
)

// hookConfig is one [[hooks]] section.
type hookConfig struct {
	On      []string          `toml:"on"`
	Command string            `toml:"command"`
	URL     string            `toml:"url"`
	Timeout settings.Duration `toml:"timeout"`
}

// Hooks returns the sound hooks of the settings, and any mistakes that may have cost one.
func (h Home) Hooks() ([]workflow.Hook, error) {
	config, r := h.readConfig()
	if r.Mentions("hook") {
		return config.Hooks, r.Err()
	}
	return config.Hooks, nil
}

// Hooks are the [[hooks]] sections.
type Hooks []workflow.Hook

// Read implements settings.Composite. It keeps those of earlier files.
func (hooks *Hooks) Read(r *settings.Reader, key string, value any) {
	const advice = "give each hook a section [[hooks]], with two pairs of brackets"
	sections, ok := value.([]any)
	if !ok {
		r.Refuse(key, advice)
	}
	for i, section := range sections {
		if table, ok := section.(map[string]any); ok {
			hooks.add(r, settings.Nth(key, i+1), table)
		} else {
			r.Refuse(key, advice)
		}
	}
}

func (hooks *Hooks) add(r *settings.Reader, key string, table map[string]any) {
	var section hookConfig
	known := len(r.Problems)
	if one, ok := table["on"].(string); ok {
		table["on"] = []any{one}
	}
	if !r.Section(key, table, &section) {
		return
	}
	hook := workflow.Hook{Source: r.Place(key), Command: strings.TrimSpace(section.Command), URL: strings.TrimSpace(section.URL), Timeout: section.Timeout.Value}
	var err error
	if hook.On, err = workflow.ParseHookEvents(section.On); err != nil {
		r.Refuse(key+".on", err.Error())
	}
	if (hook.Command == "") == (hook.URL == "") {
		r.Refuse(key, "give it either a command or a url")
	} else if err := workflow.CheckHookURL(hook.URL); hook.URL != "" && err != nil {
		r.Refuse(key+".url", err.Error())
	}
	if len(r.Problems) == known {
		*hooks = append(*hooks, hook)
	}
}
