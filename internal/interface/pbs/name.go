package pbs

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"

	"sluice/internal/workflow"
)

// longName starts with a letter, as Torque and older PBS demand.
func longName(s *workflow.Submission) string {
	name := s.Label + workflow.TokenMark + string(s.Token)
	if !unicode.IsLetter(rune(name[0])) {
		return "j" + name
	}
	return name
}

// shortName is for servers that allow only 15 characters.
func shortName(token workflow.Token) string {
	return fmt.Sprintf("s%.7x", sha256.Sum256([]byte(token)))
}

// A tokenIndex finds the tokens of short names.
type tokenIndex map[string]workflow.Token

func tokensOf(jobs []workflow.Handle) tokenIndex {
	d := tokenIndex{}
	for i, h := range jobs {
		if i == 0 || h.Token != jobs[i-1].Token {
			d[shortName(h.Token)] = h.Token
		}
	}
	return d
}

// token is empty for a name that is not Sluice's.
func (d tokenIndex) token(name string) workflow.Token {
	if _, token, marked := strings.Cut(name, workflow.TokenMark); marked {
		return workflow.Token(token)
	}
	return d[name]
}
