package engine

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"sluice/internal/control/home"
	"sluice/internal/interface/command"
	"sluice/internal/interface/worker"
	"sluice/internal/processing/admit"
	"sluice/internal/processing/core"
	"sluice/internal/workflow"
)

const (
	defaultPollInterval = 30 * time.Second
	// defaultBatchJobs is a tenth of what Slurm holds by default for all users together.
	defaultBatchJobs  = 1000
	defaultShort      = 10 * time.Minute
	defaultPilotNodes = 16
)

// place chooses a request's site and checks that it can run the workflow. The
// settings are read each time, so a change needs no restart.
func (e *Engine) place(ctx context.Context, request Request) (*workflow.Spec, error) {
	config, err := e.home.Config()
	if err != nil {
		return nil, err
	}
	name, settings, err := e.findSite(config, request.Site, request.Context.Env)
	if err != nil {
		return nil, err
	}
	tuning := tuningOf(settings)
	spec := &workflow.Spec{
		Workflow: request.Workflow,
		Site:     workflow.Site{Key: workflow.SiteKey{Name: name}, Kind: settings.Kind, MaxJobs: tuning.MaxJobs, PollInterval: tuning.PollInterval},
		Context:  request.Context,
		Replay:   request.Replay,
	}
	spec.Context.Env = spec.Context.Env.WithoutBatchVariables(settings.KeepEnv)
	var problems workflow.Problems
	if settings.Kind == workflow.Local {
		terms, err := e.terms(ctx)
		if err != nil {
			return nil, err
		}
		problems = placeLocally(spec, settings, request.Cores, terms.Memory)
	} else {
		spec.Pack = request.Pack
		problems = e.placeInBatch(ctx, spec, settings)
	}
	if len(problems) > 0 {
		return nil, problems
	}
	return spec, nil
}

// Retune has live runs follow changed settings.
func (e *Engine) Retune(config home.Config) {
	sites := map[string]core.Tuning{}
	for name, settings := range config.Sites {
		sites[name] = tuningOf(settings)
	}
	e.post(func() { e.core.Retune(config.AgeingPeriod.Value, sites) })
}

func tuningOf(settings home.SiteConfig) core.Tuning {
	if settings.Kind == workflow.Local {
		return core.Tuning{MaxJobs: int(settings.MaxJobs)}
	}
	return core.Tuning{MaxJobs: cmp.Or(int(settings.MaxJobs), defaultBatchJobs), PollInterval: cmp.Or(settings.PollInterval.Value, defaultPollInterval)}
}

func (e *Engine) findSite(config home.Config, asked string, env workflow.Environment) (string, home.SiteConfig, error) {
	name, err := chooseSite(cmp.Or(asked, config.DefaultSite), env)
	settings, ok := config.Sites[name]
	if err == nil && !ok {
		err = refuse(fmt.Sprintf("there is no site %q", name),
			fmt.Sprintf("the sites are %s, and %s can add more", strings.Join(slices.Sorted(maps.Keys(config.Sites)), ", "), e.home.UserConfig()))
	}
	return name, settings, err
}

// chooseSite never puts work on a login node unless it was asked to.
func chooseSite(asked string, env workflow.Environment) (string, error) {
	switch {
	case asked != "":
		return asked, nil
	case batchSystems[workflow.Slurm](env).Present():
		return "slurm", nil
	case batchSystems[workflow.PBS](env).Present():
		return "pbs", nil
	case command.LookPath(env, "qsub") != "":
		return "", refuse("the qsub on this host is not that of PBS or Torque, and Sluice drives no other, such as Grid Engine's", "pass --site local to run the jobs on this machine")
	}
	return "local", nil
}

func placeLocally(spec *workflow.Spec, settings home.SiteConfig, cores int, mostMemory workflow.Size) workflow.Problems {
	machine := worker.Machine()
	machine.Cores = cmp.Or(cores, int(settings.Cores), machine.Cores)
	machine.Memory = min(cmp.Or(settings.Memory.Value, machine.Memory), cmp.Or(mostMemory, workflow.MaxSize))
	machine.GPUs = cmp.Or(int(settings.GPUs), machine.GPUs)
	spec.Site.Offer = localOffer(machine)
	return admit.Check(spec.Workflow, &spec.Site)
}

