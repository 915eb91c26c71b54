package slurm

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sluice/internal/workflow"
)

// Offer asks for the cluster's partitions and limits.
func (c Cluster) Offer(ctx context.Context) (workflow.Offer, error) {
	config, err := c.run(ctx, "scontrol", "show", "config")
	if err != nil {
		return workflow.Offer{}, err
	}
	partitions, err := c.run(ctx, "sinfo", "--noheader", "--all", "--exact", "--format=%P|%l|%D|%c|%m|%G|%a|%t")
	if err != nil {
		return workflow.Offer{}, err
	}
	offer := parseConfig(config)
	offer.Queues = parsePartitions(partitions)
	return offer, nil
}

var (
	arrayLimit    = regexp.MustCompile(`(?m)(?:^MaxArraySize\s*=\s*|max_array_tasks=)(\d+)`)
	hasAccounting = regexp.MustCompile(`(?m)^AccountingStorageType\s*=\s*accounting_storage/slurmdbd`)
	partitionLine = regexp.MustCompile(`^([^|*]+)(\*?)\|([^|]*)\|(\d+)\|(\d+)\+?\|(\d+)\+?\|([^|\n]*)(?:\|(\w+)\|(\S+))?`)
	unusable      = regexp.MustCompile(`^(down|drain|drng|fail|maint|inval|futr|unk)|[*$]$`)
	gpuCount      = regexp.MustCompile(`(?:^|,)gpu:(?:[^:,(]+:)*(\d+)`)
)

func parseConfig(config string) workflow.Offer {
	offer := workflow.Offer{Accounting: hasAccounting.MatchString(config)}
	for _, m := range arrayLimit.FindAllStringSubmatch(config, -1) {
		// Zero turns arrays off.
		if limit := max(1, number(m[1])); offer.MaxArray == 0 || limit < offer.MaxArray {
			offer.MaxArray = limit
		}
	}
	return offer
}

func parsePartitions(out string) []workflow.Queue {
	var queues []workflow.Queue
	for line := range strings.Lines(out) {
		m := partitionLine.FindStringSubmatch(line)
		if m == nil {
			continue
		}
		i := slices.IndexFunc(queues, func(q workflow.Queue) bool { return q.Name == m[1] })
		if i < 0 {
			i = len(queues)
			limit := m[3]
			if strings.Count(limit, ":") == 1 {
				limit = "0:" + limit // minutes and seconds
			}
			walltime, _ := workflow.ParseDuration(limit) // "infinite" is no limit
			queues = append(queues, workflow.Queue{Name: m[1], Default: m[2] != "", MaxWalltime: walltime, Closed: "all its nodes are down or drained"})
		}
		nodes := workflow.NodeKind{Count: number(m[4]), Cores: number(m[5])}
		// A node whose memory was never configured claims 1 MiB.
		if memory := number(m[6]); memory > 1 {
			nodes.Memory = workflow.Size(memory) * workflow.MiB
		}
		for _, gpus := range gpuCount.FindAllStringSubmatch(m[7], -1) {
			nodes.GPUs += number(gpus[1])
		}
		q := &queues[i]
		if m[8] == "down" || m[8] == "inact" {
			q.Closed = "it is down"
		} else if !unusable.MatchString(m[9]) {
			q.Closed = ""
		}
		// Each state of its nodes has a line.
		if same := slices.IndexFunc(q.Nodes, func(n workflow.NodeKind) bool { return n.Amount() == nodes.Amount() }); same >= 0 {
			q.Nodes[same].Count += nodes.Count
		} else {
			q.Nodes = append(q.Nodes, nodes)
		}
	}
	return queues
}

func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
