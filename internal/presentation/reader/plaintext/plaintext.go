// Package plaintext turns the bytes of a user's file into UTF-8.
package plaintext

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"sluice/internal/workflow"
)

// Decode returns data as UTF-8 whose lines end in LF, and may share its memory.
// A byte order mark decides the encoding; failing that, declared, which may be
// nil. What is not UTF-8 otherwise is Windows-1252, the superset of Latin-1.
func Decode(file string, data []byte, declared encoding.Encoding) ([]byte, error) {
	valid := utf8.Valid(data)
	if declared == nil && !valid {
		declared = charmap.Windows1252
	}
	if declared != nil {
		var err error
		if data, _, err = transform.Bytes(unicode.BOMOverride(declared.NewDecoder()), data); err != nil {
			return nil, workflow.Problems{{At: workflow.Position{File: file}, Cause: err.Error(), Fix: saveAsText}}
		}
	}
	data = bytes.TrimLeft(data, "\uFEFF")
	data = bytes.TrimSuffix(data, []byte("\x1a")) // DOS's end of file
	data = unixLines(data)
	if nul := bytes.IndexByte(data, 0); nul >= 0 {
		at := workflow.Position{File: file, Line: NewLines(data).At(nul)}
		return nil, workflow.Problems{{At: at, Cause: "the file holds a NUL byte, so it is not text", Fix: saveAsText}}
	}
	return data, nil
}

const saveAsText = "save it as plain text in UTF-8"

func unixLines(data []byte) []byte {
	cr, lf := []byte("\r"), []byte("\n")
	switch {
	case !bytes.Contains(data, cr):
		return data
	case !bytes.Contains(data, lf):
		return bytes.ReplaceAll(data, cr, lf)
	default:
		return bytes.ReplaceAll(data, []byte("\r\n"), lf)
	}
}

// Lines finds the line numbers of offsets in a text, quickly if they ascend.
type Lines struct {
	text         []byte
	offset, line int
}

// NewLines starts at the beginning of text.
func NewLines(text []byte) *Lines { return &Lines{text: text, line: 1} }

// At returns the number, from 1, of the line that holds an offset.
func (l *Lines) At(offset int) int {
	offset = min(offset, len(l.text))
	if offset < l.offset {
		l.offset, l.line = 0, 1
	}
	l.line += bytes.Count(l.text[l.offset:offset], []byte("\n"))
	l.offset = offset
	return l.line
}
