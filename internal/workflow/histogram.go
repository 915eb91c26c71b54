package workflow

import (
	"slices"
	"time"
)

// HistogramBounds serve every duration, from a commit to a day in a queue. They are part of the API.
var HistogramBounds = [...]time.Duration{
	time.Millisecond, 2500 * time.Microsecond, 10 * time.Millisecond, 25 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 10 * time.Second, 30 * time.Second,
	2 * time.Minute, 10 * time.Minute, 30 * time.Minute, 2 * time.Hour, 8 * time.Hour, 24 * time.Hour,
}

// A Histogram counts each duration under the first bound that it does not exceed, or after them all.
type Histogram struct {
	Counts  [len(HistogramBounds) + 1]uint64
	Seconds float64
}

// Add counts a duration. One between two hosts' clocks can be negative, and counts as zero.
func (h *Histogram) Add(d time.Duration) {
	bucket, _ := slices.BinarySearch(HistogramBounds[:], d)
	h.Counts[bucket]++
	h.Seconds += max(0, d).Seconds()
}
