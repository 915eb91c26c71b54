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
		return l.table(r, l.source.beside(text))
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
	}
	return &sequence{[]string{l.variable}, len(values), func(i, _ int) string { return values[i] }}, nil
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
	step := 1
	if l.step != nil {
		step = evaluate(r, l.step, func(text string) (int, error) {
			if last < first {
				text = strings.TrimPrefix(text, "-")
			}
			return parseInteger(text, 1, math.MaxInt32)
		})
		if step == 0 {
			return nil, nil
		}
	}
	if last < first {
		step = -step
	}
	value := func(i, _ int) string { return strconv.Itoa(first + i*step) }
	if zeroPadded.MatchString(ends[1]) || zeroPadded.MatchString(ends[2]) {
		width := max(len(ends[1]), len(ends[2]))
		value = func(i, _ int) string { return fmt.Sprintf("%0*d", width, first+i*step) }
	}
	return &sequence{[]string{l.variable}, (last-first)/step + 1, value}, nil
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`)

func (l *loop) glob(r *reading) (*sequence, error) {
	pattern, ok := r.substitute(l.source, l.source.words[0], func(b *binding) string {
		if b.isParam {
			return b.Value
		}
		return globEscaper.Replace(b.Value)
	})
	if !ok {
		return nil, nil
	}
	if pattern == "" {
		return nil, errors.New("the pattern is empty; write it like data/*.txt")
	}
	if !filepath.IsAbs(pattern) {
		pattern = filepath.Join(globEscaper.Replace(filepath.Dir(l.at.File)), pattern)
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
	return &sequence{names, len(paths), func(i, name int) string { return parts[name](paths[i]) }}, nil
}
