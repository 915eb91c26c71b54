package harness

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
)

// A Job is what `jobs --json` says of one.
type Job struct {
	ID, State, Reason string
	Attempts          int
	Last              struct {
		BatchID string `json:"batch_id"`
		Host    string
		Cause   string
		Packed  bool
	} `json:"last_attempt"`
}

// An Engine is what `version --json` says of a running one.
type Engine struct {
	PID            int
	StateDirectory string `json:"state_directory"`
}

func decode[T any](u *User, args ...string) (value T) {
	u.t.Helper()
	r := u.Try(append(args, "--json")...)
	if err := json.Unmarshal([]byte(r.Stdout), &value); err != nil {
		u.t.Fatalf("sluice %s: %v\n%s%s", strings.Join(args, " "), err, r.Stdout, r.Stderr)
	}
	return value
}

// LiveRuns picks the ids of the runs that are not over from the output of `status --json`.
func LiveRuns(status []byte) (ids []string) {
	var listing struct{ Runs []struct{ ID, State string } }
	_ = json.Unmarshal(status, &listing)
	for _, run := range listing.Runs {
		if slices.Contains([]string{"running", "paused", "stalled"}, run.State) {
			ids = append(ids, run.ID)
		}
	}
	return ids
}

// A Status is what `status --json` says of a run.
type Status struct {
	State  string
	Counts map[string]int
}

// Status describes a run.
func (u *User) Status(run string) Status {
	u.t.Helper()
	return decode[Status](u, "status", run)
}

// Jobs returns a run's jobs by id.
func (u *User) Jobs(run string) map[string]Job {
	u.t.Helper()
	jobs := map[string]Job{}
	for _, job := range decode[struct{ Jobs []Job }](u, "jobs", run).Jobs {
		jobs[job.ID] = job
	}
	return jobs
}

// Expect checks jobs against summaries such as "failed 2 timeout": the state, then
// the number of attempts and how the last one ended, if there were any.
func (u *User) Expect(run string, want map[string]string) {
	u.t.Helper()
	jobs := u.Jobs(run)
	for id, summary := range want {
		job := jobs[id]
		got := job.State
		if job.Attempts > 0 {
			got = strings.TrimSpace(got + " " + strconv.Itoa(job.Attempts) + " " + job.Last.Cause)
		}
		if got != summary {
			u.t.Errorf("job %s is %q (%s), want %q", id, got, job.Reason, summary)
		}
	}
}

// AwaitFile waits for a file in the working directory to have content, and returns it.
func (u *User) AwaitFile(name string) string {
	u.t.Helper()
	Eventually(u.t, name+" was written", func() bool { return strings.HasSuffix(u.Read(name), "\n") })
	return strings.TrimSpace(u.Read(name))
}

// Engine describes the running engine; its PID is 0 if there is none.
func (u *User) Engine() Engine {
	u.t.Helper()
	return decode[struct{ Engine Engine }](u, "version").Engine
}

// KillEngine sends the engine SIGKILL, and reports whether there was one.
func (u *User) KillEngine() bool {
	u.t.Helper()
	pid := u.Engine().PID
	if pid != 0 {
		u.Kill(pid)
	}
	return pid != 0
}

// Kill sends SIGKILL to a process that the test has caused, and waits for its end.
func (u *User) Kill(pid int) {
	u.t.Helper()
	if u.guest != nil {
		u.guest.machine.Kill(pid)
		return
	}
	u.check(syscall.Kill(pid, syscall.SIGKILL))
	Eventually(u.t, "a killed process ended", func() bool { return !Alive(pid) })
}

// Alive reports whether a process exists and is no zombie.
func Alive(pid int) bool {
	stat, err := statOf(pid)
	return err == nil && (stat.State != "Z" || stat.NumThreads > 1)
}

// Stopped reports whether a process has been stopped by a signal.
func Stopped(pid int) bool {
	stat, _ := statOf(pid)
	return stat.State == "T"
}

func statOf(pid int) (procfs.ProcStat, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return proc.Stat()
}

// Files lists the regular files under a folder of the working directory.
func (u *User) Files(folder string) (paths []string) {
	_ = filepath.WalkDir(filepath.Join(u.Dir, folder), func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}
