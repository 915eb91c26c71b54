package home

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sluice/internal/control/settings"
	"sluice/internal/interface/tcp"
	"sluice/internal/workflow"
)

// Config is the system's settings with the user's over them.
type Config struct {
	DefaultSite  string            `toml:"default_site"`
	StateDir     string            `toml:"state_dir"`
	Listen       tcp.Span          `toml:"listen"`
	IdleExit     settings.Duration `toml:"idle_exit"`
	AgeingPeriod settings.Duration `toml:"ageing_period"`
	Retention    Retention         `toml:"retention"`
	Sites        Sites             `toml:"sites"`
	Hooks        Hooks             `toml:"hooks"`
	Remote       RemoteConfig      `toml:"remote"`
	Metrics      MetricsConfig     `toml:"metrics"`

	source *settings.Reader
}

// Mistake blames a key for a failure that came of following it.
func (c Config) Mistake(key string, failure error) error { return c.source.Mistake(key, failure) }

// Retention is how long ended runs are kept; zero is for ever.
type Retention settings.Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Retention) UnmarshalText(text []byte) error {
	if err := (*settings.Duration)(r).UnmarshalText(text); err != nil {
		return fmt.Errorf("remove the key to keep every run, or else correct it: %w", err)
	}
	return nil
}

// RemoteConfig says where the engine takes remote calls, once there are credentials for any.
type RemoteConfig struct {
	Listen tcp.Endpoint `toml:"listen"`
	// Address is what clients dial, if that is something else.
	Address tcp.Endpoint `toml:"address"`
}

// SiteConfig describes one site.
type SiteConfig struct {
	Kind         workflow.SiteKind `toml:"kind"`
	MaxJobs      uint              `toml:"max_jobs"`
	Cores        uint              `toml:"cores"`
	Memory       settings.Size     `toml:"memory"`
	GPUs         uint              `toml:"gpus"`
	Queue        string            `toml:"queue"`
	Account      string            `toml:"account"`
	Options      []string          `toml:"options"`
	KeepEnv      []string          `toml:"keep_env"`
	PollInterval settings.Duration `toml:"poll_interval"`

	PackUnder     settings.Duration `toml:"pack_under"`
	MaxPilotNodes uint              `toml:"max_pilot_nodes"`
	PilotNodes    uint              `toml:"pilot_nodes"`
	PilotCores    uint              `toml:"pilot_cores"`
}

// Sites are the [sites.NAME] sections.
type Sites map[string]SiteConfig

// Read implements settings.Composite. A site replaces an earlier one of its name.
func (sites *Sites) Read(r *settings.Reader, key string, value any) {
	for name, section := range r.Sections(key, value, "local") {
		key := key + "." + name
		var site SiteConfig
		r.Section(key, section, &site)
		site.Kind = workflow.SiteKind(strings.ToLower(cmp.Or(string(site.Kind), name)))
		(*sites)[name] = site
		switch {
		case (site.Kind == workflow.Local) != (name == "local"):
			r.Refuse(key+".kind", "the site named local, and no other, has the kind local")
		case site.Kind != workflow.Local && site.Kind != workflow.Slurm && site.Kind != workflow.PBS:
			r.Refuse(key+".kind", `write "slurm" or "pbs"`)
		}
		for _, option := range site.Options {
			if _, err := workflow.ParseOptions(site.Kind, option); err != nil && (site.Kind == workflow.Slurm || site.Kind == workflow.PBS) {
				r.Refuse(key+".options", err.Error())
			}
		}
	}
}

// Config reads the settings. Mistakes in them are a workflow.Problems, and come
// with all the settings that are sound.
func (h Home) Config() (Config, error) {
	config, r := h.readConfig()
	return config, r.Err()
}

func (h Home) readConfig() (Config, *settings.Reader) { return h.readConfigFor("state_dir") }

// readConfigFor also tells which mistakes leave one key in doubt.
func (h Home) readConfigFor(vital string) (Config, *settings.Reader) {
	r := &settings.Reader{Vital: vital}
	config := Config{
		source:       r,
		IdleExit:     settings.Duration{Value: 10 * time.Minute},
		AgeingPeriod: settings.Duration{Value: time.Minute},
		Sites:        Sites{"local": {Kind: workflow.Local}, "slurm": {Kind: workflow.Slurm}, "pbs": {Kind: workflow.PBS}},
	}
	for _, file := range h.configFiles {
		r.ReadFile(file, &config)
	}
	if dir := config.StateDir; dir != "" && !filepath.IsAbs(dir) {
		r.Refuse("state_dir", fmt.Sprintf("%q is not an absolute path; start it with /", dir))
	}
	if _, ok := config.Sites[config.DefaultSite]; !ok && config.DefaultSite != "" && r.Problems == nil {
		r.Refuse("default_site", fmt.Sprintf("there is no site %q; the sites are %s",
			config.DefaultSite, strings.Join(slices.Sorted(maps.Keys(config.Sites)), ", ")))
	}
	return config, r
}

// CheckHostConfig gives the mistakes in the settings that all users of this host share.
func CheckHostConfig() error {
	_, err := Home{configFiles: []string{systemConfig}}.Config()
	return err
}
