package wrapper

import (
	"cmp"
	"os"
	"path/filepath"

	"sluice/internal/workflow"
)

// Submit makes a run's folder ready, and keeps a script there while send hands it to
// the batch system, which takes a copy.
func Submit(s *workflow.Submission, script string, send func(path string) workflow.Receipt) workflow.Receipt {
	// Its file system may be away, and then nothing should be made in its place.
	if _, err := os.Stat(s.Dir); err != nil {
		return workflow.Receipt{Answer: workflow.Deferred, Message: err.Error()}
	}
	path := filepath.Join(s.Folder, string(s.Token)+".sh")
	defer os.Remove(path)
	if err := cmp.Or(Prepare(s.Folder), os.WriteFile(path, []byte(script), 0o600)); err != nil {
		return workflow.Receipt{Answer: workflow.Deferred, Message: err.Error()}
	}
	return send(path)
}

// Exited is the outcome of a script that ended with this code.
func Exited(code int) workflow.Outcome {
	if code == CannotClaim {
		return workflow.Outcome{Cause: workflow.CannotStart, Detail: "the node could not write to .sluice in the run's directory, which must be shared with it and not full"}
	}
	return workflow.Exited(code)
}
