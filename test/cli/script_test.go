// Package cli_test drives the built binary as a user would, against a real
// engine and the local site. Each scenario is a file in testdata.
package cli_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"sluice/test/harness"
)

// hangLimit only turns a hang into a failure; nothing is expected to come near it.
const hangLimit = 2 * time.Minute

func TestMain(m *testing.M) { harness.Main(m) }

func TestScenarios(t *testing.T) {
	binary := harness.Binary(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", filepath.Dir(binary)+":"+env.Getenv("PATH"))
			env.Setenv("SLUICE_HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("SLUICE_LISTEN", "127.0.0.1:0")
			env.Setenv("GORACE", os.Getenv("GORACE"))
			env.Defer(func() { shutDown(binary, env.Vars) })
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"sluice": runSluice,
			"exits":  exits,
			"json":   checkJSON,
			"keep":   keep,
			"await":  await,
			"crash":  crash,
		},
	})
}

// shutDown leaves neither a job nor an engine behind, even after a failure.
func shutDown(binary string, environment []string) {
	sluice := func(args ...string) []byte {
		command := exec.Command(binary, args...)
		command.Env = environment
		output, _ := command.Output()
		return output
	}
	for _, run := range harness.LiveRuns(sluice("status", "--json")) {
		sluice("cancel", run)
		sluice("wait", run)
	}
	sluice("stop")
}

// sluice ARGS: the command succeeds.
func runSluice(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("sluice", args...))
}

// exits CODE PROGRAM ARGS: the program exits with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("want exit code %s, got %v", args[0], err)
	}
}

// json PATH REGEXP: standard output is JSON, and its value at a path such as
// jobs.0.id, written compactly, matches in full. The last step may be "length".
func checkJSON(ts *testscript.TestScript, _ bool, args []string) {
	if value := lookUp(ts, args[0]); !regexp.MustCompile("^(?:" + args[1] + ")$").MatchString(value) {
		ts.Fatalf("%s is %s, want %s", args[0], value, args[1])
	}
}

func lookUp(ts *testscript.TestScript, path string) string {
	value := json.RawMessage(ts.ReadFile("stdout"))
	for step := range strings.SplitSeq(path, ".") {
		var object map[string]json.RawMessage
		if json.Unmarshal(value, &object) == nil {
			if value = object[step]; value == nil {
				ts.Fatalf("%s: no key %s", path, step)
			}
			continue
		}
		var list []json.RawMessage
		ts.Check(json.Unmarshal(value, &list))
		if step == "length" {
			return strconv.Itoa(len(list))
		}
		index, err := strconv.Atoi(step)
		if err != nil || index >= len(list) {
			ts.Fatalf("%s: no item %s", path, step)
		}
		value = list[index]
	}
	var compact bytes.Buffer
	ts.Check(json.Compact(&compact, value))
	return compact.String()
}

// keep NAME: sets a variable to standard output, less its line break.
func keep(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], strings.TrimSuffix(ts.ReadFile("stdout"), "\n"))
}

// await FILE [REGEXP]: waits until the file exists and matches.
func await(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + strings.Join(args[1:], ""))
	var content []byte
	if !eventually(func() bool {
		var err error
		content, err = os.ReadFile(ts.MkAbs(args[0]))
		return err == nil && pattern.Match(content)
	}) {
		ts.Fatalf("%s never matched %s; it holds %q", args[0], pattern, content)
	}
}

// crash: waits until this scenario's engine is running, and kills it.
func crash(ts *testscript.TestScript, _ bool, _ []string) {
	if !eventually(func() bool { return ts.Exec("sluice", "version", "--json") == nil && lookUp(ts, "engine") != "null" }) {
		ts.Fatalf("no engine came up")
	}
	pid, err := strconv.Atoi(lookUp(ts, "engine.pid"))
	ts.Check(err)
	ts.Check(syscall.Kill(pid, syscall.SIGKILL))
}

func eventually(holds func() bool) bool {
	for deadline := time.Now().Add(hangLimit); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if holds() {
			return true
		}
	}
	return false
}
