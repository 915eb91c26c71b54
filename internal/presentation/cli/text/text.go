// Package text writes styled lines and tables. Whatever passes through it is
// made harmless to a terminal, so callers need not ask where a string came from.
package text

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// A Style is a terminal's code for a colour or weight.
type Style string

// The styles keep to the terminal's own palette, so they suit any background.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

const ellipsis = "..."

// A Line is text in styles. It holds no control characters.
type Line []span

type span struct {
	style Style
	text  string
}

// Of starts a line.
func (s Style) Of(text string) Line { return Line{{s, clean(text)}} }

// Add returns the line with more text at its end.
func (l Line) Add(style Style, text string) Line { return l.Join(style.Of(text)) }

// Join returns the line with another at its end.
func (l Line) Join(more Line) Line { return slices.Concat(l, more) }

// Width is how many columns the line takes.
func (l Line) Width() int {
	width := 0
	for _, s := range l {
		width += widthOf(s.text)
	}
	return width
}

// Pad returns the line, filled with spaces to at least width columns.
func (l Line) Pad(width int) Line {
	return l.Add(Plain, strings.Repeat(" ", max(0, width-l.Width())))
}

// Fit returns the line, cut to at most width columns.
func (l Line) Fit(width int) Line {
	if l.Width() <= width {
		return l
	}
	mark := ellipsis[:min(len(ellipsis), max(0, width))]
	room := width - len(mark)
	var kept Line
	for _, s := range l {
		for clusters := uniseg.NewGraphemes(s.text); clusters.Next(); {
			if room -= clusters.Width(); room < 0 {
				end, _ := clusters.Positions()
				return append(kept, span{s.style, s.text[:end] + mark})
			}
		}
		kept = append(kept, s)
	}
	return kept
}

// String is the line without its styles.
func (l Line) String() string { return l.render(false) }

func (l Line) render(color bool) string {
	var out strings.Builder
	for _, s := range l {
		if color && s.style != Plain && s.text != "" {
			out.WriteString("\x1b[" + string(s.style) + "m" + s.text + "\x1b[0m")
		} else {
			out.WriteString(s.text)
		}
	}
	return strings.TrimRight(out.String(), " ")
}

var escapeSequence = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[()][0-~])`)
})

// clean drops escape sequences, which are mostly colours, and spells out the
// other characters that a terminal would obey.
func clean(text string) string {
	if printableASCII(text) {
		return text
	}
	var out strings.Builder
	for _, r := range escapeSequence().ReplaceAllString(text, "") {
		switch {
		case r == '\t':
			out.WriteString("    ")
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

func widthOf(text string) int {
	if printableASCII(text) {
		return len(text)
	}
	return uniseg.StringWidth(text)
}

func printableASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r >= utf8.RuneSelf-1 })
}
