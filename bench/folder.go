package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// shell is what Sluice runs a command with, and so do the baselines.
const shell = "/bin/bash -e -o pipefail -c"

// A folder is where one contender works. Each job touches one file in out/.
type folder struct {
	path  string
	round int
	env   []string
	// figures is for what a contender measures beside its time.
	figures map[limit]float64
}

func newFolder(round int) (folder, error) {
	// /tmp may be in memory, where syncing costs nothing.
	path, err := os.MkdirTemp("/var/tmp", "sluice-bench-")
	if err != nil {
		return folder{}, err
	}
	env := append(os.Environ(), "SLUICE_HOME="+filepath.Join(path, "engine"), "SLUICE_LISTEN=127.0.0.1:0")
	f := folder{path, round, env, map[limit]float64{}}
	return f, os.Mkdir(filepath.Join(path, "out"), 0o755)
}

func (f folder) remove() {
	_ = f.command(*program, "stop").Run()
	_ = os.RemoveAll(f.path)
}

func (f folder) outputs() int {
	entries, _ := os.ReadDir(filepath.Join(f.path, "out"))
	return len(entries)
}

func (f folder) write(name, content string) error {
	return os.WriteFile(filepath.Join(f.path, name), []byte(content), 0o644)
}

func (f folder) command(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = f.path, f.env
	return cmd
}

// time runs a program to its end.
func (f folder) time(args ...string) (time.Duration, error) {
	syscall.Sync() // so that nobody pays for the last contender's writes
	began := time.Now()
	out, err := f.command(args...).CombinedOutput()
	if err != nil {
		return 0, fmt.Errorf("%w\n%s", err, out[max(0, len(out)-2000):])
	}
	return time.Since(began), nil
}

// sluice times a run from a cold start: no engine, no worker and no database.
func (f folder) sluice(workflow string, flags ...string) (time.Duration, error) {
	if err := f.write("bench.xml", workflow); err != nil {
		return 0, err
	}
	return f.time(append([]string{*program, "run", "bench.xml"}, flags...)...)
}

func fanWorkflow(width int) string {
	return fmt.Sprintf(`<workflow name="fan">
  <job id="first"><command>touch out/first</command></job>
  <foreach var="i" range="1..%d">
    <job id="middle-${i}" after="first"><command>touch out/$i</command></job>
  </foreach>
  <job id="last" after="middle-*"><command>touch out/last</command></job>
</workflow>`, width)
}

func chainWorkflow(length int) string {
	var b strings.Builder
	b.WriteString("<workflow name=\"chain\">\n<job id=\"1\"><command>touch out/1</command></job>\n")
	for i := 2; i <= length; i++ {
		fmt.Fprintf(&b, "<job id=\"%d\" after=\"%d\"><command>touch out/%[1]d</command></job>\n", i, i-1)
	}
	return b.String() + "</workflow>\n"
}
