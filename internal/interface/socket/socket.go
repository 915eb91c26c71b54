// Package socket makes unix sockets, knows who is at the other end, and passes connections between processes.
package socket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Listen replaces whatever is at path with a socket that only this user can use.
func Listen(path string) (net.Listener, error) {
	l, err := replace(path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return listener{l}, nil
}

// replace makes a socket whose closing leaves the file, which may be a successor's by then.
func replace(path string) (*net.UnixListener, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	l, err := viaFolder(path, func(short string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: short})
	})
	if err != nil {
		return nil, err
	}
	l.SetUnlinkOnClose(false)
	return l, nil
}

type listener struct{ *net.UnixListener }

func (l listener) Accept() (net.Conn, error) {
	for {
		conn, err := l.AcceptUnix()
		if err != nil {
			return nil, err
		}
		if checkPeer(conn, os.Getuid()) == nil {
			return conn, nil
		}
		conn.Close()
	}
}

// Dial connects to a socket that the same user serves.
func Dial(ctx context.Context, path string) (net.Conn, error) {
	return DialUser(ctx, path, os.Getuid())
}

// DialUser connects to a socket that a given user serves.
func DialUser(ctx context.Context, path string, uid int) (net.Conn, error) {
	conn, err := viaFolder(path, func(short string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", short)
	})
	if err != nil {
		return nil, err
	}
	if err := checkPeer(conn.(*net.UnixConn), uid); err != nil {
		conn.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return conn, nil
}

// viaFolder names path through an open folder, because a socket's address
// holds only 107 bytes.
func viaFolder[T io.Closer](path string, use func(short string) (T, error)) (T, error) {
	var none T
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return none, err
	}
	defer dir.Close()
	result, err := use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path)))
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return none, fmt.Errorf("%s: %w", path, op.Err)
	}
	return result, err
}

func checkPeer(conn *net.UnixConn, want int) error {
	uid, err := Peer(conn)
	if err == nil && int(uid) != want {
		return fmt.Errorf("the other end belongs to user %d", uid)
	}
	return err
}

// Peer is the user who made the other end, as the kernel noted at that time.
func Peer(conn *net.UnixConn) (uid uint32, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var peer *unix.Ucred
	if failed := raw.Control(func(fd uintptr) {
		peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	}); failed != nil || err != nil {
		return 0, errors.Join(failed, err)
	}
	return peer.Uid, nil
}
