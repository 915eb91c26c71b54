package home

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"sluice/internal/workflow"
)

// Config is the system's settings with the user's over them.
type Config struct {
	DefaultSite  string                `toml:"default_site"`
	StateDir     string                `toml:"state_dir"`
	IdleExit     Duration              `toml:"idle_exit"`
	AgeingPeriod Duration              `toml:"ageing_period"`
	Sites        map[string]SiteConfig `toml:"sites"`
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
}

// Duration and Size are written as in a workflow. They are structs so that TOML
// cannot put a bare number in them.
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

// Config reads the settings. A mistake in them is a workflow.Problems.
func (h Home) Config() (Config, error) {
	config := Config{
		IdleExit:     Duration{10 * time.Minute},
		AgeingPeriod: Duration{time.Minute},
		Sites:        map[string]SiteConfig{"local": {Kind: workflow.Local}, "slurm": {Kind: workflow.Slurm}},
	}
	for _, path := range h.configFiles {
		if err := config.read(path); err != nil {
			return config, err
		}
	}
	return config, nil
}

func (c *Config) read(path string) error {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	text := transform.NewReader(bytes.NewReader(content), unicode.BOMOverride(transform.Nop))
	if err := toml.NewDecoder(text).DisallowUnknownFields().Decode(c); err != nil {
		return configProblems(path, err)
	}
	var problems workflow.Problems
	for _, cause := range c.mistakes() {
		problems = append(problems, workflow.Problem{At: workflow.Position{File: path}, Cause: cause})
	}
	if problems != nil {
		return problems
	}
	return nil
}

func (c *Config) mistakes() []string {
	var causes []string
	if c.StateDir != "" && !filepath.IsAbs(c.StateDir) {
		causes = append(causes, "state_dir must be an absolute path")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Sites)) {
		site := c.Sites[name]
		site.Kind = workflow.SiteKind(strings.ToLower(cmp.Or(string(site.Kind), name)))
		c.Sites[name] = site
		switch {
		case (site.Kind == workflow.Local) != (name == "local"):
			causes = append(causes, fmt.Sprintf("sites.%s: only the site named local has the kind local", name))
		case site.Kind != workflow.Local && site.Kind != workflow.Slurm:
			causes = append(causes, fmt.Sprintf(`sites.%s needs kind = "slurm"`, name))
		}
	}
	return causes
}

func configProblems(path string, err error) workflow.Problems {
	at := func(e *toml.DecodeError) workflow.Position {
		line, _ := e.Position()
		return workflow.Position{File: path, Line: line}
	}
	if strict, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		var problems workflow.Problems
		for i := range strict.Errors {
			e := &strict.Errors[i]
			problems = append(problems, workflow.Problem{At: at(e), Cause: "unknown key " + strings.Join(e.Key(), ".")})
		}
		return problems
	}
	problem := workflow.Problem{At: workflow.Position{File: path}, Cause: strings.TrimPrefix(err.Error(), "toml: ")}
	if e, ok := errors.AsType[*toml.DecodeError](err); ok {
		problem.At = at(e)
	}
	return workflow.Problems{problem}
}
