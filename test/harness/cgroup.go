package harness

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// MemoryGroup makes a cgroup below this process's own, laid out like a Slurm job's.
func MemoryGroup(t testing.TB, limit string) string {
	t.Helper()
	groups, _ := os.ReadFile("/proc/self/cgroup")
	own := regexp.MustCompile(`(?m)^\d+:memory:(.*)$`).FindSubmatch(groups)
	if own == nil {
		t.Skip("this host has no cgroup v1 for memory")
	}
	job, err := os.MkdirTemp(filepath.Join("/sys/fs/cgroup/memory", string(own[1])), "job_")
	Need(t, err)
	step := filepath.Join(job, "step_batch")
	if err := errors.Join(os.Mkdir(step, 0o755),
		os.WriteFile(filepath.Join(step, "memory.limit_in_bytes"), []byte(limit), 0),
		os.WriteFile(filepath.Join(step, "memory.swappiness"), []byte("0"), 0)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		Eventually(t, "the cgroup emptied", func() bool { return os.Remove(step) == nil })
		_ = os.Remove(job)
	})
	return step
}
