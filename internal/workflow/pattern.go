package workflow

import "strings"

// Match reports whether a job id fits a pattern, in which * stands for any text
// and everything else for itself.
func Match(pattern, id string) bool {
	head, rest, wild := strings.Cut(pattern, "*")
	if !wild {
		return pattern == id
	}
	id, ok := strings.CutPrefix(id, head)
	for ok {
		var part string
		if part, rest, wild = strings.Cut(rest, "*"); !wild {
			return strings.HasSuffix(id, part)
		}
		_, id, ok = strings.Cut(id, part)
	}
	return false
}
