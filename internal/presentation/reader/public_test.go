package reader_test

import (
	"bytes"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sluice/internal/presentation/reader"
	"sluice/internal/processing/graph"
	"sluice/internal/workflow"
)

const repository = "../../.."

func TestPublicWorkflowsGiveTheirFiguresAndSurviveConversion(t *testing.T) {
	data := filepath.Join(repository, "../shared/data")
	figures, err := os.ReadFile(filepath.Join(data, "graphs.tsv"))
	if err != nil {
		t.Skipf("the public workflows are not beside the repository: %v", err)
	}
	for _, line := range strings.Split(strings.TrimSpace(string(figures)), "\n")[1:] {
		row := strings.Split(line, "\t")
		t.Run(row[0], func(t *testing.T) {
			path := filepath.Join(data, row[0])
			w, _, err := reader.Load(path, nil)
			if err != nil {
				t.Fatal(err)
			}
			s := graph.Summarize(w)
			for i, got := range []float64{float64(s.Jobs), float64(s.Edges), s.TotalSeconds, s.CriticalPathSeconds} {
				if want, err := strconv.ParseFloat(row[i+1], 64); err != nil || math.Abs(got-want) > 1e-6 {
					t.Errorf("column %d is %v, want %s", i+2, got, row[i+1])
				}
			}
			checkConversion(t, path, w)
		})
	}
}

// A failer is a *testing.T or a *rapid.T.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func checkConversion(t failer, path string, want *workflow.Workflow) {
	t.Helper()
	var converted bytes.Buffer
	if err := reader.Convert(path, nil, &converted, io.Discard); err != nil {
		t.Fatalf("converting: %v", err)
	}
	got, err := reader.Read("c.xml", &reader.Bundle{Files: map[string][]byte{"c.xml": converted.Bytes()}}, nil)
	if err != nil || len(got.Jobs) != len(want.Jobs) {
		t.Fatalf("reading back: %v\n%s", err, &converted)
	}
	for i, job := range want.Jobs {
		j, back := workflow.JobIndex(i), got.Jobs[i]
		if back.ID != job.ID || !slices.Equal(back.After, job.After) || back.Estimate != job.Estimate || !back.Estimated ||
			got.CommandOf(j) != want.CommandOf(j) || !slices.Equal(got.VarsOf(j), want.VarsOf(j)) ||
			got.TemplateOf(j).Resources != want.TemplateOf(j).Resources {
			t.Fatalf("job %+v running %q came back as %+v running %q", job, want.CommandOf(j), back, got.CommandOf(j))
		}
	}
}
