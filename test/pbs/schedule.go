package pbs

import (
	"fmt"
	"strings"
	"time"
)

// schedule starts all that fits, oldest first. Like the stock scheduler, it ignores priorities.
func (s *Server) schedule() {
	if s.health != Up {
		return
	}
	for _, whole := range s.jobs {
		for _, j := range whole.parts() {
			if j.phase != queued || j.held() {
				continue
			}
			if j.comment = s.obstacle(j); j.comment == "" {
				s.start(j)
			} else if !s.Torque { // where the other elements are alike, and show their array's comment
				whole.comment = j.comment
				break
			}
		}
	}
}

func (s *Server) obstacle(j *job) string {
	const lack = "%s: Insufficient amount of resource: %s"
	scarce := "ncpus"
	if j.memory > nodeMemory {
		scarce = "mem"
	}
	switch {
	case s.queue(j.queue).Stopped:
		return "Not Running: Queue not started."
	case s.place(j, func(*node) node { return node{} }) == nil:
		return fmt.Sprintf(lack, "Can Never Run", scarce)
	}
	if j.hosts = s.place(j, func(n *node) node { return *n }); j.hosts == nil {
		return fmt.Sprintf(lack, "Not Running", scarce)
	}
	return ""
}

// place finds a node for each chunk, or returns nothing.
func (s *Server) place(j *job, load func(*node) node) (hosts []*node) {
	for _, n := range s.nodes {
		for used := load(n); !used.down; {
			if used.take(j, 1); used.cores > CoresPerNode || used.memory > nodeMemory {
				break
			}
			if hosts = append(hosts, n); len(hosts) == j.chunks {
				return hosts
			}
			if j.scatter {
				break
			}
		}
	}
	return nil
}

func (s *Server) start(j *job) {
	const when = "Mon Jan 02 at 15:04"
	for _, n := range j.hosts {
		n.take(j, 1)
	}
	j.phase, j.started = running, time.Now()
	j.comment = fmt.Sprintf("Job run at %s on %s", j.started.Format(when), j.eachHost("(%s:ncpus=%d)"))
	if array := j.array; array != nil {
		array.phase, array.started, array.comment = running, j.started, "Job Array Began at "+j.started.Format(when)
	}
	s.launch(j)
}

// eachHost formats the node and the cores of each chunk.
func (j *job) eachHost(format string) string {
	var chunks []string
	for _, n := range j.hosts {
		chunks = append(chunks, fmt.Sprintf(format, n.name, j.cores))
	}
	return strings.Join(chunks, "+")
}
