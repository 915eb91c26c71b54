package probe

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"sluice/internal/workflow"
)

// A finding is what is at a path that leads through no link.
type finding struct {
	path string
	at   time.Time
	err  error

	folder   bool
	target   string // of a link
	device   uint64
	size     workflow.Size
	modified workflow.Instant
}

// look gets past a network file system's cache. For a folder, that also drops what is cached of the names that it lacks.
func look(path string) finding {
	f := finding{path: path, at: time.Now(), err: unix.EINTR}
	var stat unix.Statx_t
	for errors.Is(f.err, unix.EINTR) {
		f.err = unix.Statx(unix.AT_FDCWD, path, unix.AT_STATX_FORCE_SYNC|unix.AT_SYMLINK_NOFOLLOW, unix.STATX_TYPE|unix.STATX_SIZE|unix.STATX_MTIME, &stat)
	}
	if errors.Is(f.err, unix.ENOSYS) { // before Linux 4.11
		var old unix.Stat_t
		f.err = unix.Lstat(path, &old)
		stat = unix.Statx_t{
			Mode: uint16(old.Mode), Size: uint64(old.Size), Dev_major: unix.Major(old.Dev), Dev_minor: unix.Minor(old.Dev),
			Mtime: unix.StatxTimestamp{Sec: old.Mtim.Sec, Nsec: uint32(old.Mtim.Nsec)},
		}
	}
	if f.err != nil {
		return f
	}
	f.folder, f.device = stat.Mode&unix.S_IFMT == unix.S_IFDIR, unix.Mkdev(stat.Dev_major, stat.Dev_minor)
	f.size, f.modified = workflow.Size(stat.Size), workflow.At(time.Unix(stat.Mtime.Sec, int64(stat.Mtime.Nsec)))
	if stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		target, err := os.Readlink(path)
		f.target, f.err = target, errors.Unwrap(err)
	}
	return f
}
