package xmldoc

import (
	"cmp"
	"strings"

	"github.com/beevik/etree"

	"sluice/internal/presentation/reader/plaintext"
	"sluice/internal/workflow"
)

// Parse reads text that Decode returned. Bad input gives workflow.Problems.
//
// etree reads the document in pieces, while the scanner goes on, because its
// tree of a whole large document would take several times the memory of ours.
func Parse(file string, text []byte) (*Element, error) {
	pieces := make(chan piece, 4)
	var scanErr error
	go func() {
		defer close(pieces)
		s := scanner{file: file, text: text, lines: plaintext.NewLines(text), emit: func(p piece) { pieces <- p }}
		scanErr = s.scan()
	}()

	var root *Element
	var readErr error
	for p := range pieces {
		doc := etree.NewDocument()
		if err := doc.ReadFromBytes(p.text); err != nil {
			readErr = workflow.Problems{{At: workflow.Position{File: file}, Cause: err.Error()}}
		} else if part := p.compact(doc.Root()); root == nil {
			root = part
		} else {
			root.Children = append(root.Children, part.Children...)
		}
	}
	return root, cmp.Or(scanErr, readErr)
}

// compact converts an element, and uses up its lines and its descendants'.
func (p *piece) compact(from *etree.Element) *Element {
	e := &Element{Name: from.Tag, Line: p.lines[0], Attrs: make([]Attr, 0, len(from.Attr))}
	p.lines = p.lines[1:]
	for _, attr := range from.Attr {
		if attr.Key != "xmlns" && attr.Space != "xmlns" && attr.Space != "xsi" && attr.Space != "xml" {
			e.Attrs = append(e.Attrs, Attr{attr.FullKey(), attr.Value})
		}
	}
	text := &e.Text
	runs := make([]string, 0, 4) // comments and CDATA break up a text
	for _, token := range from.Child {
		switch token := token.(type) {
		case *etree.CharData:
			runs = append(runs, token.Data)
		case *etree.Element:
			child := p.compact(token)
			e.Children = append(e.Children, child)
			*text = strings.Join(runs, "")
			text, runs = &child.Tail, runs[:0]
		}
	}
	*text = strings.Join(runs, "")
	return e
}
