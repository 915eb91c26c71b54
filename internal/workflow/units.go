package workflow

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A Size is an amount of memory, in bytes.
type Size int64

// Sizes are powers of 1024, as in Slurm.
const (
	KiB Size = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
)

// The largest values that parse. They keep sums and doublings from overflowing.
const (
	MaxSize     = 1024 * TiB
	MaxDuration = 3650 * day
)

const (
	day    = 24 * time.Hour
	number = `(\d+(?:\.\d*)?|\.\d+)`
)

var (
	bareNumber = regexp.MustCompile(`^` + number + `$`)
	sizeForm   = regexp.MustCompile(`^` + number + `\s*(?:([kmgt])(?:i?b|i)?|b)$`)
	clockForm  = regexp.MustCompile(`^(?:(\d+)-)?(\d+):([0-5]?\d):([0-5]?\d)$`)
	daysForm   = regexp.MustCompile(`^(\d+)-(\d+)(?::([0-5]?\d))?$`)
	shortClock = regexp.MustCompile(`^\d+:\d+$`)
	timePart   = regexp.MustCompile(`^` + number + `\s*([a-z]+)\s*`)

	sizeUnits = map[string]Size{"": 1, "k": KiB, "m": MiB, "g": GiB, "t": TiB}
	timeUnits = map[string]time.Duration{
		"ms": time.Millisecond,
		"s":  time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
		"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
		"d": day, "day": day, "days": day,
	}
)

// ParseSize reads 512M, 2G, 2GB or 1.5GiB, in any letter case.
func ParseSize(text string) (Size, error) {
	s := strings.ToLower(strings.TrimSpace(text))
	if bareNumber.MatchString(s) {
		return 0, fmt.Errorf("%q is ambiguous without a unit; write %sM or %sG", text, s, s)
	}
	m := sizeForm.FindStringSubmatch(s)
	if m == nil {
		return 0, fmt.Errorf("%q is not a size; write it like 512M, 2G or 1.5GiB", text)
	}
	bytes := decimal(m[1]) * float64(sizeUnits[m[2]])
	if bytes > float64(MaxSize) {
		return 0, fmt.Errorf("%q is above the limit of %s", text, MaxSize)
	}
	return Size(math.Ceil(bytes)), nil
}

// String gives the size exactly, in a form that ParseSize reads.
func (s Size) String() string {
	for _, unit := range []string{"t", "g", "m", "k"} {
		if size := sizeUnits[unit]; s != 0 && s%size == 0 {
			return fmt.Sprint(int64(s/size), strings.ToUpper(unit))
		}
	}
	return fmt.Sprint(int64(s), "B")
}

// Mebibytes rounds the size up to whole MiB.
func (s Size) Mebibytes() int64 { return int64((s + MiB - 1) / MiB) }

// ParseDuration reads 90s, 2h30m, 1d, 01:30:00, 2-12, 2-12:00 or 2-12:00:00, in any letter case.
func ParseDuration(text string) (time.Duration, error) {
	s := strings.ToLower(strings.TrimSpace(text))
	switch {
	case bareNumber.MatchString(s):
		return 0, fmt.Errorf("%q is ambiguous without a unit; write %[2]ss for seconds, %[2]sm for minutes, %[2]sh for hours or %[2]sd for days", text, s)
	case shortClock.MatchString(s):
		return 0, fmt.Errorf("%q is ambiguous: it may be minutes:seconds or hours:minutes; write it like 01:30:00 or 1h30m", text)
	}
	if m := clockForm.FindStringSubmatch(s); m != nil {
		s = fmt.Sprintf("0%sd%sh%sm%ss", m[1], m[2], m[3], m[4])
	} else if m := daysForm.FindStringSubmatch(s); m != nil {
		s = fmt.Sprintf("%sd%sh0%sm", m[1], m[2], m[3])
	}
	var total time.Duration
	for {
		m := timePart.FindStringSubmatch(s)
		if m == nil || timeUnits[m[2]] == 0 {
			return 0, fmt.Errorf("%q is not a duration; write it like 90s, 2h30m, 1d or 01:30:00", text)
		}
		part := math.Round(decimal(m[1]) * float64(timeUnits[m[2]]))
		if part > float64(MaxDuration-total) {
			return 0, fmt.Errorf("%q is above the limit of %s", text, FormatDuration(MaxDuration))
		}
		total += time.Duration(part)
		if s = s[len(m[0]):]; s == "" {
			return total, nil
		}
	}
}

// FormatDuration gives d exactly, in a form that ParseDuration reads.
func FormatDuration(d time.Duration) string {
	var text string
	for _, unit := range []string{"d", "h", "m"} {
		if size := timeUnits[unit]; d >= size {
			text += fmt.Sprint(int64(d/size), unit)
			d %= size
		}
	}
	if d != 0 || text == "" {
		text += strconv.FormatFloat(float64(d)/float64(time.Second), 'f', -1, 64) + "s"
	}
	return text
}

// decimal reads digits that a pattern has matched; too many give infinity.
func decimal(digits string) float64 {
	n, _ := strconv.ParseFloat(digits, 64)
	return n
}
