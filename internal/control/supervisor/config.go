package supervisor

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"sluice/internal/control/home"
	"sluice/internal/control/settings"
	"sluice/internal/interface/account"
	"sluice/internal/interface/launcher"
	"sluice/internal/workflow"
)

// ConfigFile holds the service's settings.
const ConfigFile = "/etc/sluice/service.toml"

// Config is the service's settings.
type Config struct {
	Group      string             `toml:"group"`
	AdminGroup string             `toml:"admin_group"`
	Limits     limits             `toml:"limits"`
	Users      userSections       `toml:"users"`
	Metrics    home.MetricsConfig `toml:"metrics"`
}

// limits are for one user. A zero number is no limit.
type limits struct {
	MaxRuns         uint          `toml:"max_runs"`
	MaxWorkflowJobs uint          `toml:"max_workflow_jobs"`
	MaxJobs         uint          `toml:"max_jobs"`
	Cores           uint          `toml:"cores"`
	Memory          settings.Size `toml:"memory"`
	Processes       uint          `toml:"processes"`
	Remote          bool          `toml:"remote"`
}

func (l limits) share() launcher.Share {
	return launcher.Share{Cores: l.Cores, Memory: l.Memory.Value, Processes: l.Processes}
}

// userSections lay each user's own limits over the common ones.
type userSections map[string]func(*limits)

// Read implements settings.Composite.
func (u *userSections) Read(r *settings.Reader, key string, value any) {
	*u = userSections{}
	for name, section := range r.Sections(key, value, "NAME") {
		var own limits
		for rest, value := range section {
			if _, dotted := value.(map[string]any); dotted {
				r.Refuse(key+"."+name+"."+rest, fmt.Sprintf("put a name that has a dot in quotes, like [users.%q]", name+"."+rest))
				delete(section, rest)
			}
		}
		r.Section(key+"."+name, section, &own)
		own.check(r, key+"."+name)
		(*u)[name] = func(l *limits) { new(settings.Reader).Section(key, section, l) }
	}
}

// check refuses what would keep even an idle engine from running.
func (l limits) check(r *settings.Reader, key string) {
	const leastMemory, leastProcesses = 128 * workflow.MiB, 64
	if l.Memory.Value != 0 && l.Memory.Value < leastMemory {
		r.Refuse(key+".memory", "an engine needs at least "+leastMemory.String())
	}
	if l.Processes != 0 && l.Processes < leastProcesses {
		r.Refuse(key+".processes", "an engine needs at least 64, as threads count too")
	}
}

func (c *Config) limitsOf(user account.Account) limits {
	own := c.Limits
	if override := c.Users[user.Name]; override != nil {
		override(&own)
	}
	return own
}

// readConfig tells mistakes from names that the system does not know, which may only be out of reach for now.
func readConfig(ctx context.Context) (config *Config, mistakes, unknownNames error) {
	var r settings.Reader
	config = &Config{Limits: limits{Remote: true}}
	r.ReadFile(ConfigFile, config)
	if config.Limits.check(&r, "limits"); r.Problems != nil {
		return nil, r.Problems, nil
	}
	for _, group := range []struct{ key, name string }{{"group", config.Group}, {"admin_group", config.AdminGroup}} {
		if group.name == "" {
			continue
		}
		if err := account.CheckGroup(ctx, group.name); err != nil {
			r.Refuse(group.key, err.Error())
		}
	}
	for _, name := range slices.Sorted(maps.Keys(config.Users)) {
		if user, err := account.Named(ctx, name); err != nil {
			r.Refuse("users."+name, err.Error())
		} else if user.Name != name {
			r.Refuse("users."+name, "write the user's name, "+user.Name)
		}
	}
	return config, nil, r.Err()
}
