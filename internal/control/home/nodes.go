package home

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"sluice/internal/interface/certs"
	"sluice/internal/interface/tcp"
)

// handshakeLimit is long because an engine opens its port before it recovers its state.
const handshakeLimit = time.Minute

// doorFile is how other hosts reach the engine: a line of addresses, and then an
// authority that serves nothing else and lasts as long as the port. So only those who
// can read the home get in. It is empty if the engine could not open the port.
func (h Home) doorFile() string { return filepath.Join(h.Dir, "nodes.pem") }

// sharedMark is left by a host that wants the engine. Nothing else tells the host
// whose own disk has the home that it exports it.
func (h Home) sharedMark() string { return filepath.Join(h.Dir, "shared") }

func (h Home) markShared() error { return os.WriteFile(h.sharedMark(), nil, 0o600) }

// Shared reports whether other hosts may have the home.
func (h Home) Shared() bool { return !OnLocalDisk(h.Dir) || Exists(h.sharedMark()) }

// ListenForNodes opens a port for other hosts that have the home, and tells them of
// it until Release.
func (l *Lease) ListenForNodes() (net.Listener, *tls.Config, error) {
	if err := l.Check(); err != nil { // or this door would replace the owner's
		return nil, nil, err
	}
	bundle, err := certs.NewBundle()
	if err != nil {
		return nil, nil, err
	}
	authority, err := certs.Parse(bundle)
	if err != nil {
		return nil, nil, err
	}
	listener, err := l.home.OpenPort(NodesPort, tcp.Endpoint{})
	if err != nil {
		return nil, nil, errors.Join(err, l.home.writeDoor(nil))
	}
	if err := l.home.writeDoor(fmt.Appendf(nil, "%s\n%s", strings.Join(tcp.Reach(listener), " "), bundle)); err != nil {
		return nil, nil, errors.Join(err, listener.Close())
	}
	return listener, authority.Server(), nil
}

func (h Home) writeDoor(content []byte) error {
	return renameio.WriteFile(h.doorFile(), content, 0o600, renameio.WithTempDir(h.Dir))
}

// A StoppedError means that no engine is running on the host that keeps the state.
type StoppedError struct{ Host string }

func (e StoppedError) Error() string {
	return fmt.Sprintf("%s has your runs, and its engine is stopped\nRun `sluice status` on %[1]s to start it; %s", e.Host, takeOverAdvice)
}

// A Crossing is an authenticated connection to the engine on another host.
type Crossing struct {
	net.Conn
	Host string

	home Home
	door []byte
}

// Left reports whether the engine that was at the other end has let go of the state.
func (c *Crossing) Left() bool {
	door, _ := c.home.readDoor()
	return !bytes.Equal(door, c.door)
}

// DialAcross tries once to reach the engine on the host that OtherHost gave. Its
// error tells the user what to do.
func (h Home) DialAcross(ctx context.Context, host string) (*Crossing, error) {
	crossing, err := h.dialDoor(ctx, host)
	if errors.As(err, new(StoppedError)) && !Exists(h.sharedMark()) {
		if err := h.markShared(); err != nil {
			return nil, fmt.Errorf("%s has your runs, and cannot be asked to let this host in: %w\nLog in to %[1]s and use Sluice there", host, err)
		}
	}
	return crossing, err
}

func (h Home) dialDoor(ctx context.Context, host string) (*Crossing, error) {
	door, err := h.readDoor()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, StoppedError{host}
	case err != nil:
		return nil, err
	case len(door) == 0:
		return nil, fmt.Errorf("%s has your runs, and its engine could not open a port for this host (see %s)\nLog in to %[1]s and use Sluice there", host, h.Log())
	}
	addresses, bundle, _ := bytes.Cut(door, []byte("\n"))
	dial, err := dialerFor(bundle)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; on %s, `sluice stop` and the next command make a new one", h.doorFile(), err, host)
	}
	conn, err := tcp.DialAny(ctx, strings.Fields(string(addresses)), dial)
	if err != nil {
		return nil, fmt.Errorf("%s has your runs, and does not answer at %s: a firewall is in the way, or its engine is down\n"+
			"Log in to %[1]s and use Sluice there. For a firewall, listen in config.toml chooses the interface and the ports\n%[3]s", host, bytes.ReplaceAll(addresses, []byte(" "), []byte(" or ")), takeOverAdvice)
	}
	return &Crossing{conn, host, h, door}, nil
}

// DialNamesake reaches an engine on another host that has this one's name. It gives nil if none answers.
func (h Home) DialNamesake(ctx context.Context, host string) *Crossing {
	if !Exists(h.doorFile()) {
		return nil
	}
	crossing, _ := h.dialDoor(ctx, host)
	return crossing
}

// AskForDoor is for when an engine holds the lock and does not answer. If its database
// is not here either, it is on a host of the same name, and may have opened no port.
func (h Home) AskForDoor() {
	if !Exists(h.asLastRun().Database()) && !h.Shared() {
		_ = h.markShared() // without it, the wait ends in an error
	}
}

func (h Home) readDoor() ([]byte, error) {
	refresh(h.Dir)
	refresh(h.doorFile())
	return os.ReadFile(h.doorFile())
}

// dialerFor has the handshake count as part of dialling, since one of the engine's
// addresses may lead somewhere else from here.
func dialerFor(bundle []byte) (tcp.Dialer, error) {
	authority, err := certs.Parse(bundle)
	if err != nil {
		return nil, err
	}
	here, _ := os.Hostname()
	own, err := authority.Issue(here)
	if err != nil {
		return nil, err
	}
	config, err := certs.Client(own)
	if err != nil {
		return nil, err
	}
	config.NextProtos = []string{"h2"}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		plain, err := tcp.Dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(ctx, handshakeLimit)
		defer cancel()
		conn := tls.Client(plain, config)
		if err := conn.HandshakeContext(ctx); err != nil {
			return nil, errors.Join(err, plain.Close())
		}
		return conn, nil
	}, nil
}
