// Package tcp opens ports for the cluster's other hosts, and finds the way to them.
package tcp

import (
	"context"
	"errors"
	"net"
	"os"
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

// Reach lists the addresses at which other hosts may find a listener.
func Reach(listener net.Listener) (addresses []string) {
	for _, host := range Hosts(listener) {
		addresses = append(addresses, Endpoint{host, Bound(listener).Port}.String())
	}
	return addresses
}

// Hosts is Reach without the port.
func Hosts(listener net.Listener) []string {
	if ip := listener.Addr().(*net.TCPAddr).IP; !ip.IsUnspecified() {
		return []string{ip.String()}
	}
	return ownAddresses()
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
