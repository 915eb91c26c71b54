package wrapper

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"sluice/internal/workflow"
)

// pausesFile lets a script that starts before its hold or cancellation arrives see that it should not.
func pausesFile(folder string) string { return filepath.Join(folder, "paused") }

// pausesOf has a line for each span of such jobs, with its first and last index.
func pausesOf(marks []workflow.Mark) (lines []byte) {
	for first := 0; first < len(marks); first++ {
		last := first
		for last < len(marks) && (marks[last].Restraint != workflow.Unpaused || marks[last].Cancelled) {
			last++
		}
		if last > first {
			lines, first = fmt.Appendln(lines, first, last-1), last
		}
	}
	return lines
}

func writePauses(folder string, lines []byte) error {
	if len(lines) == 0 {
		return os.RemoveAll(pausesFile(folder))
	}
	return renameio.WriteFile(pausesFile(folder), lines, 0o600, renameio.WithTempDir(folder))
}
