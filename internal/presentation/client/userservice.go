package client

import (
	"context"
	"fmt"
	"net"
	"time"

	"sluice/internal/control/userservice"
)

// startUserService connects to the engine of the user's service. It gives nil if
// none is installed here or it does not start, and the caller then tries other ways.
func (r *homeRoute) startUserService(ctx context.Context, notify func(string)) net.Conn {
	service, err := userservice.Of(r.home)
	if err != nil || !service.Here() || r.home.OtherHost() != "" {
		return nil
	}
	// For a moment, systemd takes an engine that is leaving for one that runs.
	for began := time.Now(); err == nil && time.Since(began) < patience; {
		if err = r.awaitStart(ctx, service, notify); err == nil {
			if socket, err := r.home.Dial(ctx); err == nil {
				return socket
			}
			err = pause(ctx, 25*pollInterval)
		}
	}
	if err != nil && ctx.Err() == nil {
		notify(fmt.Sprintf("starting an engine outside the user service: %v", err))
	}
	return nil
}

func (r *homeRoute) awaitStart(ctx context.Context, service userservice.Service, notify func(string)) error {
	started := make(chan error, 1)
	go func() { started <- service.Start(ctx) }()
	select {
	case err := <-started:
		return err
	case <-time.After(slow):
		notify(waitingForStart(r.home))
		return <-started
	}
}
