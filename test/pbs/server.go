// Package pbs stands in for OpenPBS 23.06 and for Torque, faults included. It runs jobs
// as real processes on pretend nodes, and refuses whatever it does not model.
package pbs

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"sync"
	"syscall"

	"sluice/test/pbs/wire"
)

// ClientPackage is the program that Start needs.
const ClientPackage = "sluice/test/pbs/client"

// The size of the cluster.
const (
	Nodes        = 4
	CoresPerNode = 8
	nodeMemory   = 16000 << 20
)

// A Config chooses the kind of server.
type Config struct {
	Torque bool
	// History keeps the jobs that have ended: job_history_enable, or Torque's keep_completed.
	History bool
	Name    string // "head" by default
	// ShortNames limits a job's name to 15 characters, as PBS did until version 13.
	ShortNames bool
}

// A Server is one cluster. Its queues are workq, the default; small, with at most
// 2 cores and 10 minutes; stopped, which runs nothing; and route, which leads to workq.
type Server struct {
	Config
	dir, user string
	listener  net.Listener
	processes sync.WaitGroup

	mu      sync.Mutex
	changed *sync.Cond
	queues  []*Queue
	nodes   []*node
	jobs    []*job
	byID    map[string]*job // with the elements of arrays
	next    int
	health  Health
	fault   func(Call) *Fault
	calls   []Call
}

var commands = map[string]func(*call){
	"qsub": (*call).qsub, "qstat": (*call).qstat, "qselect": (*call).qselect, "pbsnodes": (*call).pbsnodes,
	"qdel": (*call).qdel, "qhold": (*call).qhold, "qrls": (*call).qrls, "qsig": (*call).qsig,
	"qalter": (*call).qalter, "qmove": (*call).qmove, "pbsdsh": (*call).pbsdsh,
}

// Start serves from an empty folder, on the same file system as the built client.
func Start(dir, client string, config Config) (*Server, error) {
	me, err := user.Current()
	if err != nil {
		return nil, err
	}
	config.Name = cmp.Or(config.Name, "head")
	s := &Server{Config: config, dir: dir, user: me.Username, queues: defaultQueues(), byID: map[string]*job{}}
	s.changed = sync.NewCond(&s.mu)
	for n := 1; n <= Nodes; n++ {
		s.nodes = append(s.nodes, &node{name: fmt.Sprint("n", n)})
	}
	err = errors.Join(os.Mkdir(s.Bin(), 0o755), os.Mkdir(s.Home(), 0o755), os.Mkdir(s.spool(""), 0o755))
	for name := range commands {
		err = errors.Join(err, os.Link(client, filepath.Join(s.Bin(), name)))
	}
	if err != nil {
		return nil, err
	}
	if s.listener, err = net.Listen("unix", filepath.Join(s.Bin(), wire.Socket)); err != nil {
		return nil, err
	}
	go func() {
		for conn, err := s.listener.Accept(); err == nil; conn, err = s.listener.Accept() {
			go s.serve(conn)
		}
	}()
	return s, nil
}

// Bin is the folder of the commands.
func (s *Server) Bin() string { return filepath.Join(s.dir, "bin") }

// Home is where jobs start.
func (s *Server) Home() string { return filepath.Join(s.dir, "home") }

func (s *Server) spool(name string) string { return filepath.Join(s.dir, "spool", name) }

// update makes a change, and starts the jobs that then can.
func (s *Server) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.schedule()
	s.changed.Broadcast()
}

// Stop kills every job.
func (s *Server) Stop() {
	s.listener.Close()
	s.update(func() {
		s.health = Down
		for _, j := range s.byID {
			j.signal(syscall.SIGKILL)
		}
	})
	s.processes.Wait()
}
