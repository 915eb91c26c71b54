package home

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// refresh gets past a network file system's cache, which can be a minute old. For a
// file that means its size, and for a folder also which names it has and lacks.
func refresh(path string) {
	_ = unix.Statx(unix.AT_FDCWD, path, unix.AT_STATX_FORCE_SYNC, unix.STATX_BASIC_STATS, new(unix.Statx_t))
}

func refreshAllIn(dir string) {
	refresh(dir)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		refresh(filepath.Join(dir, entry.Name()))
	}
}

// Exists reports whether there is such a file, even if another host has only just made it.
func Exists(path string) bool {
	if _, err := os.Lstat(path); err == nil {
		return true
	}
	parent := filepath.Dir(path)
	if parent == path || !Exists(parent) {
		return false
	}
	refresh(parent)
	_, err := os.Lstat(path)
	return err == nil
}
