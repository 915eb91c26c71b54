package reader_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sluice/internal/presentation/reader"
	"sluice/internal/workflow"
)

// files maps paths to contents. The document is w.xml.
type files map[string]string

const cmd = "<command>true</command>"

func wrap(body string) string { return "<workflow>" + body + "</workflow>" }

func (f files) bundle() *reader.Bundle {
	b := &reader.Bundle{Path: "w.xml", Files: map[string][]byte{}}
	for path, content := range f {
		b.Files[path] = []byte(content)
	}
	return b
}

// install writes the files into a new working directory.
func (f files) install(t *testing.T) {
	t.Chdir(t.TempDir())
	for path, content := range f {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

func (f files) read(t testing.TB, params map[string]string) *workflow.Workflow {
	t.Helper()
	w, err := reader.Read("w.xml", f.bundle(), params)
	if err != nil {
		t.Fatalf("refused:\n%v", err)
	}
	return w
}

// refused checks that there is one problem for each want, in order.
func (f files) refused(t *testing.T, params map[string]string, want ...string) {
	t.Helper()
	_, err := reader.Read("w.xml", f.bundle(), params)
	checkProblems(t, err, want...)
}

// checkProblems takes patterns, in which * stands for any text.
func checkProblems(t *testing.T, err error, want ...string) {
	t.Helper()
	problems, _ := errors.AsType[workflow.Problems](err)
	if !slices.EqualFunc(problems, want, func(p workflow.Problem, want string) bool { return workflow.Match("*"+want+"*", p.String()) }) {
		t.Errorf("got:\n%v\nwant:\n%s", err, strings.Join(want, "\n"))
	}
}

// outline gives each job as id<parent<parent[name=value …].
func outline(w *workflow.Workflow) []string {
	var lines []string
	for j, job := range w.Jobs {
		var parents []workflow.JobIndex
		for _, n := range job.After {
			if n.IsJoin() {
				parents = append(parents, w.Joins[n.Join()].Members...)
			} else {
				parents = append(parents, n.Job())
			}
		}
		words := []string{job.ID}
		for _, parent := range slices.Compact(slices.Sorted(slices.Values(parents))) {
			words = append(words, w.Jobs[parent].ID)
		}
		line := strings.Join(words, "<")
		var vars []string
		for _, v := range w.VarsOf(workflow.JobIndex(j)) {
			vars = append(vars, v.Name+"="+v.Value)
		}
		if vars != nil {
			line += fmt.Sprint(vars)
		}
		lines = append(lines, line)
	}
	return lines
}

func checkOutline(t *testing.T, w *workflow.Workflow, want ...string) {
	t.Helper()
	if got := outline(w); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}
