package worker

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"sluice/internal/workflow"
)

// Command is the argument with which this program runs as a worker.
const Command = "worker"

func certificateFile(folder string) string { return filepath.Join(folder, "worker.pem") }

// Stage puts all that a run of pilots needs in its folder, and returns the script
// for each node. That takes the node's number and the time at which to leave.
//
// Pilots run their own copy of this program, so an upgrade cannot touch them.
func Stage(folder string, certificate []byte, shims map[string]string) (script string, err error) {
	program, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return "", err
	}
	path := filepath.Join(folder, fmt.Sprintf("sluice-%.8x", sha256.Sum256(program)))
	err = cmp.Or(
		os.MkdirAll(filepath.Join(folder, "bin"), 0o700),
		renameio.WriteFile(path, program, 0o700),
		renameio.WriteFile(certificateFile(folder), certificate, 0o600))
	for name, text := range shims {
		err = cmp.Or(err, renameio.WriteFile(filepath.Join(folder, "bin", name), []byte(text), 0o700))
	}
	// A worker that dies is followed by another, which kills what it left running.
	return fmt.Sprintf(`trap : TERM # outlive the worker, so that the end of this script is the end of its jobs
for life in 1 2 3; do
  %s %s %s "$SLUICE_JOB" "$1" "$2" && exit
  code=$?
  ((code != %d)) || break
done
exit "$code"`, workflow.Quote(path), Command, workflow.Quote(folder), workflow.PilotUnreachable), err
}

// Announce tells the workers that use a folder where the engine is.
func Announce(folder string, addresses ...string) error {
	// Writing only a change lets an engine start on a full disk.
	text := strings.Join(addresses, "\n")
	if old, _ := os.ReadFile(addressFile(folder)); string(old) == text {
		return nil
	}
	return renameio.WriteFile(addressFile(folder), []byte(text), 0o600)
}

// Unstage removes all but the logs and records from a folder whose pilots are over.
func Unstage(folder string) {
	staged := []string{"bin", "sluice-*", "worker*", "hosts.*"}
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if slices.ContainsFunc(staged, func(pattern string) bool { return workflow.Match(pattern, entry.Name()) }) {
			_ = os.RemoveAll(filepath.Join(folder, entry.Name()))
		}
	}
}
