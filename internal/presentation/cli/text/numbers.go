package text

import (
	"fmt"
	"strconv"
	"time"
)

// An Integer is any of the types in which counts come.
type Integer interface{ int | int32 | int64 }

// Number writes n with commas between the thousands.
func Number[N Integer](n N) string {
	digits := strconv.FormatInt(int64(n), 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Count writes "1 job" or "2 jobs".
func Count[N Integer](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Decimal writes x with fewer decimals as it grows: 0.25, 4.2, 1,250.
func Decimal(x float64) string {
	switch {
	case x < 0.995:
		return fmt.Sprintf("%.2f", x)
	case x < 9.95:
		return fmt.Sprintf("%.1f", x)
	default:
		return Number(int64(x + 0.5))
	}
}

// Bytes writes a measured size roughly, in powers of 1024: 340M, 1.5G.
func Bytes(n int64) string {
	size, units := float64(n)/1024, "KMGT"
	for ; size >= 1000 && len(units) > 1; units = units[1:] {
		size /= 1024
	}
	return Decimal(size) + units[:1]
}

// Duration writes d to the precision that a person wants: 0.25s, 4.2s, 3m07s, 2d05h.
func Duration(d time.Duration) string {
	if d < 9950*time.Millisecond {
		return Decimal(max(0, d).Seconds()) + "s"
	}
	return Clock(d.Round(time.Second))
}

// Clock is like Duration without fractions, for a time that is still ticking.
func Clock(d time.Duration) string {
	const minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	switch s := int64(max(0, d) / time.Second); {
	case s < minute:
		return fmt.Sprintf("%ds", s)
	case s < hour:
		return fmt.Sprintf("%dm%02ds", s/minute, s%minute)
	case s < day:
		return fmt.Sprintf("%dh%02dm", s/hour, s%hour/minute)
	default:
		return fmt.Sprintf("%dd%02dh", s/day, s%day/hour)
	}
}

// Seconds is like Clock for a sum that may be beyond a time.Duration.
func Seconds(seconds float64) string {
	const year = 365 * 24 * 60 * 60
	switch {
	case seconds >= 100*year:
		return Count(int64(seconds/year), "year")
	case seconds < 1:
		return fmt.Sprintf("%.2gs", seconds)
	default:
		return Clock(time.Duration(seconds+0.5) * time.Second)
	}
}
