package xmldoc

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"

	"sluice/internal/presentation/reader/plaintext"
	"sluice/internal/workflow"
)

var declaration = regexp.MustCompile(`^\s*<\?xml\s[^>]*?encoding\s*=\s*["']([^"'>]*)["']`)

// Decode returns a document as UTF-8, with a declaration that says so or none.
func Decode(file string, data []byte) ([]byte, error) {
	var declared encoding.Encoding
	switch m := declaration.FindSubmatch(data); {
	case bytes.HasPrefix(data, []byte("<\x00")): // appendix F of the XML standard
		declared, _ = charset.Lookup("utf-16le")
	case bytes.HasPrefix(data, []byte("\x00<")):
		declared, _ = charset.Lookup("utf-16be")
	case m != nil:
		named, name := charset.Lookup(string(m[1]))
		if named == nil {
			cause := fmt.Sprintf("unknown encoding %q", m[1])
			return nil, workflow.Problems{{At: workflow.Position{File: file, Line: 1}, Cause: cause, Fix: "save the file as UTF-8"}}
		}
		// UTF-16 cannot be true of a declaration that reads as ASCII, and the
		// label us-ascii, too, outlives the edits that make it untrue.
		if !strings.HasPrefix(name, "utf-") && !bytes.HasSuffix(bytes.ToLower(m[1]), []byte("ascii")) {
			declared = named
		}
	}
	text, err := plaintext.Decode(file, data, declared)
	if m := declaration.FindSubmatchIndex(text); m != nil && !bytes.EqualFold(text[m[2]:m[3]], []byte("UTF-8")) {
		text = bytes.Join([][]byte{text[:m[2]], text[m[3]:]}, []byte("UTF-8"))
	}
	return text, err
}
