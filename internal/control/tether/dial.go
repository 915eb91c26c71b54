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
	if !Serves(ctx) {
		return nil, ErrNoService
	}
	return Dial(ctx, CallerSocket)
}

// Serves reports whether this process's engine is the service's to start, whenever that is running.
func Serves(ctx context.Context) bool {
	if !installed() {
		return false
	}
	usual, err := usualHome(ctx)
	return usual || err != nil // the supervisor will say what is wrong with the account
}

func installed() bool {
	_, err := os.Stat(RunDir)
	return err == nil
}

// usualHome reports whether this process has the engine that the service would start for its user.
func usualHome(ctx context.Context) (bool, error) {
	if os.Getenv("SLUICE_HOME") != "" {
		return false, nil
	}
	me, err := account.Of(ctx, account.UID(os.Getuid()))
	if err != nil {
		return false, err
	}
	listed, _ := os.Stat(me.Home)
	given, _ := os.Stat(os.Getenv("HOME"))
	return me.Home == os.Getenv("HOME") || os.SameFile(listed, given), nil
}
