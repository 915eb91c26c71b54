package rpc

import (
	"context"
	"crypto/tls"
	"net"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/peer"
)

const (
	lobbyRoom      = 128
	maxHeaderBytes = 16 << 10
	handshakeLimit = 20 * time.Second
	// shortestPing is the least that gRPC's clients can be set to, less some slack.
	shortestPing = 5 * time.Second
)

// NetworkDoor makes a door of a TCP listener that anyone can reach.
func NetworkDoor(listener net.Listener, config *tls.Config, identify func(context.Context) (Caller, error)) Door {
	strangers := &lobby{Listener: listener}
	return Door{
		Listener: strangers,
		Options: []grpc.ServerOption{
			grpc.Creds(credentials.NewTLS(config)), grpc.ConnectionTimeout(handshakeLimit), grpc.MaxHeaderListSize(maxHeaderBytes),
			grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: shortestPing, PermitWithoutStream: true}),
		},
		Identify: func(ctx context.Context) (Caller, error) {
			caller, err := identify(ctx)
			if from, ok := peer.FromContext(ctx); ok && err == nil {
				strangers.letThrough(from.Addr)
			}
			return caller, err
		},
	}
}

// A lobby bounds the connections that have yet to show credentials, so that they
// cannot use up the engine's descriptors or memory.
type lobby struct {
	net.Listener
	mu      sync.Mutex
	waiting []net.Conn // oldest first
}

// Accept makes room at the cost of the host with the most connections, so that a
// flood from one does not shut out the others.
func (l *lobby) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting = append(l.waiting, conn); len(l.waiting) > lobbyRoom {
		counts, most := map[string]int{}, 0
		for _, each := range l.waiting {
			host := ipOf(each.RemoteAddr())
			counts[host]++
			most = max(most, counts[host])
		}
		i := slices.IndexFunc(l.waiting, func(each net.Conn) bool { return counts[ipOf(each.RemoteAddr())] == most })
		_ = l.waiting[i].Close()
		l.waiting = slices.Delete(l.waiting, i, i+1)
	}
	return conn, nil
}

func (l *lobby) letThrough(from net.Addr) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = slices.DeleteFunc(l.waiting, func(each net.Conn) bool { return each.RemoteAddr() == from })
}

// Close hangs up on strangers, for whom a graceful stop would otherwise wait.
func (l *lobby) Close() error {
	err := l.Listener.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.waiting {
		_ = conn.Close()
	}
	return err
}

func ipOf(address net.Addr) string {
	host, _, _ := net.SplitHostPort(address.String())
	return host
}
