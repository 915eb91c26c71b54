package pbs

import (
	"slices"
	"syscall"
)

// Health is whether the server answers. Running jobs carry on in any case.
type Health uint8

// The kinds of health.
const (
	Up Health = iota
	// Down refuses connections.
	Down
	// Frozen leaves commands waiting.
	Frozen
)

// SetHealth stops, freezes or restores the server.
func (s *Server) SetHealth(health Health) { s.update(func() { s.health = health }) }

// SetHistory switches the keeping of ended jobs. Switching it off drops those that were kept.
func (s *Server) SetHistory(on bool) {
	s.update(func() {
		s.History = on
		for _, j := range slices.Clone(s.jobs) {
			if j.phase == over && !on {
				s.forget(j)
			}
		}
	})
}

// Expire ends a running job as if its walltime were over.
func (s *Server) Expire(id string) { s.update(func() { s.terminate(s.byID[id], overtime) }) }

// A Call is a command that was run.
type Call struct {
	Name        string
	Args        []string
	PID         int
	Connections int
}

// Calls lists the commands so far, with those that are still waiting.
func (s *Server) Calls() (calls []Call) {
	s.update(func() { calls = slices.Clone(s.calls) })
	return calls
}

// A Fault replaces all that a command says.
type Fault struct {
	Message string
	Code    int
	// After lets the command take effect first.
	After bool
}

// Disturb has choose asked about each command, one at a time. Nil leaves the command alone.
func (s *Server) Disturb(choose func(Call) *Fault) { s.update(func() { s.fault = choose }) }

// EditQueue changes a queue's settings.
func (s *Server) EditQueue(name string, edit func(*Queue)) { s.update(func() { edit(s.queue(name)) }) }

// Renumber sets the next job's number, as when the numbers wrap.
func (s *Server) Renumber(next int) { s.update(func() { s.next = next }) }

// Lose drops every trace of a job, and kills it if it runs.
func (s *Server) Lose(id string) {
	s.update(func() {
		j := s.byID[id]
		for _, part := range j.parts() {
			part.signal(syscall.SIGKILL)
		}
		s.forget(j)
	})
}

// HoldAsSystem puts a hold on a job that its owner cannot lift, or takes it off.
func (s *Server) HoldAsSystem(id string, held bool) {
	s.update(func() { s.byID[id].edit(func(r *request) { r.systemHold = held }) })
}

// MoveAway hands a job to a peer server, where it lives on under the same id.
func (s *Server) MoveAway(id string) {
	s.update(func() { s.byID[id].edit(func(r *request) { r.away, r.queue = true, defaultQueue }) })
}

// RunAgain starts a second copy of a running job, as a restarted server does with
// a job whose start it had not seen confirmed. The job lasts as long as either copy.
func (s *Server) RunAgain(id string) { s.update(func() { s.launch(s.byID[id]) }) }

// FailNode kills the jobs of a node for good. Those that are rerunnable are queued again.
func (s *Server) FailNode(name string) {
	s.update(func() {
		n := s.nodes[slices.IndexFunc(s.nodes, func(n *node) bool { return n.name == name })]
		n.down = true
		for _, j := range s.byID {
			if j.phase == running && slices.Contains(j.hosts, n) {
				j.doom = nodeLost
				j.signal(syscall.SIGKILL)
			}
		}
	})
}
