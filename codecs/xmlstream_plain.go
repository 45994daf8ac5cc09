package codecs

import (
	"bytes"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/codecutil/xmltext"
	"github.com/reprise/reprise/internal/zerocopy"
)

// A plainXMLStream is an xmlStream that implements [PlainVisitor].
type plainXMLStream struct{ *xmlStream }

// hasOnlyXMLRunes reports whether every byte of src outside ASCII is part of a character that XML
// allows.
func hasOnlyXMLRunes(src []byte) bool {
	// Most short values lack the second byte of U+FFFE and U+FFFF, which saves two searches.
	return utf8.Valid(src) && (bytes.IndexByte(src, 0xBF) < 0 || !bytes.Contains(src, []byte("\uFFFE")) && !bytes.Contains(src, []byte("\uFFFF")))
}

func (s plainXMLStream) OpenTag(tag []byte, nameSize int) VisitAction {
	if !s.beginElement() {
		return Stop
	}
	start := len(s.out) + 1
	s.out = xmltext.AppendShort(s.out, tag)
	s.pushElement().tag = s.out[start : start+nameSize]
	return s.getAction()
}

func (s plainXMLStream) CopyAttrs(attrs []byte) {
	if e := &s.open[len(s.open)-1]; e.attrEnd == 0 {
		s.out = xmltext.AppendShort(s.out, attrs)
	} else {
		s.insertAttr(e, zerocopy.ToString(attrs))
	}
}

func (s plainXMLStream) CopyText(text []byte, isVisible bool) {
	e := &s.open[len(s.open)-1]
	s.endStartTag(e)
	s.out = xmltext.AppendShort(s.out, text)
	s.endText(e, isVisible)
}

func (s plainXMLStream) CopyElement(element []byte, offset int) VisitAction {
	if s.sourceOffset = offset; !s.beginElement() {
		return Stop
	}
	s.out = xmltext.AppendShort(s.out, element)
	return s.flushIfFull()
}

func (s plainXMLStream) CopyChildren(xml []byte, elementCount, offset int) VisitAction {
	e := &s.open[len(s.open)-1]
	s.endStartTag(e)
	s.out, s.sourceOffset, e.hasChildren = append(s.out, xml...), offset, true
	if s.nodeCount += elementCount; s.nodeCount > MaxNodes+1 {
		s.failOnLimit()
	}
	return s.flushIfFull()
}
