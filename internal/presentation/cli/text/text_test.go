package text

import (
	"strings"
	"testing"
	"time"
	"unicode"

	"pgregory.net/rapid"
)

func TestLine_NeutralisesWhatATerminalWouldObey(t *testing.T) {
	for input, want := range map[string]string{
		"plain":                        "plain",
		"größe 日本":                     "größe 日本",
		"\x1b[1;31merror\x1b[0m: x":    "error: x",
		"\x1b]0;title\x07text":         "text",
		"\x1bcreset":                   `\x1bcreset`,
		"\x1b\x1b[0m[2Jnested":         `\x1b[2Jnested`,
		"two\nlines\rand\ba\x7f\u009b": `two\nlines\rand\ba\x7f\u009b`,
		"\u202eflipped":                `\u202eflipped`,
		"latin\xe9":                    "latin\ufffd",
	} {
		if got := Plain.Of(input).String(); got != want {
			t.Errorf("%q shows as %q, want %q", input, got, want)
		}
	}
}

func TestLine_FitKeepsWithinTheWidth(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		line := Bold.Of(rapid.String().Draw(t, "first")).Add(Red, rapid.String().Draw(t, "second"))
		width := rapid.IntRange(0, 30).Draw(t, "width")
		fitted := line.Fit(width)
		if fitted.Width() > width || strings.ContainsFunc(fitted.String(), unicode.IsControl) {
			t.Fatalf("%q does not fit %d columns", fitted, width)
		}
		if line.Width() <= width && fitted.String() != line.String() {
			t.Fatalf("%q was cut to %q without need", line, fitted)
		}
	})
}

func TestTable_AlignsByColumnsOnTheScreen(t *testing.T) {
	var got strings.Builder
	out := NewPrinter(&got)
	table := NewTable(out, "JOB", "WHY")
	table.Row(Bold.Of("日本語"), Red.Of("wide"))
	table.Row(Plain.Of("a"), nil)
	table.Flush()
	if err := out.Flush(); err != nil {
		t.Fatal(err)
	}
	if want := "JOB     WHY\n日本語  wide\na\n"; got.String() != want {
		t.Errorf("got\n%swant\n%s", &got, want)
	}
}

func TestNumbers(t *testing.T) {
	for _, c := range [][2]string{
		{Number(999), "999"},
		{Number(1234567), "1,234,567"},
		{Number(-123456), "-123,456"},
		{Count(1, "job"), "1 job"},
		{Count(0, "job"), "0 jobs"},
		{Decimal(1249.6), "1,250"},
		{Bytes(340 << 20), "340M"},
		{Bytes(3 << 29), "1.5G"},
		{Duration(-time.Second), "0.00s"},
		{Duration(999 * time.Millisecond), "1.0s"},
		{Duration(9990 * time.Millisecond), "10s"},
		{Duration(59900 * time.Millisecond), "1m00s"},
		{Clock(59900 * time.Millisecond), "59s"},
		{Clock(53 * time.Hour), "2d05h"},
		{Seconds(0.25), "0.25s"},
		{Seconds(3900), "1h05m"},
		{Seconds(1e12), "31,709 years"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}
