// Package table reads CSV as people and spreadsheets save it.
package table

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"sluice/internal/presentation/reader/plaintext"
	"sluice/internal/workflow"
)

// A Table is a header and at least one row of the same width.
type Table struct {
	Header Row
	Rows   []Row
	// Rival, if not zero, is the line of a note just above the header that is as wide, and so could be the header too.
	Rival int
}

// A Row is one record, with the line on which it starts.
type Row struct {
	Line  int
	Cells []string
	// quoted is whether the first value is in quotes, which marks the row as data.
	quoted bool
}

func (r Row) commented() bool { return !r.quoted && strings.HasPrefix(r.Cells[0], "#") }

const (
	headerSearchRows = 100
	maxProblems      = 20
)

var (
	separatorHint = regexp.MustCompile(`(?i)^"?sep=([[:punct:]\t ])"?[,;\t ]*\n`)
	number        = regexp.MustCompile(`^[-+]?[\d.,]+([eE][-+]?\d+)?$`)
	bracketed     = regexp.MustCompile(`^[(\[].*[)\]]$`)
	total         = regexp.MustCompile(`(?i)^(grand )?totals?:?$`)
)

// Parse reads a table of at most maxRows rows. The header is the row, and the
// separator is the one, that gives the most cells for which wanted is true.
// Bad input gives workflow.Problems.
func Parse(file string, data []byte, maxRows int, wanted func(column string) bool) (*Table, error) {
	text, err := plaintext.Decode(file, data, nil)
	if err != nil {
		return nil, err
	}
	separators, firstLine := ",\t;|", 1
	if m := separatorHint.FindSubmatch(text); m != nil {
		separators, text, firstLine = string(m[1]), text[len(m[0]):], 2
	}
	separator, headerLine := findHeader(text, firstLine, separators, wanted)

	p := parser{file: file, maxRows: maxRows}
	var above []Row
	for row, fault := range rows(text, firstLine, separator) {
		switch {
		case fault != "":
			p.fail(row.Line, fault, `close the quotes, and write a " inside them as ""`)
		case row.Line < headerLine:
			above = append(above, row)
		case row.Line == headerLine:
			p.takeHeader(row, above)
		default:
			p.takeRow(row)
		}
		if fault != "" || len(p.problems) == maxProblems || len(p.table.Rows) > maxRows {
			break
		}
	}
	if len(p.problems) == 0 && len(p.table.Rows) == 0 {
		p.fail(headerLine, "the table has no rows", "write the columns' names on one line and a row on each line below")
	}
	if len(p.table.Rows) > 2 {
		p.checkMargins()
	}
	if len(p.problems) > 0 {
		return nil, p.problems
	}
	return &p.table, nil
}

// findHeader takes, of equally likely rows, the first.
func findHeader(text []byte, firstLine int, separators string, wanted func(string) bool) (separator rune, line int) {
	separator = rune(separators[0])
	var best []int
	for _, candidate := range separators {
		searched := 0
		for row, fault := range rows(text, firstLine, candidate) {
			if searched++; fault != "" || searched > headerSearchRows {
				break
			}
			if score := headerScore(row, wanted); slices.Compare(score, best) > 0 {
				best, separator, line = score, candidate, row.Line
			}
		}
	}
	return separator, line
}

// headerScore gives the evidence that a row is the header, the strongest first.
func headerScore(row Row, wanted func(string) bool) []int {
	var known, words, uncommented int
	for _, name := range columnNames(row) {
		if wanted(name) {
			known++
		}
		if name != "" && !strings.ContainsAny(name, ",\t;|") {
			words++
		}
	}
	if !row.commented() {
		uncommented = 1
	}
	if known == 0 {
		return []int{0, uncommented, min(words, 2)}
	}
	return []int{known, min(words, 2), uncommented}
}

