package main

import (
	"os"
	"path/filepath"
	"testing"

	"sluice/internal/presentation/reader"
)

func TestListSchedule(t *testing.T) {
	path := filepath.Join(t.TempDir(), "flow.xml")
	err := os.WriteFile(path, []byte(`<workflow>
  <foreach var="i" range="1..2"><job id="wide-${i}" estimate="3s"><command>true</command></job></foreach>
  <job id="head" estimate="1s"><command>true</command></job>
  <job id="tail" after="head" estimate="5s"><command>true</command></job>
  <job id="last" after="wide-* tail" estimate="1s"><command>true</command></job>
</workflow>`), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	w, _, err := reader.Load(path, nil)
	if err != nil {
		t.Fatal(err)
	}
	// In document order, two cores would take ten seconds.
	for cores, want := range map[int]float64{1: 13, 2: 7, 32: 7} {
		if got := listSchedule(w, cores); got != want {
			t.Errorf("%d cores take %v s, want %v", cores, got, want)
		}
	}
}
