package xmldoc

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"sluice/internal/presentation/reader/plaintext"
	"sluice/internal/workflow"
)

// Limits on one document.
const (
	MaxDepth      = 64
	maxNodes      = 16_000_000 // elements and attributes
	maxAttributes = 100        // of one element
)

// pieceBytes is the least that a piece holds, except for the last.
const pieceBytes = 64 << 10

const escapeAdvice = "write & as &amp; and < as &lt;, or put the command inside <![CDATA[ … ]]>"

// A piece is a small document: the root with a run of its children.
type piece struct {
	text  []byte
	lines []int // of its elements, in document order
}

// A scanner does what etree does not: it finds each element's line, and says
// where and why a document is ill-formed or too large.
type scanner struct {
	file  string
	text  []byte
	lines *plaintext.Lines
	emit  func(piece)

	open []openTag

	root       openTag
	rootTag    []byte
	pieceStart int
	pieceLines []int
}

type openTag struct {
	name xml.Name
	line int
}

func (s *scanner) scan() error {
	// Counting signs gives an upper bound at once, where parsing would take gigabytes.
	count := func(sign string) int { return bytes.Count(s.text, []byte(sign)) }
	if count("<")-count("</")+count("=") > maxNodes {
		return s.problem(0, fmt.Sprintf("the document has more than the limit of %d elements and attributes", maxNodes), "use <foreach>")
	}
	decoder := xml.NewDecoder(bytes.NewReader(s.text))
	for {
		start := int(decoder.InputOffset())
		token, err := decoder.RawToken()
		end := int(decoder.InputOffset())
		switch token := token.(type) {
		case nil:
			return s.finish(err, end)
		case xml.StartElement:
			err = s.enter(token, start, end)
		case xml.EndElement:
			err = s.leave(token.Name, start, end)
		case xml.CharData:
			if len(s.open) == 0 && len(bytes.TrimSpace(token)) > 0 {
				start += len(token) - len(bytes.TrimLeft(token, " \t\n"))
				err = s.problem(start, "there is text outside the root element", "remove it, or make it a <!-- comment -->")
			}
		}
		if err != nil {
			return err
		}
	}
}

func (s *scanner) enter(element xml.StartElement, start, end int) error {
	switch {
	case len(s.open) == MaxDepth:
		return s.problem(start, fmt.Sprintf("elements are nested deeper than the limit of %d", MaxDepth), "")
	case len(element.Attr) > maxAttributes:
		return s.problem(start, fmt.Sprintf("the element has more than the limit of %d attributes", maxAttributes), "")
	case len(s.open) == 0 && s.rootTag != nil:
		return s.problem(start, fmt.Sprintf("<%s> stands after the end of the root element", spell(element.Name)), "move it inside")
	}
	for i, attr := range element.Attr {
		for _, earlier := range element.Attr[:i] {
			if earlier.Name == attr.Name {
				return s.problem(start, fmt.Sprintf("attribute %s is given twice", spell(attr.Name)), "keep one")
			}
		}
	}
	tag := openTag{element.Name, s.lines.At(start)}
	if len(s.open) == 0 {
		s.root, s.rootTag, s.pieceStart = tag, s.text[start:end], end
	} else {
		if len(s.open) == 1 && start-s.pieceStart >= max(pieceBytes, len(s.rootTag)) {
			s.cut(start, []byte("</"+spell(s.root.name)+">"))
		}
		s.pieceLines = append(s.pieceLines, tag.line)
	}
	s.open = append(s.open, tag)
	return nil
}

func (s *scanner) leave(name xml.Name, start, end int) error {
	if len(s.open) == 0 {
		return s.problem(start, fmt.Sprintf("</%s> closes nothing", spell(name)), "remove it")
	}
	last := s.open[len(s.open)-1]
	if last.name != name {
		cause := fmt.Sprintf("found </%s> while <%s> of line %d is open", spell(name), spell(last.name), last.line)
		return s.problem(start, cause, fmt.Sprintf("close it with </%s>", spell(last.name)))
	}
	if s.open = s.open[:len(s.open)-1]; len(s.open) == 0 {
		s.cut(end, nil)
	}
	return nil
}

func (s *scanner) cut(offset int, endTag []byte) {
	text := bytes.Join([][]byte{s.rootTag, s.text[s.pieceStart:offset], endTag}, nil)
	s.emit(piece{text, append([]int{s.root.line}, s.pieceLines...)})
	s.pieceStart, s.pieceLines = offset, s.pieceLines[:0]
}

func (s *scanner) finish(err error, offset int) error {
	switch {
	case !errors.Is(err, io.EOF):
		cause := strings.TrimPrefix(err.Error(), "xml: ")
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			cause = syntax.Msg
		}
		if entity, ok := strings.CutPrefix(cause, "invalid character entity "); ok && s.mayDeclare(entity) {
			return s.problem(offset, entity+" is an entity, and declared entities are not read", "use <param> and <include>")
		}
		return s.problem(offset, "this is not well-formed XML: "+cause, s.advice(cause))
	case len(s.open) > 0:
		last := s.open[len(s.open)-1]
		cause := fmt.Sprintf("the file ends while <%s> of line %d is open", spell(last.name), last.line)
		return s.problem(offset-1, cause, fmt.Sprintf("close it with </%s>", spell(last.name)))
	case s.rootTag == nil:
		return s.problem(0, "the file holds no XML element", "start with <workflow>")
	}
	return nil
}

// mayDeclare reports whether text is a reference that a DOCTYPE could give a meaning.
func (s *scanner) mayDeclare(text string) bool {
	return strings.HasSuffix(text, ";") && !strings.HasPrefix(text, "&#") && bytes.Contains(s.text, []byte("<!DOCTYPE"))
}

func (s *scanner) advice(cause string) string {
	switch {
	case strings.Contains(cause, "entity"), strings.Contains(cause, "<"), len(s.open) > 0 && s.open[len(s.open)-1].name.Local == "command":
		return escapeAdvice
	case strings.Contains(cause, "attribute"):
		return `write each attribute as name="value", with straight quotes`
	}
	return ""
}

func (s *scanner) problem(offset int, cause, fix string) error {
	return workflow.Problems{{At: workflow.Position{File: s.file, Line: s.lines.At(offset)}, Cause: cause, Fix: fix}}
}

func spell(name xml.Name) string {
	if name.Space == "" {
		return name.Local
	}
	return name.Space + ":" + name.Local
}
