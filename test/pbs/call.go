package pbs

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"net"
	"slices"
	"strings"

	"sluice/test/pbs/wire"
)

// A call is one command being carried out, with the server locked.
type call struct {
	*Server
	request        wire.Request
	to             *gob.Encoder
	from           *gob.Decoder
	number         int // in Server.calls
	stdout, stderr bytes.Buffer
	code           int
}

func (s *Server) serve(conn net.Conn) {
	defer conn.Close()
	c := &call{Server: s, to: gob.NewEncoder(conn), from: gob.NewDecoder(conn)}
	if c.from.Decode(&c.request) == nil {
		s.update(c.run)
		_ = c.to.Encode(wire.Reply{Stdout: c.stdout.Bytes(), Stderr: c.stderr.Bytes(), Code: c.code})
	}
}

func (c *call) run() {
	c.number, c.calls = len(c.calls), append(c.calls, Call{Name: c.request.Name, Args: c.request.Args, PID: c.request.PID})
	if slices.Equal(c.request.Args, []string{"--version"}) {
		if c.Torque {
			fmt.Fprintf(&c.stderr, "Version: %s\nCommit: 0\n", c.version())
		} else {
			fmt.Fprintln(&c.stdout, "pbs_version =", c.version())
		}
		return
	}
	var fault *Fault
	if c.fault != nil && c.request.Name != "pbsdsh" { // which talks to its node, not to the server
		fault = c.fault(c.calls[c.number])
	}
	if fault == nil || fault.After {
		commands[c.request.Name](c)
	}
	if fault != nil {
		c.stdout.Reset()
		c.stderr.Reset()
		c.fail(fault.Code, "%s", fault.Message)
	}
}

func (s *Server) version() string { return dialect(s, "23.06.06", "6.1.3") }

func dialect[T any](s *Server, pbs, torque T) T {
	if s.Torque {
		return torque
	}
	return pbs
}

func (c *call) fail(code int, format string, args ...any) {
	fmt.Fprintf(&c.stderr, c.request.Name+": "+format+"\n", args...)
	c.code = code
}

// ask turns to the command's process, which fails if that has been killed.
func (c *call) ask(wantsInput bool) (input []byte, err error) {
	c.mu.Unlock()
	defer c.mu.Lock()
	if err = c.to.Encode(wire.Reply{Pending: true, WantsInput: wantsInput}); err == nil {
		err = c.from.Decode(&input)
	}
	return input, err
}

// connect is a command's opening of one connection.
func (c *call) connect() bool {
	c.calls[c.number].Connections++
	for c.health == Frozen {
		c.changed.Wait()
	}
	if c.health == Up {
		return true
	}
	if c.Torque {
		c.fail(111, "cannot connect to server %s (errno=111) Connection refused", c.Name)
		return false
	}
	fmt.Fprintln(&c.stderr, "Connection refused")
	switch c.request.Name {
	case "qdel":
		fmt.Fprintln(&c.stderr, "Couldn't connect to cluster:", c.Name)
		c.code = 162
	case "pbsnodes":
		c.fail(1, "cannot connect to server %s, error=15010", c.Name)
	case "qstat":
		c.fail(255, "cannot connect to server %s (errno=15010)", c.Name)
	default:
		c.fail(162, "cannot connect to server %s (errno=15010)", c.Name)
	}
	return false
}

func (c *call) getenv(name string) (string, bool) {
	for _, entry := range slices.Backward(c.request.Env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value, true
		}
	}
	return "", false
}
