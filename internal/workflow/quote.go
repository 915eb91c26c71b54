package workflow

import (
	"regexp"
	"strings"
)

var (
	plainWord = regexp.MustCompile(`^[\w@%+:,./-]+$`)
	// Batch systems refuse scripts with carriage returns.
	inQuotes = strings.NewReplacer(`'`, `'\''`, "\r", `'$'\r''`)
)

// Quote returns text as one bash word, on one line.
func Quote(text string) string {
	return strings.ReplaceAll(QuoteLines(text), "\n", `'$'\n''`)
}

// QuoteLines is like Quote but keeps line breaks, so that a command stays readable.
func QuoteLines(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + inQuotes.Replace(text) + "'"
}
