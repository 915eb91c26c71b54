// Package tcp opens ports for the cluster's other hosts, and finds the way to them.
package tcp

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// ConnectLimit allows for one lost packet. Firewalls drop rather than refuse.
	ConnectLimit = 3 * time.Second
	// silenceLimit is how long a connection lasts once the other host has gone quiet.
	silenceLimit = 30 * time.Second
)

// Split takes apart HOST, :PORT or HOST:PORT. An empty host means every interface.
func Split(address string) (host, port string) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host = address
	}
	return host, cmp.Or(port, "0")
}

// Listen opens the address. If that has no port, it takes lastPort while that is free.
func Listen(address string, lastPort int) (net.Listener, error) {
	host, port := Split(address)
	if port == "0" {
		if listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(lastPort))); err == nil {
			return listener, nil
		}
	}
	return net.Listen("tcp", net.JoinHostPort(host, port))
}

// ListenBeside opens any port on the address's interface but the one that it names.
func ListenBeside(address string) (net.Listener, error) {
	host, spared := Split(address)
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil || strconv.Itoa(Port(listener)) != spared {
		return listener, err
	}
	defer listener.Close()
	return ListenBeside(address)
}

// Port is the one that a listener was given.
func Port(listener net.Listener) int { return listener.Addr().(*net.TCPAddr).Port }

// Reach lists the addresses at which other hosts may find a listener.
func Reach(listener net.Listener) (addresses []string) {
	bound := listener.Addr().(*net.TCPAddr)
	hosts := []string{bound.IP.String()}
	if bound.IP.IsUnspecified() {
		hosts = ownAddresses()
	}
	for _, host := range hosts {
		addresses = append(addresses, net.JoinHostPort(host, strconv.Itoa(bound.Port)))
	}
	return addresses
}

func ownAddresses() []string {
	name, _ := os.Hostname()
	hosts := []string{name}
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			hosts = append(hosts, network.IP.String())
		}
	}
	return hosts
}

// A Dialer makes a connection, as net.Dialer's DialContext does.
type Dialer func(ctx context.Context, network, address string) (net.Conn, error)

// Dial is the Dialer of plain connections.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: ConnectLimit, Control: func(_, _ string, socket syscall.RawConn) error {
		return socket.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(silenceLimit.Milliseconds())) // else it takes minutes
		})
	}}
	return dialer.DialContext(ctx, network, address)
}

// DialAny tries all of a host's addresses at once, and keeps the first that works.
func DialAny(ctx context.Context, addresses []string, dial Dialer) (net.Conn, error) {
	type result struct {
		conn net.Conn
		err  error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results, chosen := make(chan result), make(chan struct{})
	defer close(chosen)
	for _, address := range addresses {
		go func() {
			conn, err := dial(ctx, "tcp", address)
			select {
			case results <- result{conn, err}:
			case <-chosen:
				if err == nil {
					conn.Close()
				}
			}
		}()
	}
	failures := errors.New("no address answers")
	for range addresses {
		r := <-results
		if r.err == nil {
			return r.conn, nil
		}
		failures = errors.Join(failures, r.err)
	}
	return nil, failures
}
