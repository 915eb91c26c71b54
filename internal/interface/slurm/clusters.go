package slurm

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sluice/internal/workflow"
)

// each calls do once for every cluster that has some of the jobs. A site's wrapper
// may send a job to another cluster, which sbatch then names.
func (c Cluster) each(ctx context.Context, jobs []workflow.Handle, do func(Cluster, []workflow.Handle) error) error {
	groups := map[string][]workflow.Handle{}
	for _, h := range jobs {
		remote, err := c.remoteName(ctx, h.Cluster)
		if err != nil {
			return err
		}
		groups[remote] = append(groups[remote], h)
	}
	var errs []error
	for _, c.remote = range slices.Sorted(maps.Keys(groups)) {
		errs = append(errs, do(c, groups[c.remote]))
	}
	return errors.Join(errs...)
}

var (
	clusterName = regexp.MustCompile(`(?m)^ClusterName\s*=\s*(\S+)`)
	// ownNames has the name of the cluster that a PATH and a configuration lead to.
	ownNames sync.Map
)

// remoteName is "" for the environment's own cluster. That is never addressed by
// name, which would take the accounting database; it may be down, or not exist.
func (c Cluster) remoteName(ctx context.Context, name string) (string, error) {
	if name == "" {
		return "", nil
	}
	key := [...]string{c.Env.Get("PATH"), c.Env.Get("SLURM_CONF"), c.Env.Get("SLURM_CONF_SERVER")}
	own, known := ownNames.Load(key)
	if !known {
		config, err := c.run(ctx, "scontrol", "show", "config")
		m := clusterName.FindStringSubmatch(config)
		if m == nil {
			return "", errors.Join(errors.New("scontrol did not name its cluster"), err)
		}
		own = m[1]
		ownNames.Store(key, own)
	}
	if strings.EqualFold(own.(string), name) {
		return "", nil
	}
	return name, nil
}
