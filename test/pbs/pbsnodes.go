package pbs

import (
	"fmt"
	"strings"
)

type node struct {
	name   string
	down   bool
	cores  int // in use
	memory int64
}

func (n *node) take(j *job, chunks int) {
	n.cores += chunks * j.cores
	n.memory += int64(chunks) * j.memory
}

func (c *call) pbsnodes() {
	o, operands, ok := c.options("avF:", "ax")
	if !ok {
		return
	}
	if len(operands) > 0 || !c.Torque && !o.has('a') || o.has('F') && o.last('F') != "json" {
		c.usage("only all nodes can be listed, as text, JSON or XML")
		return
	}
	if !c.connect() {
		return
	}
	var records []record
	for _, n := range c.nodes {
		records = append(records, c.describeNode(n))
	}
	switch {
	case o.has('F'):
		c.printJSON("nodes", records)
	case o.has('x'):
		c.printXML("Node", "name", records)
	default:
		for _, r := range records {
			fmt.Fprintln(&c.stdout, r.id)
			for _, a := range r.attributes {
				fmt.Fprintf(&c.stdout, "     %s = %s\n", a.name, a.value)
			}
			fmt.Fprintln(&c.stdout)
		}
	}
}

func (s *Server) describeNode(n *node) record {
	r, state, memory := record{id: n.name}, "free", fmt.Sprint(nodeMemory>>10, "kb")
	if n.down {
		state = "down"
	} else if n.cores == CoresPerNode {
		state = dialect(s, "job-busy", "job-exclusive")
	}
	if s.Torque {
		r.add("state", state)
		r.add("np", fmt.Sprint(CoresPerNode))
		r.add("ntype", "cluster")
		r.addIf(!n.down, "status", strings.Join([]string{"state=" + state, fmt.Sprint("ncpus=", CoresPerNode), "physmem=" + memory, "opsys=linux"}, ","))
		return r
	}
	r.add("Mom", n.name)
	r.add("ntype", "PBS")
	r.add("state", state)
	r.add("pcpus", "2")
	r.add("resources_available.arch", "linux")
	r.add("resources_available.host", n.name)
	r.add("resources_available.mem", memory)
	r.add("resources_available.ncpus", fmt.Sprint(CoresPerNode))
	r.add("resources_available.vnode", n.name)
	r.addIf(n.cores > 0, "resources_assigned.ncpus", fmt.Sprint(n.cores))
	r.add("sharing", "default_shared")
	return r
}