func localOffer(machine workflow.NodeKind) workflow.Offer {
	return workflow.Offer{Queues: []workflow.Queue{{Name: "local", Default: true, Nodes: []workflow.NodeKind{machine}}}}
}

func (e *Engine) placeInBatch(ctx context.Context, spec *workflow.Spec, settings home.SiteConfig) workflow.Problems {
	site, system := &spec.Site, batchSystems[settings.Kind](spec.Context.Env)
	if !system.Present() {
		return workflow.Problems{{
			Cause: fmt.Sprintf("site %s needs the commands of %s, which are not on your PATH", site.Key.Name, site.Kind),
			Fix:   "load their module, or pass --site local",
		}}
	}
	site.Key.Cluster = system.Identity()
	site.Queue, site.Account = settings.Queue, settings.Account
	site.Pilots = workflow.PilotSettings{
		Short: cmp.Or(settings.PackUnder.Value, defaultShort), MaxNodes: cmp.Or(int(settings.MaxPilotNodes), defaultPilotNodes),
		Cores: int(settings.PilotCores), Nodes: cmp.Or(int(settings.PilotNodes), 1),
	}
	for _, option := range settings.Options {
		options, _ := workflow.ParseOptions(site.Kind, option) // reading the settings has checked it
		site.Options = append(site.Options, options...)
	}
	return e.checkInBatch(ctx, spec.Workflow, spec)
}

// checkInBatch brings a spec's offer up to date, and compares jobs with that.
func (e *Engine) checkInBatch(ctx context.Context, w *workflow.Workflow, spec *workflow.Spec) workflow.Problems {
	site, system := &spec.Site, batchSystems[spec.Site.Kind](spec.Context.Env)
	problems := e.reservedOptions(spec, system)

	const trusted = 10 * time.Minute
	site.Offer = e.offers.get(ctx, site.Key, system, trusted)
	if len(admit.Check(w, site)) > 0 {
		site.Offer = e.offers.get(ctx, site.Key, system, site.PollInterval) // refuse only on fresh facts
	}
	return append(problems, admit.Check(w, site)...)
}

func (e *Engine) reservedOptions(spec *workflow.Spec, system batchSystem) (problems workflow.Problems) {
	seen := map[workflow.Problem]bool{}
	check := func(at workflow.Position, options []workflow.Option) {
		for _, option := range options {
			if option.Name = system.Reserved(option.Name); option.System != spec.Site.Kind || option.Name == "" {
				continue
			}
			problem := workflow.Problem{At: at, Cause: fmt.Sprintf("the option %s would keep Sluice from following the job", option.Flag()), Fix: "remove it"}
			if !seen[problem] {
				seen[problem] = true
				problems = append(problems, problem)
			}
		}
	}
	check(workflow.Position{File: e.home.UserConfig()}, spec.Site.Options)
	for i := range spec.Workflow.Templates {
		check(spec.Workflow.Templates[i].Source, spec.Workflow.Templates[i].Options)
	}
	return problems
}

// offerCache lets many submissions share one look at a cluster.
type offerCache struct {
	mu     sync.Mutex
	offers map[workflow.SiteKey]*datedOffer
}

type datedOffer struct {
	mu      sync.Mutex
	offer   workflow.Offer
	askedAt time.Time
	failed  bool
}

// get returns an old or empty offer if the cluster does not answer: its silence
// is no reason to refuse a run.
func (c *offerCache) get(ctx context.Context, key workflow.SiteKey, system batchSystem, maxAge time.Duration) workflow.Offer {
	c.mu.Lock()
	if c.offers == nil {
		c.offers = map[workflow.SiteKey]*datedOffer{}
	}
	if c.offers[key] == nil {
		c.offers[key] = new(datedOffer)
	}
	d := c.offers[key]
	c.mu.Unlock()

	d.mu.Lock()
	defer d.mu.Unlock()
	if age := time.Since(d.askedAt); age > maxAge || d.failed && age > defaultPollInterval {
		const patience = 5 * time.Second
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		offer, err := system.Offer(ctx)
		if d.askedAt, d.failed = time.Now(), err != nil; d.failed {
			slog.Warn("the site did not describe itself, so requests go unchecked", "site", key.Name, "error", err)
			d.offer.Forgetful = offer.Forgetful // known without asking
		} else {
			d.offer = offer
		}
	}
	return d.offer
}
