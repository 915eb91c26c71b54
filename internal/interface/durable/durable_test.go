package durable_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"sluice/internal/interface/durable"
)

func TestWriteFile(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	path := filepath.Join(t.TempDir(), "file")
	if err := errors.Join(durable.WriteFile(path, []byte("the first"), 0o644), durable.WriteFile(path, []byte("second"), 0o644)); err != nil {
		t.Fatal(err)
	}
	content, _ := os.ReadFile(path)
	if info, err := os.Stat(path); err != nil || string(content) != "second" || info.Mode() != 0o644 {
		t.Errorf("the file has %q and is %v, %v", content, info, err)
	}
}

func TestSyncFolder(t *testing.T) {
	if err := durable.SyncFolder("/proc"); err != nil {
		t.Errorf("on a file system without the call: %v", err)
	}
	if err := durable.SyncFolder(filepath.Join(t.TempDir(), "missing")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("for a missing folder: %v", err)
	}
}