func columnNames(header Row) []string {
	names := slices.Clone(header.Cells)
	names[0] = strings.TrimLeft(names[0], "#")
	for i, name := range names {
		names[i] = strings.TrimFunc(name, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
	}
	return names
}

type parser struct {
	file     string
	maxRows  int
	names    []string // of every column up to the last that has one
	table    Table
	problems workflow.Problems
}

func (p *parser) fail(line int, cause, fix string) {
	p.problems = append(p.problems, workflow.Problem{At: workflow.Position{File: p.file, Line: line}, Cause: cause, Fix: fix})
}

func (p *parser) takeHeader(header Row, above []Row) {
	p.names = withoutEmptyEnd(columnNames(header))
	p.table.Header = Row{Line: header.Line, Cells: p.named(slices.Clone(p.names))}
	if n := len(above); n > 0 && above[n-1].commented() && len(withoutEmptyEnd(above[n-1].Cells)) == len(p.names) && (len(p.names) > 1 || !strings.Contains(above[n-1].Cells[0], " ")) {
		p.table.Rival = above[n-1].Line
	}
	for _, row := range above {
		width := filled(row.Cells)
		isTitle := width < len(p.table.Header.Cells) || width == 1 && strings.Contains(row.Cells[0], " ")
		if !row.commented() && !isTitle {
			p.fail(row.Line, fmt.Sprintf("this looks like a row, but stands above the header on line %d", header.Line),
				"move it below the header, or start it with # if it is a note")
			return
		}
	}
}

func (p *parser) takeRow(row Row) {
	width := len(p.names)
	switch {
	case row.commented() && filled(row.Cells) < width:
	case row.commented():
		p.fail(row.Line, "a line that starts with # may be a row or a comment", "delete it, or put its first value in quotes")
	case len(withoutEmptyEnd(row.Cells)) > width:
		p.fail(row.Line, fmt.Sprintf("the row has %d values, but the header on line %d names %d columns",
			len(withoutEmptyEnd(row.Cells)), p.table.Header.Line, width), "name every column, and put quotes round a value that holds the separator")
	case len(row.Cells) < width:
		p.fail(row.Line, fmt.Sprintf("the row has only %d of the %d values that the header on line %d names",
			len(row.Cells), width, p.table.Header.Line), "add a separator for each empty value, or start the line with # if it is a note")
	case slices.Equal(row.Cells[:width], p.names):
		p.fail(row.Line, fmt.Sprintf("the row repeats the header on line %d", p.table.Header.Line), "delete it")
	default:
		row.Cells = p.named(row.Cells[:width])
		if p.table.Rows = append(p.table.Rows, row); len(p.table.Rows) > p.maxRows {
			p.fail(row.Line, fmt.Sprintf("the table has more than the limit of %d rows", p.maxRows), "split it")
		}
	}
}

// checkMargins doubts the rows that spreadsheets have round their data: units
// above a column of numbers, and a total below.
func (p *parser) checkMargins() {
	const fix = "delete it, or put its first value in quotes if it is data"
	first, rest := p.table.Rows[0], p.table.Rows[1:]
	isText := func(cell string) bool { return !number.MatchString(cell) }
	if !first.quoted && (first.Cells[0] == "" || bracketed.MatchString(first.Cells[0])) {
		for column, cell := range first.Cells {
			if cell != "" && isText(cell) && !slices.ContainsFunc(rest, func(r Row) bool { return isText(r.Cells[column]) }) {
				p.fail(first.Line, "the row looks like units, not data", fix)
				break
			}
		}
	}
	if last := rest[len(rest)-1]; !last.quoted && total.MatchString(last.Cells[0]) && len(last.Cells) > 1 {
		p.fail(last.Line, "the row looks like a total, not data", fix)
	}
}

// named keeps the cells whose columns have names. R and pandas add one without, for row numbers.
func (p *parser) named(cells []string) []string {
	kept := cells[:0]
	for i, cell := range cells {
		if p.names[i] != "" {
			kept = append(kept, cell)
		}
	}
	return kept
}

func withoutEmptyEnd(cells []string) []string {
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

func filled(cells []string) (count int) {
	for _, cell := range cells {
		if cell != "" {
			count++
		}
	}
	return count
}
