package supervisor

import (
	"log/slog"
	"net"
	"sync"
	"time"

	"sluice/internal/control/tether"
	"sluice/internal/interface/account"
	"sluice/internal/interface/socket"
)

// A Guest is a connection that the supervisor answers itself. It is its own remote address.
type Guest struct {
	*net.UnixConn
	// Refusal is why it gets nothing. Without one, it is an administrator's.
	Refusal error
	Name    string
	leave   func()
}

// RemoteAddr implements net.Conn.
func (g *Guest) RemoteAddr() net.Addr { return g }

// Network implements net.Addr.
func (*Guest) Network() string { return "unix" }

func (g *Guest) String() string { return g.Name }

// Close implements net.Conn.
func (g *Guest) Close() error {
	g.leave()
	return g.UnixConn.Close()
}

// Listen serves the three sockets, and returns where Guests arrive.
func (s *Supervisor) Listen() (net.Listener, error) {
	guests := make(chan net.Conn)
	receive := func(g *Guest) {
		if g.Refusal != nil {
			time.AfterFunc(patience, func() { g.Close() })
		}
		select {
		case guests <- g:
		case <-s.ctx.Done():
		}
	}
	handlers := map[string]func(*user, *Guest){
		tether.CallerSocket: func(u *user, g *Guest) {
			if g.Refusal = u.connect(g.UnixConn); g.Refusal != nil {
				receive(g)
			} else {
				g.Close()
			}
		},
		tether.AdminSocket: func(u *user, g *Guest) {
			g.Name, g.Refusal = u.name(), u.checkAdmin()
			receive(g)
		},
		tether.EngineSocket: func(u *user, g *Guest) {
			const least = time.Second // so that nobody can make root sync and log without end
			defer time.AfterFunc(least, g.leave)
			u.tie(g.UnixConn)
		},
	}
	listeners, err := socket.ListenPublicly(tether.CallerSocket, tether.AdminSocket, tether.EngineSocket)
	for path, listener := range listeners {
		go s.accept(listener, path, handlers[path])
	}
	return socket.NewInbox(guests), err
}

// accept never waits on a caller. Each user has only so many connections at each socket, and loses any more.
func (s *Supervisor) accept(listener *net.UnixListener, path string, handle func(*user, *Guest)) {
	most := map[string]int{tether.CallerSocket: 128, tether.AdminSocket: 16, tether.EngineSocket: 8}[path]
	places := map[account.UID]chan struct{}{}
	for s.ctx.Err() == nil {
		conn, err := listener.AcceptUnix()
		if err != nil {
			slog.Error("cannot accept", "socket", path, "error", err)
			time.Sleep(time.Second)
			continue
		}
		peer, err := socket.Peer(conn)
		uid := account.UID(peer)
		if err == nil && places[uid] == nil {
			places[uid] = make(chan struct{}, most)
		}
		if own := places[uid]; err == nil && len(own) < most {
			own <- struct{}{}
			go handle(s.user(uid), &Guest{UnixConn: conn, leave: sync.OnceFunc(func() { <-own })})
		} else {
			conn.Close()
		}
	}
}

// connect gives a caller to their engine. If that is just leaving, the caller finds the connection closed, and tries again.
func (u *user) connect(conn *net.UnixConn) error {
	l, err := u.ensure()
	if err == nil {
		_ = l.pass(conn)
	}
	return err
}

func (u *user) checkAdmin() error {
	who, err := u.standing()
	if u.uid == 0 || err == nil && who.admin {
		return nil
	}
	others := ""
	if group := u.supervisor.Config().AdminGroup; group != "" {
		others = " and members of the group " + group
	}
	return BarredError("only root" + others + " may administer the service")
}
