// Package harness runs the real program for tests and benchmarks: a built binary,
// a private engine, and a private Slurm cluster.
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
)

// scratch holds what the tests of one package share.
var scratch string

// Main runs a package's tests and then removes what they shared. It fails if a
// process that was built with the race detector reported a race.
func Main(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "sluice-test-"); err != nil {
		panic(err)
	}
	_ = os.Chmod(scratch, 0o755) // some tests act as another user
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0 log_path="+filepath.Join(scratch, "race"))
	code := m.Run()
	stopSharedCluster()
	reports, _ := filepath.Glob(filepath.Join(scratch, "race.*"))
	for _, path := range reports {
		report, _ := os.ReadFile(path)
		fmt.Fprintf(os.Stderr, "%s\n", report)
		code = 1
	}
	_ = os.RemoveAll(scratch)
	os.Exit(code)
}

var build = sync.OnceValues(func() (string, error) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return compile("sluice/cmd/sluice", "-race")
	}
	return compile("sluice/cmd/sluice")
})

func compile(program string, flags ...string) (string, error) {
	path := filepath.Join(scratch, "bin", program, filepath.Base(program)) // two may have one name
	args := slices.Concat([]string{"build", "-buildvcs=false", "-o", path}, flags, []string{program})
	if out, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", program, err, out)
	}
	return path, nil
}

// Program builds another of the project's programs, and returns its path.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := compile(name)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Binary returns the path of a freshly built sluice.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}
