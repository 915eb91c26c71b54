package pbs

import (
	"fmt"
	"slices"
	"time"
)

const defaultQueue = "workq"

// A Queue has no limit where a field is zero.
type Queue struct {
	name              string
	Disabled, Stopped bool
	RoutesTo          string
	MaxCores          int
	MaxWalltime       time.Duration
	// MaxQueued is the limit for each user, and MaxQueuable the older one for all. Each element counts.
	MaxQueued, MaxQueuable int
}

func defaultQueues() []*Queue {
	return []*Queue{
		{name: defaultQueue},
		{name: "small", MaxCores: 2, MaxWalltime: 10 * time.Minute},
		{name: "stopped", Stopped: true},
		{name: "route", RoutesTo: defaultQueue},
	}
}

func (s *Server) queue(name string) *Queue {
	if i := slices.IndexFunc(s.queues, func(q *Queue) bool { return name == q.name || name == q.name+"@"+s.Name }); i >= 0 {
		return s.queues[i]
	}
	return nil
}

// admit returns the queue in which some jobs end up that are sent to one.
func (s *Server) admit(name string, r resources, count int) (string, *refusal) {
	q := s.queue(name)
	if q == nil {
		return "", unknownQueue
	}
	count += s.population(q)
	switch {
	case q.Disabled:
		return "", queueDisabled
	case exceeds(r.chunks*r.cores, q.MaxCores) || exceeds(r.walltime, q.MaxWalltime):
		return "", overLimits
	case exceeds(count, q.MaxQueued):
		return "", userFull
	case exceeds(count, q.MaxQueuable):
		return "", queueFull
	case q.RoutesTo != "":
		return s.admit(q.RoutesTo, r, count)
	}
	return q.name, nil
}

func exceeds[T int | time.Duration](amount, limit T) bool { return limit > 0 && amount > limit }

func (s *Server) population(q *Queue) (count int) {
	for _, j := range s.byID {
		if j.elements == nil && j.phase != over && j.queue == q.name {
			count++
		}
	}
	return count
}

func (s *Server) describeQueue(q *Queue) record {
	r := record{id: q.name}
	r.add("queue_type", map[bool]string{false: "Execution", true: "Route"}[q.RoutesTo != ""])
	r.add("total_jobs", fmt.Sprint(s.population(q)))
	r.add("route_destinations", q.RoutesTo)
	r.addIf(q.MaxQueuable > 0, "max_queuable", fmt.Sprint(q.MaxQueuable))
	r.addIf(q.MaxQueued > 0 && !s.Torque, "max_queued", fmt.Sprintf("[u:PBS_GENERIC=%d]", q.MaxQueued))
	r.addIf(q.MaxQueued > 0 && s.Torque, "max_user_queuable", fmt.Sprint(q.MaxQueued))
	r.addIf(q.MaxCores > 0, dialect(s, "resources_max.ncpus", "resources_max.procct"), fmt.Sprint(q.MaxCores))
	r.addIf(q.MaxWalltime > 0, "resources_max.walltime", clock(q.MaxWalltime))
	r.add("enabled", truth(!q.Disabled))
	r.add("started", truth(!q.Stopped))
	return r
}
