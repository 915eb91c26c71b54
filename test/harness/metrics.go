package harness

import (
	"strconv"
	"strings"
)

// Metrics returns the values that `sluice metrics` prints, by name and labels.
func (u *User) Metrics() map[string]float64 {
	u.t.Helper()
	values := map[string]float64{}
	for line := range strings.Lines(u.Exits(0, "metrics")) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), " "); name != "#" {
			number, err := strconv.ParseFloat(value, 64)
			u.check(err)
			values[name] = number
		}
	}
	return values
}
