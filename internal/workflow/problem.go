package workflow

import "strings"

// A Problem is one reason to refuse the user's input.
type Problem struct {
	At    Position
	Cause string
	Fix   string // may be empty
	// UnknownParam is set if the problem is a value for a parameter that is not declared.
	UnknownParam string
}

func (p Problem) String() string {
	text := p.Cause
	if p.At.File != "" {
		text = p.At.String() + ": " + text
	}
	if p.Fix != "" {
		text += "; " + p.Fix
	}
	return text
}

// Problems is the error for bad input. It prints one problem a line.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}
