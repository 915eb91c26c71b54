package workflow

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
)

// AttemptVariable holds an attempt's key in the environment of all its processes.
const AttemptVariable = "SLUICE_ATTEMPT_KEY"

// A Task is all that a site needs, beside the run's Context, to make an attempt.
type Task struct {
	Key       AttemptKey
	JobID     string
	Argv      []string
	Vars      []Var
	Dir       string
	LogPath   string
	Resources Resources
}

// LogPath is where an attempt's output goes. Only the harmless part of the
// job's id is used, and no folder gets more than a thousand jobs.
func (r *Run) LogPath(jobID string, key AttemptKey) string {
	name := fmt.Sprintf("%s.%d.%d.log", Harmless(jobID), key.Job, key.Number)
	return filepath.Join(r.Folder, "logs", strconv.Itoa(int(key.Job/1000)), name)
}

// AttemptOfLog undoes LogPath, given the file's name.
func (r *Run) AttemptOfLog(name string) (key AttemptKey, ok bool) {
	key.Run = r.ID
	_, numbers, _ := strings.Cut(name, ".")
	_, err := fmt.Sscanf(numbers, "%d.%d.log", &key.Job, &key.Number)
	return key, err == nil
}

// Harmless makes a short label from text, fit for a file's or batch job's name.
func Harmless(text string) string {
	const longest = 64
	label := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, text)
	return strings.TrimLeft(label[:min(len(label), longest)], "-")
}
