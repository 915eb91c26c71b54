package foreign

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"sluice/internal/presentation/reader/plaintext"
)

// A jsonWalker steps through the outer levels of a JSON text, so that the values
// within have line numbers.
type jsonWalker struct {
	*json.Decoder
	text  []byte
	lines *plaintext.Lines
	line  int // of the value being read
}

// fields says how to read the value of each key that matters.
type fields map[string]func() error

func newJSONWalker(text []byte) *jsonWalker {
	return &jsonWalker{Decoder: json.NewDecoder(bytes.NewReader(text)), text: text, lines: plaintext.NewLines(text)}
}

// document checks the whole text first, because only then do errors have true offsets.
func (w *jsonWalker) document(read func() error) error {
	if !json.Valid(w.text) {
		return json.Unmarshal(w.text, &struct{}{})
	}
	return read()
}

func (w *jsonWalker) object(known fields) func() error {
	return func() error {
		return w.each('{', "an object", func() error {
			key, err := w.Token()
			if err != nil {
				return err
			}
			if read := known[fmt.Sprint(key)]; read != nil {
				return read()
			}
			return w.Decode(&json.RawMessage{})
		})
	}
}

func (w *jsonWalker) array(read func(line int) error) error {
	return w.each('[', "a list", func() error { return read(w.line) })
}

// each reads the members of an object or list; null has none.
func (w *jsonWalker) each(opening json.Delim, kind string, read func() error) error {
	token, err := w.Token()
	if err != nil || token == nil {
		return err
	}
	if token != opening {
		return fmt.Errorf("WfFormat has %s here", kind)
	}
	for w.More() {
		rest := bytes.TrimLeft(w.text[w.InputOffset():], ", \t\r\n")
		w.line = w.lines.At(len(w.text) - len(rest))
		if err := read(); err != nil {
			return err
		}
	}
	_, err = w.Token()
	return err
}

// explain gives the line and the cause of an error from reading.
func (w *jsonWalker) explain(err error) (line int, cause string) {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return w.lines.At(max(int(syntax.Offset)-1, 0)), "this is not valid JSON: " + syntax.Error()
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return w.line, fmt.Sprintf("WfFormat has no JSON %s at %q here", mismatch.Value, mismatch.Field)
	}
	return w.line, err.Error()
}
