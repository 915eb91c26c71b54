package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"sluice/internal/control/tether"
	"sluice/internal/interface/account"
	"sluice/internal/interface/durable"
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
	return durable.WriteFile(rosterFile(uid), nil, 0o600)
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

func discard(path string) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return durable.SyncFolder(filepath.Dir(path))
}
