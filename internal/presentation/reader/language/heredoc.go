package language

import (
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A heredoc is where a here-document starts, and the word that ends it.
type heredoc struct {
	line int
	word string
}

// openHeredoc finds the first here-document that certainly has no end. It also
// reports whether the parser understood the script.
func openHeredoc(script string) (open *heredoc, understood bool) {
	// An open here-document also swallows each fi, done and } that follows.
	const swallowed = 20
	file, err := syntax.NewParser(syntax.RecoverErrors(swallowed)).Parse(strings.NewReader(script+"\n"), "")
	if err != nil {
		return nil, false
	}
	understood = true
	syntax.Walk(file, func(node syntax.Node) bool {
		r, ok := node.(*syntax.Redirect)
		if !ok || open != nil || r.Op != syntax.Hdoc && r.Op != syntax.DashHdoc || r.ClosePos.IsValid() {
			return open == nil
		}
		var spelt strings.Builder
		_ = syntax.NewPrinter().Print(&spelt, r.Word) // a Builder does not fail
		word := strings.Trim(spelt.String(), `'"\`)
		// Bash lets the end of a command substitution follow the word.
		if strings.Contains(script, "\n"+word+")") || strings.Contains(script, "\n"+word+"`") {
			understood = false
		} else {
			open = &heredoc{int(r.OpPos.Line()), word}
		}
		return true
	})
	return open, understood
}

var heredocStart = regexp.MustCompile(`<<-?\s*['"\\]?(\w+)`)

// seemsToClose counts the here-documents that look ended, for a script that the parser cannot read.
func seemsToClose(script string) (count int) {
	for _, m := range heredocStart.FindAllStringSubmatch(script, 100) {
		for _, after := range []string{"\n", ")", "`"} {
			count += strings.Count(script+"\n", "\n"+m[1]+after)
		}
	}
	return count
}
