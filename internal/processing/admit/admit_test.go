package admit_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sluice/internal/processing/admit"
	"sluice/internal/workflow"
)

const gib = workflow.GiB

var site = workflow.Site{Key: workflow.SiteKey{Name: "s"}, Kind: workflow.Slurm, Offer: workflow.Offer{Queues: []workflow.Queue{
	{Name: "cpu", Default: true, MaxWalltime: time.Hour, Nodes: []workflow.NodeKind{{Count: 4, Cores: 64, Memory: 100 * gib}, {Count: 1, Cores: 8, Memory: 900 * gib}}},
	{Name: "gpu", Nodes: []workflow.NodeKind{{Count: 2, Cores: 16, GPUs: 4}}},
}}}

func TestCheck(t *testing.T) {
	type asks = workflow.Resources
	for _, c := range []struct {
		template workflow.Template
		want     string
	}{
		{workflow.Template{Resources: asks{Nodes: 5, Cores: 8, Memory: 100 * gib}}, ""},
		{workflow.Template{Resources: asks{Nodes: 1, Cores: 64, Memory: 900 * gib}}, "together, but the most is 0"},
		{workflow.Template{Resources: asks{Nodes: 1, GPUs: 1}}, `in queue cpu of site s; ask for less, or set queue="gpu"`},
		{workflow.Template{Resources: asks{Nodes: 1, GPUs: 1, Memory: 5000 * gib}, Queue: "cpu,gpu"}, ""},
		{workflow.Template{Resources: asks{Nodes: 1, Walltime: 2 * time.Hour}}, "walltime of 2h, but the most is 1h"},
		{workflow.Template{Resources: asks{Nodes: 1, Walltime: 2 * time.Hour}, Options: []workflow.Option{{Name: "qos"}}}, ""},
		{workflow.Template{Queue: "gpu,big"}, `queue "big"`},
	} {
		w := &workflow.Workflow{Jobs: make([]workflow.Job, 3), Templates: []workflow.Template{c.template}}
		got := admit.Check(w, &site)
		if len(got) != min(1, len(c.want)) || !strings.Contains(got.Error(), c.want) {
			t.Errorf("%+v: got %q, want %q", c.template, got, c.want)
		}
		if silent := admit.Check(w, &workflow.Site{}); silent != nil {
			t.Errorf("a silent site refused: %v", silent)
		}
	}
}

func TestCeiling(t *testing.T) {
	for want, template := range map[string]workflow.Template{
		"900G 1h0m0s": {Resources: workflow.Resources{Nodes: 1, Cores: 8}},
		"100G 1h0m0s": {Resources: workflow.Resources{Nodes: 2, Cores: 8}},
		"3G 1m0s":     {Retry: workflow.Retry{MaxMemory: 3 * gib, MaxWalltime: time.Minute}},
		"0B 0s":       {Queue: "gpu"},
	} {
		if got := fmt.Sprint(admit.Ceiling(&template, &site)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
