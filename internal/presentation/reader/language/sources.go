package language

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// evaluate reads a loop's source. Both results are nil after a problem that is already reported.
func (l *loop) evaluate(r *reading) (*sequence, error) {
	switch l.source.name {
	case "values":
		return l.values(r)
	case "glob":
		return l.glob(r)
	}
	text, ok := r.text(l.source)
	if !ok {
		return nil, nil
	}
	if l.source.name == "csv" {
		path, err := l.source.beside(text)
		if err != nil {
			return nil, err
		}
		return l.table(r, path)
	}
	return l.numbers(r, text)
}

func (l *loop) values(r *reading) (*sequence, error) {
	values, ok := r.list(l.source, true)
	switch {
	case !ok:
		return nil, nil
	case len(values) == 0:
		return nil, errors.New("the list is empty; separate the values by spaces")
	case l.source.variables(nil) == nil && isCommaList(values):
		return nil, fmt.Errorf("commas do not separate the values of %s; separate them by spaces alone, or keep the commas by taking the text from a <param>",
			brief(strings.Join(values, " ")))
	}
	return &sequence{names: []string{l.variable}, length: len(values), value: func(i, _ int) string { return values[i] }}, nil
}

var decimalComma = regexp.MustCompile(`^[-+]?\d+,\d+$`)

// isCommaList knows "a,b,c" and "a, b, c", but lets "1,5" and "a,b c,d" be.
func isCommaList(words []string) bool {
	if len(words) == 1 {
		return strings.Contains(strings.Trim(words[0], ","), ",") && !decimalComma.MatchString(words[0])
	}
	return !slices.ContainsFunc(words[:len(words)-1], func(w string) bool { return w == "," || !strings.HasSuffix(w, ",") })
}

var (
	rangeForm  = regexp.MustCompile(`^\s*(-?\d{1,18})\s*\.\.\s*(-?\d{1,18})\s*$`)
	zeroPadded = regexp.MustCompile(`^-?0\d`)
)

func (l *loop) numbers(r *reading, text string) (*sequence, error) {
	ends := rangeForm.FindStringSubmatch(text)
	if ends == nil {
		return nil, fmt.Errorf("%s is not a range of whole numbers; write it like 1..22 or 001..100, with step as an attribute of its own", brief(text))
	}
	first, _ := strconv.Atoi(ends[1])
	last, _ := strconv.Atoi(ends[2])
	step, mayDescend := 1, l.source.variables(nil) == nil
	if l.step != nil {
		step = evaluate(r, l.step, func(text string) (int, error) {
			if size, negative := strings.CutPrefix(text, "-"); negative && last <= first {
				text, mayDescend = size, true
			}
			return parseInteger(text, 1, math.MaxInt32)
		})
		if step == 0 {
			return nil, nil
		}
	}
	if last < first {
		if !mayDescend {
			return nil, fmt.Errorf(`%s ends below its start; correct the variable's value, or count down with a negative step, like step="-1"`, brief(text))
		}
		step = -step
	}
	value := func(i, _ int) string { return strconv.Itoa(first + i*step) }
	if zeroPadded.MatchString(ends[1]) || zeroPadded.MatchString(ends[2]) {
		width := max(len(ends[1]), len(ends[2]))
		value = func(i, _ int) string { return fmt.Sprintf("%0*d", width, first+i*step) }
	}
	return &sequence{names: []string{l.variable}, length: (last-first)/step + 1, value: value}, nil
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`)

// EscapeGlob gives a pattern that matches only text itself.
func EscapeGlob(text string) string { return globEscaper.Replace(text) }

func (l *loop) glob(r *reading) (*sequence, error) {
	pattern, ok := r.substitute(l.source, l.source.words[0], func(b *binding) string {
		if b.isParam {
			return b.Value
		}
		return EscapeGlob(b.Value)
	})
	if !ok {
		return nil, nil
	}
	if pattern == "" {
		return nil, errors.New("the pattern is empty; write it like data/*.txt")
	}
	if err := checkPath(pattern); err != nil {
		return nil, err
	}
	if !filepath.IsAbs(pattern) {
		pattern = filepath.Join(EscapeGlob(filepath.Dir(l.at.File)), pattern)
	}
	paths, err := r.files.Glob(pattern)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot match %s: %w", brief(pattern), err)
	case len(paths) == 0:
		return nil, fmt.Errorf("%s matches no file; patterns are relative to the file that names them, and are matched at submission", brief(pattern))
	}
	paths = slices.Compact(slices.Sorted(slices.Values(paths)))
	for _, path := range paths {
		r.spend(l.at, bytesPerEntry)
		if err := checkText(path); err != nil {
			return nil, err
		}
	}
	names := []string{l.variable, l.variable + "_name", l.variable + "_stem"}
	if isName(l.variable) && !steersJobs(l.variable) {
		if err := checkVariableName(names[1]); err != nil {
			return nil, err
		}
	}
	parts := []func(string) string{func(path string) string { return path }, filepath.Base, stem}
	return &sequence{names: names, length: len(paths), value: func(i, name int) string { return parts[name](paths[i]) }}, nil
}
