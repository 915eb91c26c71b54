package pbs

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// eachJob acts on the live jobs that ids name, carrying on past failures.
// Only OpenPBS's qdel makes do with one connection.
func (c *call) eachJob(o options, ids []string, act func(*job) *refusal) {
	if len(ids) == 0 {
		c.usage("no job identifier")
	}
	shared := c.request.Name == "qdel" && !c.Torque
	if shared && !c.connect() {
		return
	}
	for _, id := range ids {
		if !jobID.MatchString(id) {
			c.fail(1, "illegally formed job identifier: %s", id)
			continue
		}
		if !shared && !c.connect() {
			continue
		}
		jobs := c.find(id)
		if o.has('t') && len(jobs) == 1 {
			jobs = jobs[0].within(o.last('t'))
		}
		if len(jobs) == 0 {
			c.refuse(unknownJob, id)
		}
		for _, j := range jobs {
			why := c.whyOver(j)
			if why == nil {
				why = act(j)
			}
			if why != nil && len(jobs) == 1 { // a range passes over the elements that it does not suit
				c.refuse(why, id)
			}
		}
	}
}

func (s *Server) whyOver(j *job) *refusal {
	switch {
	case j.phase != over:
		return nil
	case s.Torque:
		return badState
	case j.array != nil && j.array.phase != over:
		return finishedSubjob
	}
	return finished
}

// eachWhole is eachJob for the commands that OpenPBS refuses to apply to an element.
func (c *call) eachWhole(o options, ids []string, act func(*job) *refusal) {
	c.eachJob(o, ids, func(j *job) *refusal {
		if j.array != nil && !c.Torque {
			return invalidRequest
		}
		return act(j)
	})
}

var elementID = regexp.MustCompile(`\[\d`)

func (c *call) qdel() {
	o, ids, ok := c.options("W:", "t:")
	if !ok {
		return
	}
	if !c.Torque && len(ids) > 1 && slices.ContainsFunc(ids, elementID.MatchString) {
		c.fail(183, "Premature end of message") // OpenPBS 23.06 may crash, or leave some of them
		return
	}
	c.eachJob(o, ids, func(whole *job) *refusal {
		for _, j := range whole.parts() {
			if j.phase == queued {
				j.doom = deleted
				c.end(j)
			} else if c.terminate(j, deleted); slices.Contains(o['W'], "force") {
				j.signal(syscall.SIGKILL)
			}
		}
		if whole.elements != nil {
			whole.doom = deleted
		}
		return nil
	})
}

func (c *call) qhold() { c.setHold(true) }

func (c *call) qrls() { c.setHold(false) }

func (c *call) setHold(held bool) {
	if o, ids, ok := c.options("h:", "h:t:"); ok {
		c.eachWhole(o, ids, func(j *job) *refusal {
			if o.has('h') && o.last('h') != "u" {
				return unauthorized
			}
			j.edit(func(r *request) { r.userHold = held })
			return nil
		})
	}
}

func (c *call) qsig() {
	o, ids, ok := c.options("s:", "s:")
	if !ok {
		return
	}
	name := "TERM"
	if o.has('s') {
		name = strings.TrimPrefix(o.last('s'), "SIG")
	}
	number, _ := strconv.Atoi(name)
	signal := max(unix.SignalNum("SIG"+name), syscall.Signal(number))
	c.eachJob(o, ids, func(whole *job) *refusal {
		switch {
		case name == "suspend" || name == "resume":
			return unauthorized
		case whole.phase != running || whole.elements != nil && (c.Torque || whole.held()):
			return badState
		case signal == 0:
			return unknownSignal
		}
		for _, j := range whole.parts() {
			j.signal(signal)
		}
		return nil
	})
}

func (c *call) qalter() {
	o, ids, ok := c.options("p:", "p:t:")
	if !ok {
		return
	}
	if err := c.checkValues(o); err != nil {
		c.usage(err.Error())
		return
	}
	priority, _ := strconv.Atoi(o.last('p'))
	c.eachWhole(o, ids, func(j *job) *refusal {
		j.edit(func(r *request) { r.priority = priority })
		return nil
	})
}

func (c *call) qmove() {
	o, operands, ok := c.options("", "")
	if !ok {
		return
	}
	c.eachWhole(o, operands[min(1, len(operands)):], func(j *job) *refusal {
		switch {
		case j.phase == running && (j.elements == nil || !j.held()):
			return badState
		case slices.ContainsFunc(j.elements, func(e *job) bool { return e.phase == running }):
			return invalidRequest
		}
		queue, why := c.admit(operands[0], j.resources, len(j.parts()))
		if why == nil && c.Torque {
			j.queue = queue // an array's elements are jobs of their own, and stay
		} else if why == nil {
			j.edit(func(r *request) { r.queue = queue })
		}
		return why
	})
}
