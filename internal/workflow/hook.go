package workflow

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
)

// A Hook is a command to run, or a URL to post to, when certain events happen to a run.
type Hook struct {
	Source  Position      `cbor:"1,keyasint,omitempty"`
	On      []EventKind   `cbor:"2,keyasint,omitempty"`
	Command string        `cbor:"3,keyasint,omitempty"`
	URL     string        `cbor:"4,keyasint,omitempty"` // often a secret: show no more than its host
	Timeout time.Duration `cbor:"5,keyasint,omitempty"` // 0: the default
}

var hookEvents = []EventKind{Failure, Stall, Completion}

// ParseHookEvents reads the names of a hook's events, between spaces or commas.
func ParseHookEvents(texts []string) (kinds []EventKind, err error) {
	const advice = "choose from failure, stall and completion"
	for word := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(texts, " "), ",", " ")) {
		i := slices.IndexFunc(hookEvents, func(kind EventKind) bool { return strings.EqualFold(word, kind.String()) })
		if i < 0 {
			return nil, fmt.Errorf("%.40q is no event for a hook; %s", word, advice)
		}
		kinds = append(kinds, hookEvents[i])
	}
	if kinds == nil {
		return nil, errors.New("it names no event; " + advice)
	}
	return kinds, nil
}

// CheckHookURL has errors that do not repeat the URL.
func CheckHookURL(text string) error {
	address, err := url.Parse(text)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" || strings.ContainsFunc(text, unicode.IsSpace) {
		return errors.New("it is no web address; write one like https://HOST/PATH, without spaces")
	}
	return nil
}
