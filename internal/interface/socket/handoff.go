package socket

import (
	"cmp"
	"errors"
	"net"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// Send hands a connection to the process at the other end of another, along with a line break.
func Send(over, conn *net.UnixConn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	failed := raw.Control(func(fd uintptr) { _, _, err = over.WriteMsgUnix([]byte("\n"), unix.UnixRights(int(fd)), nil) })
	return cmp.Or(failed, err)
}

// A Receiver reads a connection, and takes the connections that are sent over it.
type Receiver struct {
	From *net.UnixConn
	Take func(*net.UnixConn)
}

func (r Receiver) Read(p []byte) (int, error) {
	control := make([]byte, unix.CmsgSpace(4)) // a read never runs on past one Send
	n, controlBytes, _, _, err := r.From.ReadMsgUnix(p, control)
	if err != nil {
		return 0, err
	}
	messages, _ := unix.ParseSocketControlMessage(control[:controlBytes])
	for i := range messages {
		fds, _ := unix.ParseUnixRights(&messages[i])
		for _, fd := range fds {
			if conn, err := fromDescriptor(fd); err == nil {
				r.Take(conn)
			}
		}
	}
	return n, nil
}

// Pair returns the two ends of a new connection. To each, the other is this process's user.
func Pair() (a, b *net.UnixConn, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	a, errA := fromDescriptor(fds[0])
	b, errB := fromDescriptor(fds[1])
	return a, b, errors.Join(errA, errB)
}

func fromDescriptor(fd int) (*net.UnixConn, error) {
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return conn.(*net.UnixConn), nil
}

// An Inbox is a listener for connections that were accepted elsewhere.
type Inbox struct {
	conns  <-chan net.Conn
	closed chan struct{}
	once   sync.Once
}

// NewInbox returns a listener that accepts from a channel until it is closed.
func NewInbox(conns <-chan net.Conn) *Inbox { return &Inbox{conns: conns, closed: make(chan struct{})} }

// Accept implements net.Listener.
func (in *Inbox) Accept() (net.Conn, error) {
	select {
	case conn := <-in.conns:
		return conn, nil
	case <-in.closed:
		return nil, net.ErrClosed
	}
}

// Close implements net.Listener.
func (in *Inbox) Close() error {
	in.once.Do(func() { close(in.closed) })
	return nil
}

// Addr implements net.Listener.
func (*Inbox) Addr() net.Addr { return &net.UnixAddr{Net: "unix"} }
