package language

import (
	"slices"
	"strings"

	"sluice/internal/presentation/reader/xmldoc"
)

// A series is a compiled xmldoc.Series. Each shape is checked once and gives one
// template, so that its jobs cost as little as those of a loop.
type series struct {
	shapes []*job
	order  []int32
	values xmldoc.Values
}

func (c *compiler) series(s *xmldoc.Series, parent *block) *series {
	c.namePrefixes[""] = true
	compiled := &series{order: s.Order, values: s.Values}
	for _, shape := range s.Shapes {
		compiled.shapes = append(compiled.shapes, c.job(shape, parent))
	}
	return compiled
}

func (s *series) leastJobs(*expander) int { return len(s.order) }

func (s *series) expand(x *expander) {
	x.w.Scopes = slices.Grow(x.w.Scopes, len(s.order))
	for _, shape := range s.order {
		if x.stopped {
			return
		}
		j := s.shapes[shape]
		x.refill(j.id, s.next(x, j))
		j.after.words = j.after.words[:0]
		for text := range strings.FieldsSeq(s.next(x, j)) {
			x.addWord(j.after, text)
		}
		if text := s.next(x, j); text != "" {
			j.command = command{text: text, line: j.command.line, verbatim: j.command.verbatim}
			x.refuse(&attribute{name: "command", at: j.at}, checkText(text))
		}
		for _, v := range j.env {
			x.refill(v.value, s.next(x, j))
		}
		j.expand(x)
	}
}

func (s *series) next(x *expander, j *job) (value string) {
	value = s.values.Next()
	x.spend(j.at, len(value))
	return value
}

func (x *expander) refill(a *attribute, text string) {
	a.words, a.broken = a.words[:0], false
	x.addWord(a, text)
}

// addWord reuses the memory of the word that last stood in its place.
func (x *expander) addWord(a *attribute, text string) {
	last := len(a.words)
	a.words = slices.Grow(a.words, 1)[:last+1]
	err := checkText(text)
	if err == nil && strings.Contains(text, "${") {
		a.words[last], err = parseWord(text)
	} else {
		a.words[last] = append(a.words[last][:0], piece{literal: text})
	}
	if x.refuse(a, err) {
		a.words, a.broken = a.words[:last], true
	}
}
