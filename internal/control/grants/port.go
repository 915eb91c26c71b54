package grants

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"sluice/internal/control/home"
	"sluice/internal/interface/tcp"
)

// retryPause paces the tries at a port that something else has taken.
const retryPause = 2 * time.Second

// A portConfig has the settings whose change moves the port.
type portConfig struct {
	home.RemoteConfig
	commonHost string // of all the engine's ports
}

// A port is the open listener.
type port struct {
	config    portConfig // as it was at the opening
	bound     tcp.Endpoint
	addresses []string // for clients, the best first
	shut      func()
}

// served lists the grants for which the port should be open.
func (k *Keeper) served() []Grant {
	if k.ban != nil {
		return nil
	}
	return k.book.inForce()
}

// settle makes the passes and the port agree with the book, the settings, the terms and the
// clock, and arranges its own next call.
func (k *Keeper) settle() error {
	inForce := k.served()
	k.passes.update(k.book.Grants, k.ban)
	if len(inForce) == 0 || k.checkAuthority() != nil || k.port != nil && k.port.config != k.config {
		k.closePort()
	}
	var err error
	if len(inForce) > 0 && k.port == nil {
		// Credentials name the port, so another one would be of no use.
		err = k.openPort(k.config.Listen.Or(k.book.Listen))
	}
	if err != nil && k.trouble == nil {
		slog.Warn("remote calls cannot come in; trying on", "error", err)
	}
	k.trouble = err

	var waits []time.Duration
	for _, g := range inForce {
		if !g.ExpiresAt.IsZero() {
			waits = append(waits, time.Until(g.ExpiresAt))
		}
	}
	if err != nil {
		waits = append(waits, retryPause)
	}
	k.settleAfter(waits)
	return err
}

func (k *Keeper) settleAfter(waits []time.Duration) {
	if k.next != nil {
		k.next.Stop()
	}
	if len(waits) > 0 {
		k.next = time.AfterFunc(slices.Min(waits), func() {
			k.mu.Lock()
			defer k.mu.Unlock()
			if !k.closed {
				_ = k.settle()
			}
		})
	}
}

// openFor has the port open for a new grant, which may ask for a place.
func (k *Keeper) openFor(request Request) error {
	config, err := k.home.Config() // they may have been written a moment ago
	if err != nil {
		return err
	}
	asked, set := request.Listen, config.Remote.Listen
	if asked.Or(set) != set.Or(asked) {
		return refuse("the settings have the engine listen on "+set.String(), "leave out --listen, or change listen in [remote]")
	}
	if err := k.apply(config); err != nil {
		return err
	}
	asked = asked.Or(set).Or(tcp.Endpoint{Host: request.DefaultHost})
	if k.port != nil {
		if last, bound := k.book.Listen, k.port.bound; asked.Or(last) != last && asked.Or(bound) != bound {
			return refuse(fmt.Sprintf("the engine already listens on %s for other credentials, and --listen or SLUICE_LISTEN names another place", bound),
				fmt.Sprintf("give --listen %s, or revoke them first", bound))
		}
		return nil
	}
	own, _ := home.OwnInterface() // kept, as the next engine may lack the variable; opening reports a mistake
	if err := k.openPort(asked.Or(tcp.Endpoint{Host: own})); err != nil {
		return refuse(err.Error(), "choose an address of the engine's host and a free port, with --listen or with listen in config.toml")
	}
	return nil
}

func (k *Keeper) openPort(at tcp.Endpoint) error {
	authority, err := k.authority()
	if err != nil {
		return err
	}
	listener, err := k.home.OpenPort(home.RemotePort, at)
	if err != nil {
		return fmt.Errorf("cannot open the port for remote calls: %w", err)
	}
	bound, hosts := tcp.Bound(listener), tcp.Hosts(listener)
	at.Port = bound.Port
	public := k.config.Address.Or(tcp.Endpoint{Host: hosts[0], Port: bound.Port})
	tunnelEnds := []string{"localhost", "127.0.0.1", "::1"}
	config, err := authority.ServerAt(slices.Concat(tunnelEnds, []string{public.Host}, hosts))
	if b := k.book; b.Listen != at {
		b.Listen = at
		err = cmp.Or(err, k.save(b))
	}
	if err != nil {
		_ = listener.Close()
		return err
	}
	others := slices.DeleteFunc(tcp.Reach(listener), func(address string) bool { return address == public.String() })
	k.port = &port{k.config, bound, append([]string{public.String()}, others...), k.Serve(listener, config)}
	slog.Info("listening for remote calls", "address", listener.Addr())
	for _, note := range k.notes() {
		slog.Warn(note)
	}
	return nil
}

func (k *Keeper) closePort() {
	if k.port != nil {
		k.port.shut()
		k.port = nil
	}
}
