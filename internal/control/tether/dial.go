package tether

import (
	"context"
	"errors"
	"net"
	"os"
	"syscall"
	"time"

	"sluice/internal/interface/account"
	"sluice/internal/interface/socket"
)

// ErrNoService means that the system service is not running, or not for this engine.
var ErrNoService = errors.New("the system service is not running")

// Dial connects to one of the service's sockets.
func Dial(ctx context.Context, path string) (net.Conn, error) {
	for {
		conn, err := socket.DialUser(ctx, path, 0)
		switch {
		case errors.Is(err, os.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED):
			return nil, ErrNoService
		case !errors.Is(err, syscall.EAGAIN): // its queue is full
			return conn, err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// Call connects the user to their engine through the service, which starts it if need be.
func Call(ctx context.Context) (net.Conn, error) {
	if !installed() || !usualHome(ctx) {
		return nil, ErrNoService
	}
	return Dial(ctx, CallerSocket)
}

func installed() bool {
	_, err := os.Stat(RunDir)
	return err == nil
}

// usualHome reports whether this process has the engine that the service would start for its user.
func usualHome(ctx context.Context) bool {
	if os.Getenv("SLUICE_HOME") != "" {
		return false
	}
	me, err := account.Of(ctx, account.UID(os.Getuid()))
	if err != nil || me.Home == os.Getenv("HOME") {
		return true
	}
	listed, _ := os.Stat(me.Home)
	given, _ := os.Stat(os.Getenv("HOME"))
	return os.SameFile(listed, given)
}
