package language

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"sluice/internal/workflow"
)

// Escape returns the attribute value that stands for exactly this text.
func Escape(text string) string { return strings.ReplaceAll(text, "${", "$${") }

// An attribute is a compiled value: one word, or those of a list.
type attribute struct {
	name   string
	at     workflow.Position
	words  []word
	failed bool // a problem has been reported
	broken bool // it did not compile
}

// A word is text in which variables are yet to be replaced. It has at least one piece.
type word []piece

// A piece is literal text followed by a variable, either of which may be empty.
type piece struct{ literal, variable string }

func parseWord(text string) (word, error) {
	var w word
	for {
		literal, rest, found := strings.Cut(text, "${")
		if !found {
			if text != "" || w == nil {
				w = append(w, piece{literal: text})
			}
			return w, nil
		}
		if strings.HasSuffix(literal, "$") {
			w, text = append(w, piece{literal: literal + "{"}), rest
			continue
		}
		name, rest, closed := strings.Cut(rest, "}")
		if !closed || !isName(name) {
			return nil, fmt.Errorf("%s is not a ${name}; write $${ for a literal ${", brief(text[len(literal):len(text)-len(rest)]))
		}
		w, text = append(w, piece{literal, name}), rest
	}
}

// variables appends the names that a uses. A nil attribute uses none.
func (a *attribute) variables(names []string) []string {
	if a == nil {
		return names
	}
	for _, w := range a.words {
		for _, p := range w {
			if p.variable != "" {
				names = append(names, p.variable)
			}
		}
	}
	return names
}

var almostVariable = regexp.MustCompile(`\$\(?([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\}`)

// advice gives fix, unless a's trouble is likely a variable written as $name or {name}.
func (a *attribute) advice(fix string) string {
	for _, p := range slices.Concat(a.words...) {
		if m := almostVariable.FindStringSubmatch(p.literal); m != nil && !steersJobs(m[1]) {
			return fmt.Sprintf("write ${%s%s} for a variable", m[1], m[2])
		}
	}
	return fix
}

// A binding is what a name stands for at some point of the expansion.
type binding struct {
	workflow.Var
	row     workflow.Position // where a table gave the value
	isParam bool
	unknown bool // it has no value here, for a reason that needs no further report
}

func (r *reading) lookup(name string) *binding {
	for i := len(r.bindings) - 1; i >= 0; i-- {
		if r.bindings[i].Name == name {
			return &r.bindings[i]
		}
	}
	if p := r.params[name]; p != nil {
		return &p.binding
	}
	return nil
}

// text gives the value of an attribute of one word. It is false after a problem, or if a is nil.
func (r *reading) text(a *attribute) (string, bool) {
	if a == nil || a.broken {
		return "", false
	}
	return r.substitute(a, a.words[0], nil)
}

// list gives an attribute's words. With splitParams, a word that is only a
// parameter stands for the words of its value.
func (r *reading) list(a *attribute, splitParams bool) ([]string, bool) {
	words := make([]string, 0, len(a.words))
	for _, w := range a.words {
		text, ok := r.substitute(a, w, nil)
		switch {
		case !ok:
			return nil, false
		case splitParams && len(w) == 1 && w[0].literal == "" && w[0].variable != "" && r.lookup(w[0].variable).isParam:
			parts := strings.Fields(text)
			r.spend(a.at, len(parts)*bytesPerEntry)
			words = append(words, parts...)
		default:
			words = append(words, text)
		}
	}
	return words, !a.broken
}

// substitute replaces the variables in one word of a, by what render gives if it is not nil.
func (r *reading) substitute(a *attribute, w word, render func(*binding) string) (string, bool) {
	if len(w) == 1 && w[0].variable == "" {
		return w[0].literal, true
	}
	r.buffer = r.buffer[:0]
	for _, p := range w {
		r.buffer = append(r.buffer, p.literal...)
		if p.variable == "" || len(r.buffer) > int(maxTextBytes) {
			continue
		}
		switch b := r.lookup(p.variable); {
		case b == nil:
			r.refuseUnknown(a, p.variable)
			return "", false
		case b.unknown:
			return "", false
		case render != nil:
			r.buffer = append(r.buffer, render(b)...)
		default:
			r.buffer = append(r.buffer, b.Value...)
		}
	}
	text := string(r.buffer)
	r.spend(a.at, len(text)+len(w)*bytesPerEntry)
	return text, !r.refuse(a, checkText(text)) && !r.stopped
}

func (r *reading) refuseUnknown(a *attribute, name string) {
	if a.failed {
		return
	}
	known := slices.Sorted(maps.Keys(r.params))
	for _, b := range r.bindings {
		known = append(known, b.Name)
	}
	fix := fmt.Sprintf(`declare it with <param name="%s"/>, or write $${ for a literal ${`, name)
	switch {
	case name == "HOME" && slices.Contains(pathAttributes, a.name):
		fix = homeAdvice
	case a.name == "file" || a.name == paramValue:
		fix = "only a <param> declared earlier can be used here"
	case r.declared[name] || steersJobs(name):
		fix = "only parameters and the variables of enclosing loops are replaced, so use the environment in the command"
	}
	r.fail(a, fmt.Sprintf("%s: ${%s} is not defined", a.name, name), suggest(name, known, fix))
}

// fingerprint returns bytes, valid until the next substitution, that differ
// whenever the values of these variables do.
func (r *reading) fingerprint(at workflow.Position, variables []string) []byte {
	r.buffer = r.buffer[:0]
	for _, name := range variables {
		if b := r.lookup(name); b != nil && !b.isParam && !r.stopped {
			r.buffer = append(append(r.buffer, '='), b.Value...)
			r.spend(at, len(b.Value))
		}
		r.buffer = append(r.buffer, 0)
	}
	r.spend(at, len(variables)*bytesPerEntry)
	return r.buffer
}
