// Package xmldoc reads and writes XML as a compact tree that knows its lines.
package xmldoc

import (
	"fmt"
	"io"
	"strings"

	"github.com/beevik/etree"

	"sluice/internal/workflow"
)

// An Element is an XML element. Its name has no namespace prefix.
type Element struct {
	Name     string
	Line     int
	Attrs    []Attr // without those that declare namespaces and schemas
	Children []*Element
	Text     string  // before the first child
	Tail     string  // between this element and the next
	Series   *Series // if not nil, the element stands for these
}

// An Attr is an attribute.
type Attr struct{ Name, Value string }

// Lookup returns an attribute's value, and whether it is there.
func (e *Element) Lookup(name string) (string, bool) {
	for _, attr := range e.Attrs {
		if attr.Name == name {
			return attr.Value, true
		}
	}
	return "", false
}

// Get returns an attribute's value, or "".
func (e *Element) Get(name string) string {
	value, _ := e.Lookup(name)
	return value
}

// Write prints root, which was made from file, as an indented document in UTF-8.
func Write(out io.Writer, file string, root *Element) error {
	doc := etree.NewDocument()
	doc.WriteSettings = etree.WriteSettings{CanonicalText: true, CanonicalAttrVal: true}
	doc.CreateProcInst("xml", `version="1.0" encoding="UTF-8"`)
	if err := export(&doc.Element, file, root); err != nil {
		return err
	}
	doc.Indent(2)
	_, err := doc.WriteTo(out)
	return err
}

func export(parent *etree.Element, file string, e *Element) error {
	element := parent.CreateElement(e.Name)
	element.SetText(e.Text)
	texts := []string{e.Text}
	for _, attr := range e.Attrs {
		element.CreateAttr(attr.Name, attr.Value)
		texts = append(texts, attr.Value)
	}
	content := strings.Join(texts, "")
	if i := strings.IndexFunc(content, unwritable); i >= 0 {
		cause := fmt.Sprintf("XML cannot hold the character %U", []rune(content[i:])[0])
		return workflow.Problems{{At: workflow.Position{File: file, Line: e.Line}, Cause: cause, Fix: "remove it"}}
	}
	for _, child := range e.Children {
		for child := range child.unfolded() {
			if err := export(element, file, child); err != nil {
				return err
			}
		}
	}
	return nil
}

func unwritable(r rune) bool {
	return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF
}
