package workflow_test

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sluice/internal/workflow"
)

func checkParser[T ~int64](t *testing.T, parse func(string) (T, error), good map[string]T, bad map[string]string) {
	for text, want := range good {
		if got, err := parse(text); got != want || err != nil {
			t.Errorf("%q gives %v, %v; want %v", text, got, err, want)
		}
	}
	for text, want := range bad {
		if got, err := parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, %v; want an error with %q", text, got, err, want)
		}
	}
}

func TestParseSize(t *testing.T) {
	checkParser(t, workflow.ParseSize, map[string]workflow.Size{
		"512M": 512 << 20, "2G": 2 << 30, "2gb": 2 << 30, "1.5GiB": 3 << 29, "4 Ki": 4096, ".5t": 1 << 39, "7B": 7,
	}, map[string]string{
		"16": "ambiguous", "": "not a size", "-1G": "not a size", "1,5G": "not a size", "2X": "not a size", "1025T": "limit",
	})
}

func TestParseDuration(t *testing.T) {
	checkParser(t, workflow.ParseDuration, map[string]time.Duration{
		"90s": 90 * time.Second, "2H30M": 150 * time.Minute, "1d": 24 * time.Hour, "1.5 hours": 90 * time.Minute,
		"01:30:00": 90 * time.Minute, "2-12:00:00": 60 * time.Hour, "100:00:00": 100 * time.Hour, "250ms": time.Second / 4, "0s": 0,
		"1-00": 24 * time.Hour, "0-2": 2 * time.Hour, "1-10:30": 34*time.Hour + 30*time.Minute,
	}, map[string]string{
		"90": "ambiguous", "10:00": "ambiguous", "1-10:60": "not a duration", "": "not a duration", "-1s": "not a duration",
		"1h30": "not a duration", "1:60:00": "not a duration", "1y": "not a duration", "3651d": "limit",
	})
}

func TestUnitsReadBackExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := workflow.Size(rapid.Int64Range(0, int64(workflow.MaxSize)).Draw(t, "size"))
		if got, err := workflow.ParseSize(size.String()); got != size || err != nil {
			t.Fatalf("%s reads back as %d, %v", size, got, err)
		}
		duration := time.Duration(rapid.Int64Range(0, int64(workflow.MaxDuration)).Draw(t, "duration"))
		if got, err := workflow.ParseDuration(workflow.FormatDuration(duration)); got != duration || err != nil {
			t.Fatalf("%s reads back as %v, %v", duration, got, err)
		}
	})
}
