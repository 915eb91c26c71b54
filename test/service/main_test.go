// Package service tests Sluice as it is installed, in throw-away machines.
package service

import (
	"strings"
	"testing"

	"sluice/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
