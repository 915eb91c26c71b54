package socket

import (
	"fmt"
	"net"
	"os"

	"github.com/coreos/go-systemd/v22/activation"
)

// ListenPublicly gives a listener that all users can reach for each path: the one that
// systemd has passed in, or else a new one. It refuses a path that another process serves.
func ListenPublicly(paths ...string) (map[string]*net.UnixListener, error) {
	inherited, err := activation.Listeners()
	if err != nil {
		return nil, err
	}
	passed := map[string]*net.UnixListener{}
	for _, l := range inherited {
		if l, ok := l.(*net.UnixListener); ok {
			passed[l.Addr().String()] = l
		}
	}
	listeners := map[string]*net.UnixListener{}
	for _, path := range paths {
		if listeners[path] = passed[path]; listeners[path] == nil {
			if conn, err := net.Dial("unix", path); err == nil {
				conn.Close()
				return nil, fmt.Errorf("another process is serving %s", path)
			}
			if listeners[path], err = replace(path); err != nil {
				return nil, err
			}
		}
		if err := os.Chmod(path, 0o666); err != nil {
			return nil, err
		}
	}
	return listeners, nil
}
