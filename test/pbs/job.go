package pbs

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A request is what was asked of a job. Each element of an array has its own copy.
type request struct {
	resources
	name, queue, account, arguments, indices string
	script                                   []byte
	variables                                []string
	shell, workdir                           string
	stdout, stderr, join, keep               string
	priority                                 int
	rerunnable, userHold, systemHold         bool
	away                                     bool // on another server
	created                                  time.Time
}

type phase uint8

const (
	queued phase = iota
	running
	over
)

// A doom is why a job is being killed.
type doom uint8

const (
	spared doom = iota
	deleted
	overtime
	nodeLost
)

// A job is a plain job, an array, or an element of one. An array is running from its
// first start until its last element is over.
type job struct {
	request
	id            string
	number, index int
	array         *job
	elements      []*job
	ended         int // of the elements

	phase    phase
	doom     doom
	exit     *int
	comment  string
	runs     int
	started  time.Time
	hosts    []*node // one for each chunk
	sessions []int
	copies   int // of the script that are running
}

// parts are the jobs that run for this one.
func (j *job) parts() []*job {
	if j.elements != nil {
		return j.elements
	}
	return []*job{j}
}

func (j *job) held() bool { return j.userHold || j.systemHold }

// edit changes a job, and the elements that it has.
func (j *job) edit(change func(*request)) {
	change(&j.request)
	for _, element := range j.elements {
		change(&element.request)
	}
}

func (s *Server) enqueue(r request, indices []int) *job {
	j := &job{request: r, number: s.next, id: fmt.Sprint(s.next, ".", s.Name)}
	s.next++
	for _, index := range indices {
		j.id = fmt.Sprintf("%d[].%s", j.number, s.Name)
		element := &job{request: r, number: j.number, index: index, array: j, id: fmt.Sprintf("%d[%d].%s", j.number, index, s.Name)}
		if s.Torque {
			element.name += fmt.Sprint("-", index)
		}
		j.elements, s.byID[element.id] = append(j.elements, element), element
	}
	s.jobs, s.byID[j.id] = append(s.jobs, j), j
	return j
}

// end makes a job history, with its array if it was the last.
func (s *Server) end(j *job) {
	j.phase = over
	if array := j.array; array != nil {
		if j.exit != nil {
			// It tells only of the last element to end: 2 for a negative status, 0, or 1.
			array.exit = &[]int{2, 0, 1}[cmp.Compare(*j.exit, 0)+1]
		}
		if array.ended++; array.ended == len(array.elements) {
			s.end(array)
		}
	} else if !s.History {
		s.forget(j)
	}
}

func (s *Server) forget(j *job) {
	if s.byID[j.id] != j {
		return
	}
	s.jobs = slices.DeleteFunc(s.jobs, func(other *job) bool { return other == j })
	delete(s.byID, j.id)
	for _, element := range j.elements {
		delete(s.byID, element.id)
	}
}

// purged reports an element that has left a Torque which keeps no completed jobs.
func (s *Server) purged(j *job) bool { return s.Torque && !s.History && j.phase == over }

var jobID = regexp.MustCompile(`^(\d+)(\[([-\d:]*)\])?(?:\.([^@]+))?(?:@.+)?$`)

// find returns the job that an id names, or the elements of a range such as 9[1-3].
func (s *Server) find(id string) (jobs []*job) {
	m := jobID.FindStringSubmatch(id)
	if m == nil || m[4] != "" && !strings.HasPrefix(s.Name+".", m[4]+".") {
		return nil
	}
	if j := s.byID[m[1]+m[2]+"."+s.Name]; j != nil && !s.purged(j) {
		return []*job{j}
	}
	if array := s.byID[m[1]+"[]."+s.Name]; array != nil && !s.Torque {
		return array.within(m[3])
	}
	return nil
}

func (j *job) within(ranges string) (elements []*job) {
	wanted := map[int]bool{}
	for _, index := range parseIndices(ranges) {
		wanted[index] = true
	}
	return slices.DeleteFunc(slices.Clone(j.elements), func(e *job) bool { return !wanted[e.index] })
}

var indexRange = regexp.MustCompile(`^(\d{1,6})(?:-(\d{1,6})(?::([1-9]\d*))?)?$`)

// parseIndices reads a list such as 1,4-8:2. It returns nothing if that is malformed.
func parseIndices(list string) (indices []int) {
	for item := range strings.SplitSeq(list, ",") {
		m := indexRange.FindStringSubmatch(item)
		if m == nil {
			return nil
		}
		first, _ := strconv.Atoi(m[1])
		step, _ := strconv.Atoi(m[3])
		last, err := strconv.Atoi(m[2])
		if err != nil {
			last = first
		}
		for i := first; i <= last; i += max(step, 1) {
			indices = append(indices, i)
		}
	}
	return indices
}
