package home

import (
	"context"
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// ErrPurged means that the state folder was deleted under a running engine.
var ErrPurged = errors.New("the state folder was deleted")

// AwaitPurge returns ErrPurged when a socket or a mirrored database is deleted, or an
// error of its own when ctx ends or it cannot watch. Meanwhile it calls onChange after any other
// deletion, and onShared when the home becomes Shared, as a user may have only so many watchers.
func (h Home) AwaitPurge(ctx context.Context, onChange, onShared func()) error {
	onShared = sync.OnceFunc(onShared)
	// fsnotify would also wake us for every write to the database and the journal.
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return os.NewSyscallError("inotify_init1", err)
	}
	events := os.NewFile(uintptr(fd), "inotify")
	defer events.Close()
	_, err = unix.InotifyAddWatch(fd, h.State, unix.IN_DELETE|unix.IN_MOVED_FROM|unix.IN_MOVE_SELF)
	if err == nil && !h.Shared() { // what an NFS server does for its clients shows too
		_, err = unix.InotifyAddWatch(fd, h.Dir, unix.IN_CREATE|unix.IN_MASK_ADD)
	}
	defer context.AfterFunc(ctx, func() { events.Close() })()
	vitals := []string{h.Socket(), h.WorkerSocket()}
	if h.Mirror() != "" {
		vitals = append(vitals, h.Database())
	}
	for buffer := make([]byte, 4096); ; _, err = events.Read(buffer) {
		for _, vital := range vitals {
			if _, err := os.Stat(vital); errors.Is(err, os.ErrNotExist) {
				return ErrPurged
			}
		}
		if err != nil {
			return err
		}
		if onChange(); h.Shared() {
			onShared()
		}
	}
}
