package pbs

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sluice/internal/workflow"
)

var noNodes = regexp.MustCompile(`Server has no node list`)

// Offer asks for the server's queues, nodes and limits.
func (c Cluster) Offer(ctx context.Context) (workflow.Offer, error) {
	// Even a history can be turned off, or a job erased from it, at any time.
	offer := workflow.Offer{Forgetful: true}
	f, err := c.flavour(ctx)
	if err != nil {
		return offer, err
	}
	server, err := c.server(ctx)
	if err != nil {
		return offer, err
	}
	queues, err := c.query(ctx, queueHeading, nil, "qstat", "-Q", "-f")
	if err != nil {
		return offer, err
	}
	all := "-av" // with each virtual node
	if f.torque {
		all = "-a"
	}
	nodes, err := c.query(ctx, nodeHeading, noNodes, "pbsnodes", all)
	if err != nil {
		return offer, err
	}
	offer.MaxArray = cmp.Or(server.number("max_array_size"), server.number("max_job_array_size"))
	offer.Queues = layout{server, queues, slices.DeleteFunc(nodes, func(n record) bool { return !n.has("state") })}.offered()
	return offer, nil
}

type layout struct {
	server        record
	queues, nodes []record
}

// offered is empty for a cluster that makes its nodes on demand, so nothing is refused there.
func (l layout) offered() (queues []workflow.Queue) {
	if len(l.nodes) == 0 {
		return nil
	}
	for _, q := range l.queues {
		queue := l.reach(q, map[string]bool{})
		queue.Name, queue.Default = q.name, q.name == l.server.get("default_queue")
		queue.Closed = l.closure(q)
		queues = append(queues, queue)
	}
	return queues
}

var unusable = regexp.MustCompile(`down|offline|[sS]tale|unknown`)

func (l layout) closure(q record) string {
	switch {
	case q.get("started") == "False":
		return "it is not started"
	case !slices.ContainsFunc(l.nodes, func(n record) bool { return !unusable.MatchString(n.get("state")) }):
		return "all nodes are down or offline"
	}
	return ""
}

// reach is the most that a queue can give. That of a routing queue comes from its destinations.
func (l layout) reach(q record, seen map[string]bool) workflow.Queue {
	seen[q.name] = true
	walltime, _ := workflow.ParseDuration(cmp.Or(q.get("resources_max.walltime"), l.server.get("resources_max.walltime")))
	own := workflow.Queue{MaxWalltime: walltime, Nodes: l.kinds(q)}
	var routed workflow.Queue
	for name := range strings.SplitSeq(q.get("route_destinations"), ",") {
		i := slices.IndexFunc(l.queues, func(other record) bool { return other.name == name })
		if i < 0 { // none, or one on another server
			return own
		} else if seen[name] {
			continue
		}
		next := l.reach(l.queues[i], seen)
		if routed.Nodes == nil || routed.MaxWalltime > 0 && (next.MaxWalltime == 0 || next.MaxWalltime > routed.MaxWalltime) {
			routed.MaxWalltime = next.MaxWalltime
		}
		for _, kind := range next.Nodes {
			if !slices.Contains(routed.Nodes, kind) {
				routed.Nodes = append(routed.Nodes, kind)
			}
		}
	}
	if routed.Nodes == nil {
		return own
	}
	routed.MaxWalltime = atMost(cmp.Or(routed.MaxWalltime, walltime), walltime)
	return routed
}

// kinds counts a queue's hosts, each no larger than one job may be.
func (l layout) kinds(q record) (kinds []workflow.NodeKind) {
	nodes := slices.DeleteFunc(slices.Clone(l.nodes), func(n record) bool { return !serves(n, q) })
	if len(nodes) == 0 { // by some rule that is not known here
		nodes = l.nodes
	}
	var names []string
	hosts := map[string]workflow.Amount{}
	for _, n := range nodes {
		name := cmp.Or(n.get("resources_available.host"), n.name)
		if _, known := hosts[name]; !known {
			names = append(names, name)
		}
		hosts[name] = hosts[name].Plus(1, amountOf(n))
	}
	limit := func(resource string) string {
		return cmp.Or(q.get("resources_max."+resource), l.server.get("resources_max."+resource))
	}
	cores, _ := strconv.Atoi(limit("ncpus"))
	gpus, _ := strconv.Atoi(limit("ngpus"))
	for _, name := range names {
		host := hosts[name]
		kind := workflow.NodeKind{Cores: atMost(host.Cores, cores), GPUs: atMost(host.GPUs, gpus), Memory: atMost(host.Memory, size(limit("mem")))}
		i := slices.IndexFunc(kinds, func(k workflow.NodeKind) bool { return k.Amount() == kind.Amount() })
		if i < 0 {
			i, kinds = len(kinds), append(kinds, kind)
		}
		kinds[i].Count++
	}
	return kinds
}

// serves knows the three usual ways to tie nodes to a queue.
func serves(node, q record) bool {
	lists := func(list, word string) bool { return slices.Contains(strings.Split(list, ","), word) }
	for attribute, value := range q.attributes {
		resource, inChunk := strings.CutPrefix(attribute, "default_chunk.")
		if label := inChunk && (value[0] < '0' || value[0] > '9'); label && !lists(node.get("resources_available."+resource), value) {
			return false
		}
	}
	if property := q.get("resources_default.neednodes"); property != "" {
		return lists(node.get("properties"), property)
	}
	return node.get("queue") == q.name || !node.has("queue") && q.get("hasnodes") != "True"
}

var physicalMemory = regexp.MustCompile(`\bphysmem=(\w+)`)

func amountOf(node record) workflow.Amount {
	memory := node.get("resources_available.mem")
	if m := physicalMemory.FindStringSubmatch(node.get("status")); m != nil {
		memory = m[1]
	}
	return workflow.Amount{
		Cores:  cmp.Or(node.number("resources_available.ncpus"), node.number("np")),
		GPUs:   cmp.Or(node.number("resources_available.ngpus"), node.number("gpus")),
		Memory: size(memory),
	}
}

// size rounds down to what a request can name. It is zero if unknown.
func size(text string) workflow.Size {
	s, _ := workflow.ParseSize(text)
	return s / workflow.MiB * workflow.MiB
}

// atMost takes a limit of zero as none.
func atMost[T ~int | ~int64](amount, limit T) T { return min(amount, cmp.Or(limit, amount)) }
