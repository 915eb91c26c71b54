package grants

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"time"

	"sluice/internal/control/home"
	"sluice/internal/control/settings"
	"sluice/internal/interface/tcp"
)

// retryPause paces the tries at a port that something else has taken.
const retryPause = 2 * time.Second

// A port is the open listener.
type port struct {
	config    home.RemoteConfig // as it was at the opening
	addresses []string          // for clients, the best first
	shut      func()
}

// settle makes the passes and the port agree with the book, the settings and the
// clock, and arranges its own next call.
func (k *Keeper) settle() error {
	inForce := k.book.inForce()
	k.passes.update(k.book.Grants)
	if len(inForce) == 0 || k.port != nil && k.port.config != k.config {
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
			defer k.mu.Unlock()
			if k.lock() == nil {
				_ = k.settle()
			}
		})
	}
}

// openFor has the port open for a new grant, which may ask for a place.
func (k *Keeper) openFor(asked settings.Endpoint) error {
	config, err := k.home.Config() // they may have been written a moment ago
	if err != nil {
		return err
	}
	if set := config.Remote.Listen; asked.Or(set) != set.Or(asked) {
		return refuse("the settings have the engine listen on "+set.String(), "leave out --listen, or change listen in [remote]")
	}
	if err := k.apply(config.Remote); err != nil {
		return err
	}
	if last := k.book.Listen; k.port != nil && asked.Or(last) != last {
		return refuse("the engine already listens on "+last.String()+" for other credentials", "leave out --listen, or revoke them first")
	} else if k.port != nil {
		return nil
	}

	host, pilotsPort := tcp.Split(home.ListenAddress())
	at := asked.Or(k.config.Listen).Or(settings.Endpoint{Host: host})
	if at.Port != 0 && fmt.Sprint(at.Port) == pilotsPort {
		return refuse("SLUICE_LISTEN keeps port "+pilotsPort+" for pilots", "choose another")
	}
	// A firewall may have been opened for the last port.
	if err = k.openPort(at.Or(settings.Endpoint{Port: k.book.Listen.Port})); err != nil && at.Port == 0 {
		err = k.openPort(at)
	}
	if err != nil {
		return refuse(err.Error(), "choose an address of the engine's host and a free port")
	}
	return nil
}

func (k *Keeper) openPort(at settings.Endpoint) error {
	authority, err := k.authority()
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", at.String())
	if err != nil {
		return fmt.Errorf("cannot open the port for remote calls: %w", err)
	}
	at.Port = uint16(tcp.Port(listener))
	addresses := k.addressesOf(listener)
	hosts := []string{"localhost", "127.0.0.1", "::1"} // a tunnel's near end
	for _, address := range addresses {
		host, _ := tcp.Split(address)
		hosts = append(hosts, host)
	}
	config, err := authority.ServerAt(hosts)
	if b := k.book; b.Listen != at {
		b.Listen = at
		err = cmp.Or(err, k.save(b))
	}
	if err != nil {
		_ = listener.Close()
		return err
	}
	k.port = &port{k.config, addresses, k.Serve(listener, config)}
	slog.Info("listening for remote calls", "address", listener.Addr())
	return nil
}

func (k *Keeper) addressesOf(listener net.Listener) []string {
	own := tcp.Reach(listener)
	host, _ := tcp.Split(own[0])
	public := k.config.Address.Or(settings.Endpoint{Host: host, Port: uint16(tcp.Port(listener))}).String()
	return append([]string{public}, slices.DeleteFunc(own, func(address string) bool { return address == public })...)
}

func (k *Keeper) closePort() {
	if k.port != nil {
		k.port.shut()
		k.port = nil
	}
}
