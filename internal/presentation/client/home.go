package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"

	"sluice/internal/control/home"
	"sluice/internal/control/tether"
)

// A homeRoute leads to the user's own engine.
type homeRoute struct {
	home    home.Home
	starter starter

	throughService bool // at the last start
}

func (r *homeRoute) dial(ctx context.Context) (net.Conn, error) {
	if socket, err := r.home.Dial(ctx); err == nil {
		return socket, nil
	}
	return dialElsewhere(ctx, r.home)
}

// dialElsewhere looks for an engine that is not at the home's socket, and gives ErrNoEngine if there is none.
func dialElsewhere(ctx context.Context, h home.Home) (net.Conn, error) {
	if detour := h.DialUnmoved(ctx); detour != nil {
		return detour, nil
	}
	return dialAcross(ctx, h)
}

func (r *homeRoute) start(ctx context.Context, notify func(string)) (net.Conn, error) {
	conn, err := tether.Call(ctx)
	if r.throughService = !errors.Is(err, tether.ErrNoService); r.throughService && err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	} else if r.throughService {
		return conn, nil
	}
	if socket := r.startUserService(ctx, notify); socket != nil {
		return socket, nil
	}
	return r.starter.dial(ctx, notify)
}

func (r *homeRoute) whereabouts() string {
	if r.throughService {
		return "through the system service, of which `systemctl status sluice` tells; its log is " + r.home.Log()
	}
	return fmt.Sprintf("on %s; its log is %s", cmp.Or(r.home.OtherHost(), r.home.Socket()), r.home.Log())
}
