package language

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// A quota is the value of at-least: a count, or a share. Its zero is all.
type quota struct{ count, millionths int }

const million = 1_000_000

var percentage = regexp.MustCompile(`^(\d{1,3}(?:\.\d{1,4})?)\s*%$`)

func parseQuota(text string) (quota, error) {
	if m := percentage.FindStringSubmatch(strings.TrimSpace(text)); m != nil {
		if percent, _ := strconv.ParseFloat(m[1], 64); 0 < percent && percent <= 100 {
			return quota{millionths: int(math.Round(percent * million / 100))}, nil
		}
	} else if count, err := parseInteger(text, 1, MaxJobs); err == nil {
		return quota{count: count}, nil
	}
	return quota{}, fmt.Errorf("%s is not allowed; write a whole number from 1, or a percentage above 0 and up to 100, like 90%%", brief(text))
}

// of gives how many of a total are needed, rounded up.
func (q quota) of(total int) int {
	switch {
	case q.count > 0:
		return q.count
	case q.millionths > 0:
		return (total*q.millionths + million - 1) / million
	}
	return total
}
