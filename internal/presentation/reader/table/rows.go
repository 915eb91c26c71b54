package table

import (
	"bytes"
	"encoding/csv"
	"iter"
	"strings"
)

// rows yields the records that are not blank, each with its fault or "". Values
// lose the spaces round them unless they are in quotes.
func rows(text []byte, firstLine int, separator rune) iter.Seq2[Row, string] {
	return func(yield func(Row, string) bool) {
		reader := csv.NewReader(bytes.NewReader(text))
		reader.Comma, reader.FieldsPerRecord = separator, -1
		reader.TrimLeadingSpace = separator != '\t' && separator != ' '
		// This lets 5" be a value. It also lets an open quote swallow the
		// following rows, so quoted values are checked against the source below.
		reader.LazyQuotes = true

		rest, restLine := text, 1
		source := func(field int) []byte {
			line, column := reader.FieldPos(field)
			for ; restLine < line; restLine++ {
				_, rest, _ = bytes.Cut(rest, []byte("\n"))
			}
			return rest[min(column-1, len(rest)):]
		}
		for {
			cells, err := reader.Read()
			if err != nil { // with lazy quotes, only the end
				return
			}
			line, _ := reader.FieldPos(0)
			row, fault := Row{Line: firstLine - 1 + line, Cells: cells}, ""
			for i, cell := range cells {
				written := source(i)
				quoted := bytes.HasPrefix(written, []byte(`"`))
				row.quoted = row.quoted || quoted && i == 0
				if !quoted {
					cells[i] = strings.TrimSpace(cell)
				} else if !bytes.HasPrefix(written[1:], []byte(strings.ReplaceAll(cell, `"`, `""`)+`"`)) {
					fault = "a value starts with a quote but does not end with one"
				}
			}
			if (fault != "" || filled(cells) > 0) && !yield(row, fault) {
				return
			}
		}
	}
}
