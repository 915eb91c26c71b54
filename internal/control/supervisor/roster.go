package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/google/renameio/v2"

	"sluice/internal/control/tether"
	"sluice/internal/interface/account"
)

// rosterDir has an empty file for each user whose engine runs or has reason to come back.
// It is made before the engine can take a run, so that not even a power cut hides one.
const rosterDir = tether.StateDir + "/users"

func rosterFile(uid account.UID) string { return filepath.Join(rosterDir, fmt.Sprint(uid)) }

func enrolled(uid account.UID) bool {
	_, err := os.Stat(rosterFile(uid))
	return err == nil
}

func enrol(uid account.UID) error {
	if enrolled(uid) {
		return nil
	}
	return keep(rosterFile(uid), "", 0o600)
}

func strikeOff(uid account.UID) error { return discard(rosterFile(uid)) }

func roster() (uids []account.UID, err error) {
	entries, err := os.ReadDir(rosterDir)
	for _, entry := range entries {
		if uid, err := strconv.ParseUint(entry.Name(), 10, 32); err == nil {
			uids = append(uids, account.UID(uid))
		}
	}
	return uids, err
}

// keep writes a file for good.
func keep(path, content string, mode fs.FileMode) error {
	if err := renameio.WriteFile(path, []byte(content), mode, renameio.IgnoreUmask(), renameio.WithTempDir(filepath.Dir(path))); err != nil {
		return err
	}
	return syncFolderOf(path)
}

func discard(path string) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return syncFolderOf(path)
}

func syncFolderOf(path string) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
