package workflow

import (
	"flag"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestParseMoment(t *testing.T) {
	for want, texts := range map[string][]string{
		"2027-01-02T06:00:00Z": {
			"2027-01-02 06:00Z", " 2027-01-02t06:00:00z ", "2027-1-2  6:00 utc", "2027-01-02T06Z", "20270102T0600Z", "2027010206Z",
			"2027-01-02 07:00 +01", "2027-01-02 11:30+0530", "2027-01-01 22:00 UTC-8", "2027-01-02\u00a006:00 GMT",
		},
		"2027-01-02T06:00:00.25Z": {"2027-01-02T06:00:00,25Z"},
		"+1h30m":                  {"+90m", "+ 01:30:00"},
	} {
		for _, text := range texts {
			if got, err := ParseMoment(text); err != nil || got.String() != want {
				t.Errorf("%q gives %s, %v", text, got, err)
			}
		}
	}
	for text, want := range map[string]string{
		"2027-01-02T06:00:30": "without a time zone; write 2027-01-02 06:00:30Z", "2027-01-02": "write 2027-01-02 00:00Z",
		"2027-01-02Z": "no time of day", "202701020600": "bare number", "+3": "ambiguous without a unit", "+0s": "submission itself",
		"3h": "like +3h", "-3h": "not a time", "06:00Z": "not a time", "02/01/2027 06:00Z": "not a time", "": "not a time",
		"2027-02-29 06:00Z": "calendar", "2027-01-02 24:00Z": "calendar", "2027-01-02 06:00 CET": "does not end in Z",
		"2027-01-02 06:00 PM UTC": "does not end in Z", "2027-01-02 06:00+25:00": "does not end in Z",
		"1970-01-01 00:00Z": "out of range", "2263-01-01 00:00Z": "out of range", "0000-01-01 00:00Z": "out of range",
	} {
		if got, err := ParseMoment(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %s, %v; want %q", text, got, err, want)
		}
	}
}

func TestParseMomentReadsWhatGoWrites(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	rapid.Check(t, func(t *rapid.T) {
		zone := time.FixedZone("", 900*rapid.IntRange(-48, 56).Draw(t, "quarters"))
		want := time.Unix(60*rapid.Int64Range(600_000, 120_000_000).Draw(t, "minutes"), 0)
		layout := rapid.SampledFrom([]string{"2006-01-02T15:04", "2006-01-02 15:04:05", "2006-1-2 15:04:05.000", "20060102T150405"}).Draw(t, "time") +
			rapid.SampledFrom([]string{"Z07:00", " -0700", " UTC-07:00"}).Draw(t, "zone")
		text := want.In(zone).Format(layout)
		if got, err := ParseMoment(text); err != nil || got != (Moment{At: At(want)}) {
			t.Fatalf("%q gives %s, %v", text, got, err)
		}
	})
}

func FuzzParseMoment(f *testing.F) {
	for _, seed := range []string{"2027-01-02 06:00:01.5+01:00", "20270102T06Z", "+2h30m", "2199-12-31 23:59-00:01"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		m, err := ParseMoment(text)
		if err != nil {
			return
		}
		if again, err := ParseMoment(m.String()); m.From(1) <= 1 || err != nil || again != m {
			t.Errorf("%q gives %s, which gives %s, %v", text, m, again, err)
		}
	})
}
