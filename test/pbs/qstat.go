package pbs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

func (c *call) qstat() {
	o, operands, ok := c.options("BEfF:Qtwx", "1BfQtu:x")
	if !ok {
		return
	}
	if o.has('F') && (!o.has('f') || o.has('w') || o.last('F') != "json") || (o.has('B') || o.has('Q')) && !o.has('f') {
		c.usage("conflicting options.")
		return
	}
	key, heading, records := "Jobs", "Job Id", []record(nil)
	switch {
	case o.has('B'):
		if key, heading = "Server", "Server"; c.connect() {
			records = []record{c.describeServer()}
		}
	case o.has('Q'):
		key, heading, records = "Queue", "Queue", c.queueRecords(operands)
	case !o.has('u') || o.last('u') == c.user: // who owns every job
		records = c.jobRecords(o, operands)
	}
	switch {
	case o.has('F'):
		c.printJSON(key, records)
	case o.has('x') && c.Torque && key == "Jobs":
		c.printXML("Job", "Job_Id", records)
	case o.has('f'):
		c.printFull(heading, records, o.has('w') || o.has('1'))
	default:
		c.printTable(records)
	}
}

func (s *Server) describeServer() record {
	r := record{id: s.Name}
	r.add("server_state", "Active")
	r.add("scheduling", "True")
	r.add("total_jobs", fmt.Sprint(len(s.jobs)))
	r.add("default_queue", defaultQueue)
	r.add("query_other_jobs", "True")
	r.add(dialect(s, "max_array_size", "max_job_array_size"), fmt.Sprint(maxArraySize))
	r.add("pbs_version", s.version())
	r.addIf(s.History && !s.Torque, "job_history_enable", "True")
	r.addIf(s.Torque, "keep_completed", map[bool]string{false: "0", true: "300"}[s.History])
	return r
}

func (c *call) queueRecords(names []string) (records []record) {
	if !c.connect() {
		return nil
	}
	for _, q := range c.queues {
		if len(names) == 0 || slices.Contains(names, q.name) {
			records = append(records, c.describeQueue(q))
		}
	}
	for _, name := range names {
		if c.queue(name) == nil {
			c.refuse(unknownQueue, name)
		}
	}
	return records
}

// jobRecords makes a request for each operand, or with -E one for all. A request
// says nothing of the ids that it lacks, unless it lacks them all.
func (c *call) jobRecords(o options, operands []string) (records []record) {
	if len(operands) == 0 {
		operands = []string{""}
	}
	size, history := 1, o.has('x') && !c.Torque
	if o.has('E') {
		size, operands = len(operands), slices.Sorted(slices.Values(operands))
	}
	for request := range slices.Chunk(operands, size) {
		if !c.connect() {
			continue
		}
		var jobs []*job
		var why *refusal
		for _, operand := range request {
			var found []*job
			found, why = c.lookUp(operand, history, len(request) == 1)
			jobs = append(jobs, found...)
		}
		if why != nil && len(jobs) == 0 {
			c.refuse(why, request[len(request)-1])
		}
		for _, j := range jobs {
			records = append(records, c.describeAll(j, o.has('t'), history)...)
		}
	}
	return records
}

// lookUp finds a job, or those of a queue. Only a lone id is followed to another server.
func (s *Server) lookUp(operand string, history, alone bool) ([]*job, *refusal) {
	if history && !s.History {
		return nil, noHistory
	}
	if !jobID.MatchString(operand) {
		if operand != "" && s.queue(operand) == nil {
			return nil, unknownQueue
		}
		return slices.DeleteFunc(s.visible(history), func(j *job) bool { return operand != "" && j.queue != operand }), nil
	}
	jobs := s.find(operand)
	switch {
	case len(jobs) == 0 || jobs[0].away && !history && !alone:
		return nil, unknownJob
	case cmp.Or(jobs[0].array, jobs[0]).phase == over && !history && !s.Torque:
		return nil, finished
	}
	return jobs, nil
}

func (s *Server) visible(history bool) []*job {
	return slices.DeleteFunc(slices.Clone(s.jobs), func(j *job) bool { return !history && (j.away || j.phase == over && !s.Torque) })
}

// describeAll describes a job, or with expand its elements too. Torque then leaves the array out.
func (s *Server) describeAll(j *job, expand, history bool) (records []record) {
	if !expand || !s.Torque || j.elements == nil {
		records = append(records, s.describe(j, history))
	}
	for _, element := range j.elements {
		if expand && !s.purged(element) {
			records = append(records, s.describe(element, history))
		}
	}
	return records
}

func (c *call) qselect() {
	o, operands, ok := c.options("N:q:s:Tu:x", "N:q:s:u:")
	if !ok {
		return
	}
	if err := c.checkValues(o); err != nil || len(operands) > 0 {
		c.usage(fmt.Sprint(err))
		return
	}
	if !c.connect() {
		return
	}
	if o.has('x') && !c.History {
		c.refuse(noHistory, "")
		return
	}
	for _, j := range c.visible(o.has('x')) {
		expand := o.has('T') || c.Torque
		for _, r := range c.describeAll(j, expand, o.has('x')) {
			matches := func(letter byte, value string) bool { return !o.has(letter) || o.last(letter) == value }
			if matches('N', r.get("Job_Name")) && matches('q', r.get("queue")) && matches('u', c.user) &&
				(!o.has('s') || strings.Contains(o.last('s'), r.get("job_state"))) && (!expand || !strings.Contains(r.id, "[]")) {
				fmt.Fprintln(&c.stdout, r.id)
			}
		}
	}
}
