package workflow_test

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sluice/internal/workflow"
)

func TestMatchAgreesWithRegexp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern, id := rapid.StringMatching(`[a?*]{0,6}`).Draw(t, "pattern"), rapid.StringMatching(`[a?/]{0,6}`).Draw(t, "id")
		want := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(id)
		if got := workflow.Match(pattern, id); got != want {
			t.Fatalf("got %v", got)
		}
	})
}
