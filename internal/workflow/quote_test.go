package workflow_test

import (
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sluice/internal/workflow"
)

func TestBashReadsQuotedTextAsOneWord(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.SampledFrom([]rune("q='\"\\$`(){},*?~#!;&| \t\n\ré"))).Draw(t, "text")
		oneLine, lines := workflow.Quote(text), workflow.QuoteLines(text)
		if strings.ContainsAny(oneLine, "\r\n") || strings.Contains(lines, "\r") {
			t.Fatalf("line breaks are left in %q or %q", oneLine, lines)
		}
		out, err := exec.Command("bash", "-c", "printf '[%s]' "+oneLine+" "+lines).Output()
		if want := strings.Repeat("["+text+"]", 2); err != nil || string(out) != want {
			t.Fatalf("bash printed %q, %v", out, err)
		}
	})
}
