package reader_test

import (
	"encoding/json"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sluice/internal/presentation/reader"
	"sluice/internal/processing/graph"
	"sluice/internal/workflow"
)

func checkCommands(t *testing.T, w *workflow.Workflow, want ...string) {
	t.Helper()
	var got []string
	for j := range w.Jobs {
		got = append(got, w.CommandOf(workflow.JobIndex(j)))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestDAX(t *testing.T) {
	files{"d/w.dax": `<p:adag xmlns:p="http://pegasus.isi.edu/schema/DAX" name="demo">
  <p:executable name="x" version="1.0">
    <p:profile namespace="env" key="A">from ${x}</p:profile><p:pfn url="gsiftp://h/x"/><p:pfn url="file:///opt/my%20x"/>
  </p:executable>
  <p:child ref="b*"><p:parent ref="a 1"/><p:parent ref="a 1"/></p:child>
  <p:job id="a 1" name="x" runtime="1.5e1">
    <p:argument>-t "two words" -i<p:file name="it's in"/>,<p:filename file="f"/> $(id)</p:argument>
    <p:profile namespace="pegasus" key="cores">4</p:profile><p:profile namespace="pegasus" key="job.runtime">9</p:profile>
    <p:stderr name="log"/><p:stdout name="log"/><p:stdin file="in"/>
  </p:job>
  <p:job id="a_1" name="y" runtime="-3"/>
  <p:dax id="b*" file="inner.dax"><p:argument>--force</p:argument></p:dax>
  <p:dag id="c" file="c.dag"/>
</p:adag>`}.install(t)
	w, _, err := reader.Load("d/w.dax", nil)
	if err != nil {
		t.Fatal(err)
	}
	checkOutline(t, w, "a_1_2[A=from ${x}]", "a_1", "b_<a_1_2", "c")
	checkCommands(t, w, `'/opt/my x' -t 'two words' '-iit'\''s in,f' '$(id)' < in > log 2>&1`, "y", w.CommandOf(2),
		"echo 'sluice: c.dag is an HTCondor DAG, which Sluice cannot run' >&2; exit 1")
	if !workflow.Match("set -- d/inner.dax\n*sluice run \"$1\"*", w.CommandOf(2)) {
		t.Errorf("the sub-workflow's command is %s", w.CommandOf(2))
	}
	if first := w.TemplateOf(0); w.Name != "demo" || first.Source.Line != 6 || first.Resources.Cores != 4 || graph.Summarize(w).TotalSeconds != 15 {
		t.Errorf("%s starts with %+v and has %+v", w.Name, first, graph.Summarize(w))
	}
	checkConversion(t, "d/w.dax", w)
}

func TestWfFormat(t *testing.T) {
	w := files{"w.xml": `{"workflow": {
  "execution": {"tasks": [
    {"id": "2", "runtimeInSeconds": "2.5", "coreCount": 1.5, "command": {"program": "p", "arguments": ["a b", 7, ">"]}},
    {"id": "3", "command": {"program": "bwa", "arguments": ["./bwa", "$x", ">", "out"]}},
    {"id": "4", "runtimeInSeconds": null, "command": {"program": "a | b\nc", "arguments": []}}]},
  "specification": {"tasks": [
    {"id": 1, "name": "same", "children": ["2", "3"], "parents": null},
    {"id": "2", "name": "same", "parents": ["1"]}, {"id": "3"}, {"id": "4"}]}}}`}.read(t, nil)
	checkOutline(t, w, "1", "2<1", "3<1", "4")
	checkCommands(t, w, "echo 'sluice: the file records no command for this task; use --replay' >&2; exit 1",
		"p 'a b' 7 '>'", "./bwa '$x' > out", "a | b\nc")
	if second := w.TemplateOf(1); second.Source.Line != 8 || second.Resources.Cores != 2 || w.Predicted(1) != 2500*time.Millisecond {
		t.Errorf("the second job is %+v with %+v", w.Jobs[1], second)
	}

	w = files{"w.xml": `{"workflow": {"jobs": [{"name": "cut_ID01", "id": "x", "arguments": ["f"]}]}}`}.read(t, nil)
	checkOutline(t, w, "cut_ID01")
	checkCommands(t, w, "cut f")

	w = files{"w.xml": `{"workflow": {"tasks": [{"name": "n", "id": "x"}, {"name": "n", "id": "y", "parents": ["x"]}]}}`}.read(t, nil)
	checkOutline(t, w, "x", "y<x")
}

func TestProblemsPointIntoTheOriginal(t *testing.T) {
	files{"w.xml": `<adag>
		<job id="a" name="x" runtime="soon"/>
		<job id="a" name="x"/>
		<child ref="a">
			<parent ref="ghost"/><parent ref="a"/></child></adag>`}.refused(t, nil,
		`w.xml:2: the runtime "soon"`, "w.xml:2: dependency cycle", `w.xml:3: duplicate id "a"`, `w.xml:5: a dependency names "ghost"`)

	for text, want := range map[string]string{
		"<adag/>":                          "has no jobs",
		`{"steps": []}`:                    "not a WfFormat workflow",
		"{\n\"workflow\": {\n,}}":          "w.xml:3: this is not valid JSON",
		"{\n\"workflow\": {\"tasks\": 3}}": "w.xml:2: WfFormat has a list here",
		"{\"workflow\": {\"tasks\": [\n{\"parents\": \"a\"}]}}": `w.xml:2: WfFormat has no JSON string at "`,
		"{\"workflow\": {\"tasks\": [{\"name\": \"a\"},\n{}]}}": "w.xml:2: <job> lacks the attribute id",
	} {
		t.Run(text, func(t *testing.T) { files{"w.xml": text}.refused(t, nil, want) })
	}
}

func TestConvertRefusesWhatXMLCannotHold(t *testing.T) {
	files{"w.json": `{"workflow": {"tasks": [{"name": "a", "command": {"program": "echo \u001b[0m"}}]}}`}.install(t)
	checkProblems(t, reader.Convert("w.json", nil, io.Discard, io.Discard), "w.json:1: XML cannot hold the character U+001B")
}

func TestAnyGraphSurvivesConversion(t *testing.T) {
	type command struct {
		Program   string   `json:"program"`
		Arguments []string `json:"arguments"`
	}
	type task struct {
		Name    string   `json:"name"`
		Parents []string `json:"parents"`
		Runtime float64  `json:"runtime"`
		Command command  `json:"command"`
	}
	t.Chdir(t.TempDir())
	text := rapid.OneOf(rapid.StringOfN(rapid.SampledFrom([]rune("a_2 *${}<&'\"]>\n\r\t\u00a0é")), 1, 6, -1),
		rapid.Map(rapid.StringMatching("[ab]"), func(end string) string { return strings.Repeat("é", 200) + end }))
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfNDistinct(text, 1, 8, rapid.ID).Draw(t, "names")
		var tasks []task
		var edges int64
		for i, name := range names {
			next := task{name, nil, rapid.Float64Range(-5, 1e6).Draw(t, "runtime"), command{"p" + text.Draw(t, "program"), rapid.SliceOf(text).Draw(t, "arguments")}}
			if i > 0 {
				next.Parents = rapid.SliceOf(rapid.SampledFrom(names[:i])).Draw(t, "parents")
			}
			edges += int64(len(slices.Compact(slices.Sorted(slices.Values(next.Parents)))))
			tasks = append(tasks, next)
		}
		data, _ := json.Marshal(map[string]map[string][]task{"workflow": {"tasks": tasks}})
		if err := os.WriteFile("w.json", data, 0o600); err != nil {
			t.Fatal(err)
		}
		w, _, err := reader.Load("w.json", nil)
		if err != nil {
			t.Fatal(err)
		}
		if s := graph.Summarize(w); s.Jobs != len(tasks) || s.Edges != edges {
			t.Fatalf("got %+v, want %d jobs and %d edges", s, len(tasks), edges)
		}
		checkConversion(t, "w.json", w)
	})
}
