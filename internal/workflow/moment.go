package workflow

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// The years that parse. An Instant's zero, in 1970, means never, and its range ends in 2262.
const firstYear, lastYear = 1971, 2199

const momentAdvice = "write it like 2027-01-02 06:00Z, or like +3h for a time after the run's submission"

var (
	extendedTime = regexp.MustCompile(`^(\d{4})-(\d\d?)-(\d\d?)(?:(?:T|\s+)(\d\d?)(?::(\d\d)(?::(\d\d(?:[.,]\d+)?))?)?)?\s*([A-Z+-].*)?$`)
	basicTime    = regexp.MustCompile(`^(\d{4})-?(\d\d)-?(\d\d)(?:T|\s*)(\d\d)(?:(\d\d)(\d\d(?:[.,]\d+)?)?)?\s*([A-Z+-].*)?$`)
	offsetForm   = regexp.MustCompile(`^(?:Z|UTC|GMT|(?:UTC|GMT)?([+-])([01]?\d)(?::?([0-5]\d))?(?: UTC)?)$`)
)

// ParseMoment reads a time of ISO 8601 with its zone, or + and a duration.
func ParseMoment(text string) (Moment, error) {
	s := strings.ToUpper(strings.Join(strings.Fields(text), " "))
	if bareNumber.MatchString(s) {
		return Moment{}, fmt.Errorf("%q is ambiguous as a bare number; %s", text, momentAdvice)
	}
	if duration, ok := strings.CutPrefix(strings.TrimSpace(text), "+"); ok {
		after, err := ParseDuration(duration)
		if err == nil && after == 0 {
			err = fmt.Errorf("%q is the submission itself; give a later time", text)
		}
		return Moment{After: after}, err
	}
	for _, form := range []*regexp.Regexp{extendedTime, basicTime} {
		if m := form.FindStringSubmatch(s); m != nil {
			at, err := clockTime(m[1:])
			if err != nil {
				return Moment{}, fmt.Errorf("%q %w", text, err)
			}
			return Moment{At: at}, nil
		}
	}
	return Moment{}, fmt.Errorf("%q is not a time; %s", text, momentAdvice)
}

// clockTime takes the year, month, day, hour, minute, second and zone.
func clockTime(fields []string) (Instant, error) {
	year, month, day, hour, minute, second, zone := fields[0], fields[1], fields[2], fields[3], fields[4], fields[5], fields[6]
	written := fmt.Sprintf("%s-%02s-%02s %02s:%02s", year, month, day, hour, minute)
	t, err := time.Parse(time.DateTime, written+":"+cmp.Or(second, "00"))
	if second != "" {
		written += ":" + second
	}
	offset := offsetForm.FindStringSubmatch(zone)
	switch {
	case err != nil:
		return 0, errors.New("is not in the calendar; write year-month-day, and a time from 00:00 to 23:59:59")
	case zone == "":
		return 0, fmt.Errorf("is ambiguous without a time zone; write %sZ for UTC, or add an offset, as in %[1]s+01:00", written)
	case hour == "":
		return 0, fmt.Errorf("has no time of day; write it like %sZ", written)
	case offset == nil:
		return 0, fmt.Errorf("does not end in Z, UTC or an offset; write it like %sZ or %[1]s-05:00", written)
	}
	east := time.Duration(decimal(offset[2]))*time.Hour + time.Duration(decimal(offset[3]))*time.Minute
	if offset[1] == "-" {
		east = -east
	}
	if t = t.Add(-east); t.Year() < firstYear || t.Year() > lastYear {
		return 0, fmt.Errorf("is out of range; give a year from %d to %d", firstYear, lastYear)
	}
	return At(t), nil
}

// String gives the moment exactly, in a form that ParseMoment reads, or "" for never.
func (m Moment) String() string {
	switch {
	case m.After != 0:
		return "+" + FormatDuration(m.After)
	case m.At != 0:
		return m.At.Time().UTC().Format(time.RFC3339Nano)
	}
	return ""
}
