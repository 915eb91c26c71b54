package daemon

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"sync"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"

	"sluice/internal/control/home"
	"sluice/internal/presentation/rpc"
)

// A nodesDoor lets the user in from other hosts that share the home. Its port opens
// before there is a server, so that they can tell a starting engine from none.
type nodesDoor struct {
	home  home.Home
	lease *home.Lease

	mu       sync.Mutex
	server   *rpc.Server
	listener net.Listener
	config   *tls.Config
	shut     func()
	closed   bool
	trouble  error
}

// servedBy takes effect at the next Apply.
func (d *nodesDoor) servedBy(server *rpc.Server) annex {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.server = server
	return d
}

// review is Apply for those who can only log its failure.
func (d *nodesDoor) review() {
	if err := d.Apply(home.Config{}); err != nil {
		slog.Warn("a port stays shut until `sluice reload` works", "error", err)
	}
}

func (d *nodesDoor) Apply(home.Config) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed || d.shut != nil || !d.home.Shared() {
		return nil
	}
	if d.listener == nil {
		if d.listener, d.config, err = d.lease.ListenForNodes(); err != nil {
			d.trouble = fmt.Errorf("other login nodes cannot reach this engine: %w", err)
			return d.trouble
		}
		d.trouble = nil
		slog.Info("listening for other login nodes", "address", d.listener.Addr())
	}
	if d.server != nil {
		d.shut = d.server.Open(rpc.NetworkDoor(d.listener, d.config, ownerOnItsHost(home.UserName())))
	}
	return nil
}

// ownerOnItsHost takes the host's name from the certificate, which TLS has checked.
func ownerOnItsHost(user string) func(context.Context) (rpc.Caller, error) {
	return func(ctx context.Context) (rpc.Caller, error) {
		from, _ := peer.FromContext(ctx)
		host := from.AuthInfo.(credentials.TLSInfo).State.VerifiedChains[0][0].Subject.CommonName
		return rpc.Caller{Name: user + "@" + host, Role: rpc.Owner}, nil
	}
}

func (*nodesDoor) Wanted() bool { return false }

func (d *nodesDoor) Trouble() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.trouble
}

func (d *nodesDoor) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.shut != nil {
		d.shut()
	} else if d.listener != nil {
		_ = d.listener.Close()
	}
	d.closed, d.shut, d.listener = true, nil, nil
}
