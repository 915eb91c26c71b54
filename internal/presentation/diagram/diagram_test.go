package diagram_test

import (
	"io"
	"strings"
	"testing"

	"sluice/internal/presentation/diagram"
	"sluice/internal/workflow"
)

func checkDrawing(t *testing.T, draw func(io.Writer, *workflow.Workflow) error, want string) {
	wide, narrow := workflow.JoinNode(0), workflow.JoinNode(1)
	w := &workflow.Workflow{
		Name: `my "flow"`,
		Jobs: []workflow.Job{
			{ID: `"<b>\N&`}, {ID: "end"}, {ID: "call-1_é"},
			{ID: "x", After: []workflow.Node{wide}}, {ID: "y", After: []workflow.Node{wide}},
			{ID: "z", After: []workflow.Node{narrow, workflow.JobNode(3)}},
		},
		Joins: []workflow.Join{{Name: "a*", Members: []workflow.JobIndex{0, 1, 2}}, {Name: "g", Members: []workflow.JobIndex{3, 4}}},
	}
	var got strings.Builder
	if err := draw(&got, w); err != nil || got.String() != want {
		t.Errorf("got %v:\n%s\nwant:\n%s", err, &got, want)
	}
}

func TestDOT(t *testing.T) {
	checkDrawing(t, diagram.DOT, `digraph "my \"flow\"" {
  node [shape=box];
  job0 [label="\"<b>\\N&amp;"];
  job1 [label="end"];
  job2 [label="call-1_é"];
  job3 [label="x"];
  job4 [label="y"];
  job5 [label="z"];
  join0 [shape=point, tooltip="a*"];
  job0 -> join0;
  job1 -> join0;
  job2 -> join0;
  join0 -> job3;
  join0 -> job4;
  job3 -> job5;
  job4 -> job5;
}
`)
}

func TestMermaid(t *testing.T) {
	checkDrawing(t, diagram.Mermaid, `flowchart TD
  job0["#34;#60;b#62;#92;N#38;"]
  job1["end"]
  job2["call-1_é"]
  job3["x"]
  job4["y"]
  job5["z"]
  join0((" "))
  %% a#42;
  job0 --> join0
  job1 --> join0
  job2 --> join0
  join0 --> job3
  join0 --> job4
  job3 --> job5
  job4 --> job5
`)
}
