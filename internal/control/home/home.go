// Package home finds a user's engine: its folders, its settings and its socket.
package home

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

const systemConfig = "/etc/sluice/config.toml"

// A Home is the place of one engine.
type Home struct {
	// Dir lasts, but may be on a network file system.
	Dir string
	// State holds the database and the sockets, on a local disk. Where it is not
	// Dir it may be purged, and Dir keeps a copy.
	State string

	configFiles []string
}

// Locate finds the calling user's engine. It creates nothing, and of mistakes in
// the settings it minds only those that leave state_dir in doubt.
func Locate() (Home, error) {
	h, err := defaultHome()
	if err != nil {
		return h, err
	}
	switch config, r := h.readConfig(); {
	case r.VitalProblems != nil:
		return h, r.VitalProblems
	case config.StateDir == "" && OnLocalDisk(h.Dir):
		h.State = h.Dir
	case config.StateDir == "":
		h.State = h.stateIn("/var/tmp")
	default:
		h.State = h.stateIn(config.StateDir)
	}
	if !OnLocalDisk(h.State) {
		return h, fmt.Errorf("%s is not on a local disk, so the database would not be safe there; set state_dir in %s",
			h.State, h.UserConfig())
	}
	return h, nil
}

func defaultHome() (Home, error) {
	if dir := os.Getenv("SLUICE_HOME"); dir != "" {
		dir, err := filepath.Abs(dir)
		return Home{Dir: dir, configFiles: []string{systemConfig, filepath.Join(dir, "config.toml")}}, err
	}
	// XDG_STATE_HOME often differs between a login, cron and a batch job, which
	// would give one user several engines.
	user, err := os.UserHomeDir()
	return Home{
		Dir:         filepath.Join(user, ".local", "state", "sluice"),
		configFiles: []string{systemConfig, filepath.Join(user, ".config", "sluice", "config.toml")},
	}, err
}

// stateIn names this engine's own folder in a parent that others may share.
func (h Home) stateIn(parent string) string {
	sum := sha256.Sum256([]byte(h.Dir))
	return filepath.Join(parent, fmt.Sprintf("sluice-%d-%x", os.Getuid(), sum[:4]))
}

// OnLocalDisk knows the local file systems rather than the networked ones, so
// that it errs on the safe side.
func OnLocalDisk(path string) bool {
	const zfs, jfs = 0x2fc12fc1, 0x3153464a
	var stat unix.Statfs_t
	for unix.Statfs(path, &stat) != nil && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	switch uint32(stat.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
		unix.BCACHEFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfs, jfs:
		return true
	}
	return false
}

// Prepare makes the folders, and keeps others out of them.
func (h Home) Prepare() error {
	if err := cmp.Or(MakePrivate(h.Dir), MakePrivate(h.State)); err != nil {
		user, _ := os.UserHomeDir()
		if _, missing := os.Stat(user); os.Getenv("SLUICE_HOME") == "" && errors.Is(missing, fs.ErrNotExist) {
			return fmt.Errorf("your home folder, %s, does not exist; ask the administrator for it, or set SLUICE_HOME to a folder of your own", user)
		}
		return fmt.Errorf("%w; SLUICE_HOME and state_dir choose the engine's folders", err)
	}
	return nil
}

// ErrNotOwn means that a folder is, or is reached by a link that is, someone else's.
var ErrNotOwn = errors.New("is not a folder of your own")

// MakePrivate makes sure that dir exists and that only this user can enter it.
func MakePrivate(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	var link, folder unix.Stat_t
	if err := cmp.Or(unix.Lstat(dir, &link), unix.Stat(dir, &folder)); err != nil {
		return &fs.PathError{Op: "stat", Path: dir, Err: err}
	}
	user := uint32(os.Getuid())
	switch {
	case folder.Uid != user || link.Uid != user && link.Uid != 0 || folder.Mode&unix.S_ISVTX != 0:
		return fmt.Errorf("%s %w", dir, ErrNotOwn)
	case folder.Mode&0o077 != 0:
		return unix.Chmod(dir, folder.Mode&(unix.S_ISGID|0o700)) // group quotas rest on that bit
	}
	return nil
}

// UserConfig is the file for the user's own settings.
func (h Home) UserConfig() string { return h.configFiles[len(h.configFiles)-1] }

// ConfigFiles lists the files of settings that exist.
func (h Home) ConfigFiles() []string {
	return slices.DeleteFunc(slices.Clone(h.configFiles), func(path string) bool { _, err := os.Stat(path); return err != nil })
}

// Log is the file for the messages of an engine without a terminal.
func (h Home) Log() string { return filepath.Join(h.Dir, "engine.log") }

// Database is the engine's bbolt file.
func (h Home) Database() string { return filepath.Join(h.State, "state.db") }

// LastingDatabase is where the database is unless the state is kept apart.
func (h Home) LastingDatabase() string { return Home{State: h.Dir}.Database() }

// Mirror is the lasting copy of the database, or "" if none is needed. Once
// there is one it is kept up, so that the state can move back and forth.
func (h Home) Mirror() string {
	path := filepath.Join(h.Dir, "state.mirror")
	if _, err := os.Stat(path); h.State == h.Dir && errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	return path
}
