package home

import (
	"errors"
	"time"

	"sluice/internal/workflow"
)

// Config is the system's settings with the user's over them.
type Config struct {
	DefaultSite  string                `toml:"default_site"`
	StateDir     string                `toml:"state_dir"`
	IdleExit     Duration              `toml:"idle_exit"`
	AgeingPeriod Duration              `toml:"ageing_period"`
	Sites        map[string]SiteConfig `toml:"sites"`
	Hooks        []workflow.Hook       `toml:"hooks"`
}

// SiteConfig describes one site.
type SiteConfig struct {
	Kind         workflow.SiteKind `toml:"kind"`
	MaxJobs      uint              `toml:"max_jobs"`
	Cores        uint              `toml:"cores"`
	Memory       Size              `toml:"memory"`
	GPUs         uint              `toml:"gpus"`
	Queue        string            `toml:"queue"`
	Account      string            `toml:"account"`
	Options      []string          `toml:"options"`
	KeepEnv      []string          `toml:"keep_env"`
	PollInterval Duration          `toml:"poll_interval"`

	PackUnder     Duration `toml:"pack_under"`
	MaxPilotNodes uint     `toml:"max_pilot_nodes"`
	PilotNodes    uint     `toml:"pilot_nodes"`
	PilotCores    uint     `toml:"pilot_cores"`
}

// Duration and Size are written as in a workflow. They are structs so that a
// bare number cannot pass for one.
type (
	Duration struct{ Value time.Duration }
	// Size is an amount of memory.
	Size struct{ Value workflow.Size }
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	if d.Value, err = workflow.ParseDuration(string(text)); err == nil && d.Value == 0 {
		return errors.New("the duration must be more than zero")
	}
	return err
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) (err error) {
	s.Value, err = workflow.ParseSize(string(text))
	return err
}

// Config reads the settings. Mistakes in them are a workflow.Problems, and come
// with all the settings that are sound.
func (h Home) Config() (Config, error) {
	r := h.readConfig()
	if r.problems != nil {
		return r.config, r.problems
	}
	return r.config, nil
}
