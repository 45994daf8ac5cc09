package codecs

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/codecutil/xmltext"
	"github.com/reprise/reprise/internal/zerocopy"
)

// An XMLSink receives XML. [bytes.Buffer] implements it.
type XMLSink interface {
	io.Writer
	// Reset discards everything written so far.
	Reset()
}

// xmlFlushSize is the buffered size at which an xmlStream writes to its sink.
const xmlFlushSize = 4 << 20

var (
	errAlreadyFlushed = errors.New("the XML to be patched is already flushed")
	errNeedsTree      = errors.New("the element can be serialized only from a tree")
)

// An xmlStream is the visitor that serializes a walk as [AppendXML] serializes its tree.
//
// Some of an element's markup depends on later events: annotations may follow its content,
// and text after a child makes the content mixed, which removes the indentation. These
// corrections are applied at once near the end of the buffer, and otherwise collected as patches
// until it is flushed.
type xmlStream struct {
	xmlWriter
	sink      XMLSink
	flushSize int
	err       error

	open          []streamElement
	indentOffsets []int // of the indentation before each child of the open elements
	patches       []patch
	patchText     []byte
	patchedEnd    int // the largest offset in patches
	unescaped     []byte
	patched       []byte
	nodeCount     int
	sourceOffset  int

	// unboundName is the name of the last element opened, if that element may yet declare its prefix.
	// It is written as the _name attribute, at out[nameStart:nameEnd].
	unboundName        string
	nameStart, nameEnd int
}

type streamElement struct {
	tag []byte // for the end tag
	// attrEnd is the offset of the start tag's ">", or 0 while attributes can be appended.
	attrEnd                 int
	indentMark, prefixMark  int
	hasChildren             bool
	hasText, hasVisibleText bool
	hasMixedAttr            bool
	hasBackslash, isEscaped bool
	isFlushed               bool
}

// A patch replaces deleteSize bytes of the buffer at offset with patchText[textStart:textEnd].
type patch struct{ offset, deleteSize, textStart, textEnd int }

const (
	mixedAttrText   = " " + mixedAttr + `="true"`
	escapedAttrText = " " + escapedAttr + `="true"`
)

// writeDocument serializes what walker reports for src, under a root with the given attributes.
func (s *xmlStream) writeDocument(sink XMLSink, walker LosslessWalker, src []byte, attrs []Attr, flushSize int) error {
	s.sink, s.flushSize, s.err, s.nodeCount, s.sourceOffset = sink, flushSize, nil, 0, 0
	s.out, s.prefixes, s.open = s.out[:0], s.prefixes[:0], s.open[:0]
	s.indentOffsets, s.patches, s.patchText, s.patchedEnd = s.indentOffsets[:0], s.patches[:0], s.patchText[:0], 0
	s.Open([]byte("body"))
	for _, a := range attrs {
		s.Attr([]byte(a.Name), Token{Raw: []byte(a.Value)})
	}
	var visitor Visitor = s
	if hasOnlyXMLRunes(src) {
		visitor = plainXMLStream{s}
	}
	if err := walker.WalkLossless(slices.Clip(src), visitor); err != nil {
		return err
	}
	for len(s.open) > 0 && s.err == nil {
		s.Close()
	}
	if s.err == nil {
		s.out = append(s.out, '\n')
		s.flush()
	}
	return s.err
}

func (s *xmlStream) fail(err error) VisitAction {
	s.err = cmp.Or(s.err, err)
	return Stop
}

func (s *xmlStream) getAction() VisitAction {
	if s.err != nil {
		return Stop
	}
	return Continue
}

// maxMovedSize bounds the bytes that a correction moves in place, which keeps the time linear.
const maxMovedSize = 512

// addPatch replaces deleteSize bytes at offset, in the innermost element e, with text, which may be
// in the buffer's spare capacity. It returns the distance by which the following bytes have moved.
func (s *xmlStream) addPatch(e *streamElement, offset, deleteSize int, text string) (shift int) {
	if e.isFlushed {
		s.fail(errAlreadyFlushed)
		return 0
	}
	start := len(s.patchText)
	s.patchText = append(s.patchText, text...)
	if offset > s.patchedEnd && len(s.out)-offset <= maxMovedSize {
		tail, size := s.out[offset+deleteSize:], len(s.out)+len(text)-deleteSize
		s.out = slices.Grow(s.out, len(text))[:size]
		copy(s.out[offset+len(text):], tail)
		copy(s.out[offset:], s.patchText[start:])
		s.patchText = s.patchText[:start]
		return len(text) - deleteSize
	}
	s.patches, s.patchedEnd = append(s.patches, patch{offset, deleteSize, start, len(s.patchText)}), max(s.patchedEnd, offset)
	return 0
}

// insertAttr adds an attribute to the complete start tag of the innermost element e.
func (s *xmlStream) insertAttr(e *streamElement, attr string) {
	shift := s.addPatch(e, e.attrEnd, 0, attr)
	if e.attrEnd += shift; shift != 0 {
		for i := e.indentMark; i < len(s.indentOffsets); i++ {
			s.indentOffsets[i] += shift
		}
	}
}

// flush applies the patches and writes the buffer to the sink. The start tags of the open
// elements must be complete.
func (s *xmlStream) flush() {
	out := s.out
	if len(s.patches) > 0 {
		slices.SortFunc(s.patches, func(a, b patch) int {
			if a.offset != b.offset {
				return a.offset - b.offset
			}
			return a.textStart + a.textEnd - b.textStart - b.textEnd // in order of insertion
		})
		out = s.patched[:0]
		copied := 0
		for _, p := range s.patches {
			out = append(append(out, s.out[copied:max(copied, p.offset)]...), s.patchText[p.textStart:p.textEnd]...)
			copied = max(copied, p.offset+p.deleteSize)
		}
		out = append(out, s.out[copied:]...)
		s.patched = out
	}
	if _, err := s.sink.Write(out); err != nil {
		s.fail(err)
	}
	for i := range s.open {
		if e := &s.open[i]; !e.isFlushed {
			e.tag, e.isFlushed = slices.Clone(e.tag), true
		}
	}
	s.out, s.patches, s.patchText, s.patchedEnd = s.out[:0], s.patches[:0], s.patchText[:0], 0
}

// flushIfFull is called after the end of an element.
func (s *xmlStream) flushIfFull() VisitAction {
	if len(s.out) >= s.flushSize && len(s.open) > 0 && s.err == nil {
		s.flush()
	}
	return s.getAction()
}

func (s *xmlStream) endStartTag(e *streamElement) {
	if e.attrEnd == 0 {
		e.attrEnd = len(s.out)
		s.out = append(s.out, '>')
	}
}

// beginElement writes what precedes a start tag. It returns false if a limit is exceeded.
func (s *xmlStream) beginElement() bool {
	if s.nodeCount++; len(s.open) > MaxDepth || s.nodeCount > MaxNodes+1 {
		s.failOnLimit()
		return false
	}
	if len(s.open) == 0 {
		return true
	}
	parent := &s.open[len(s.open)-1]
	s.endStartTag(parent)
	switch {
	case !parent.hasText:
		if !parent.isFlushed {
			s.indentOffsets = append(s.indentOffsets, len(s.out))
		}
		s.out = xmltext.AppendShort(s.out, xmltext.GetIndentation(len(s.open)))
	case !parent.hasChildren && !parent.hasVisibleText:
		// Visible text rarely follows, so inserting the attribute now saves a patch.
		end := len(s.out)
		s.out = append(s.out, mixedAttrText...)
		copy(s.out[parent.attrEnd+len(mixedAttrText):], s.out[parent.attrEnd:end])
		copy(s.out[parent.attrEnd:], mixedAttrText)
		parent.hasMixedAttr = true
	}
	parent.hasChildren = true
	return true
}

func (s *xmlStream) failOnLimit() {
	if len(s.open) > MaxDepth {
		s.fail(NewDepthError(s.sourceOffset))
	} else {
		s.fail(Expected(s.sourceOffset, "at most %d elements", MaxNodes))
	}
}

func (s *xmlStream) pushElement() *streamElement {
	s.open = slices.Grow(s.open, 1)[:len(s.open)+1]
	e := &s.open[len(s.open)-1]
	*e = streamElement{}
	e.indentMark, e.prefixMark = len(s.indentOffsets), len(s.prefixes)
	return e
}

func (s *xmlStream) Open(name []byte) VisitAction {
	if !s.beginElement() {
		return Stop
	}
	e := s.pushElement()
	s.out, s.unboundName = append(s.out, '<'), ""
	start := len(s.out)
	if s.appendClassified(name)&namePart != 0 && len(name) > 0 && byteClass[name[0]]&nameStart != 0 || s.isQualifiedName(zerocopy.ToString(name)) {
		e.tag = s.out[start:]
		return Continue
	}
	s.out = append(s.out[:start], "_ "+nameAttr+`="`...)
	s.writeUnescaped(e, name, true)
	s.out = append(s.out, '"')
	e.tag = s.out[start : start+1]
	if _, local, _ := strings.Cut(zerocopy.ToString(name), ":"); xmltext.IsName(local) {
		s.unboundName, s.nameStart, s.nameEnd = string(name), start, len(s.out)
	}
	return s.getAction()
}

// appendClassified appends data and returns the classes common to all its bytes.
func (s *xmlStream) appendClassified(data []byte) uint8 {
	s.out = append(s.out, data...)
	classes := uint8(0xff)
	for _, c := range data {
		classes &= byteClass[c]
	}
	return classes
}

// writeUnescaped writes text that has no source escapes as XML character data.
func (s *xmlStream) writeUnescaped(e *streamElement, text []byte, inAttr bool) {
	start := len(s.out)
	var isValid bool
	if s.out, isValid = xmltext.Append(s.out, text, inAttr); e.isEscaped || !isValid || !hasOnlyXMLRunes(text) {
		if !e.isEscaped && e.hasBackslash {
			s.fail(errNeedsTree) // the backslashes already written would start escapes
		}
		s.out, e.isEscaped = s.out[:start], true
		s.writeText(zerocopy.ToString(text), inAttr, true)
	}
	e.hasBackslash = e.hasBackslash || bytes.IndexByte(text, '\\') >= 0
}

// writeValue writes value and returns its unescaped text.
func (s *xmlStream) writeValue(e *streamElement, value Token, inAttr bool) []byte {
	class := uint8(plainContent)
	if inAttr {
		class = plainText
	}
	for _, c := range value.Raw {
		if byteClass[c]&class == 0 {
			s.unescaped = value.AppendText(s.unescaped[:0])
			s.writeUnescaped(e, s.unescaped, inAttr)
			return s.unescaped
		}
	}
	s.out = append(s.out, value.Raw...)
	return value.Raw
}

func (s *xmlStream) Attr(name []byte, value Token) VisitAction {
	e, start := &s.open[len(s.open)-1], len(s.out)
	s.out = append(s.out, ' ')
	if s.appendClassified(name)&namePart == 0 || len(name) == 0 || !isLetter(name[0]) || name[0] == 'x' {
		s.unescaped = value.AppendText(s.unescaped[:0])
		start = s.rewriteAttrName(e, start, Attr{Name: zerocopy.ToString(name), Value: zerocopy.ToString(s.unescaped)})
	}
	s.out = append(s.out, '=', '"')
	s.writeValue(e, value, true)
	s.out = append(s.out, '"')
	if e.attrEnd != 0 {
		attr := zerocopy.ToString(s.out[start:])
		s.out = s.out[:start]
		s.insertAttr(e, attr)
	}
	return s.getAction()
}

// rewriteAttrName handles a namespace declaration or a name that needs encoding. The
// attribute begins at start, and its new offset is returned.
func (s *xmlStream) rewriteAttrName(e *streamElement, start int, a Attr) int {
	s.out = s.out[:start]
	if prefix, ok := getDeclaredPrefix(a); ok && len(s.prefixes) < maxPrefixes {
		s.prefixes = append(s.prefixes, strings.Clone(prefix))
		if e.attrEnd == 0 && !e.isEscaped && strings.HasPrefix(s.unboundName, prefix+":") {
			e.tag, s.unboundName = []byte(s.unboundName), ""
			s.out = slices.Replace(s.out, s.nameStart, s.nameEnd, e.tag...)
		}
	}
	start = len(s.out)
	s.out = append(s.out, ' ')
	s.writeAttrName(a)
	return start
}

func (s *xmlStream) Text(value Token) VisitAction {
	if len(value.Raw) == 0 {
		return Continue
	}
	e := &s.open[len(s.open)-1]
	s.endStartTag(e)
	s.sourceOffset = max(s.sourceOffset, value.Start)
	if text := s.writeValue(e, value, false); len(text) > 0 {
		s.endText(e, !xmltext.IsSpace(text))
	}
	return s.getAction()
}

// endText updates the innermost element e after non-empty text.
func (s *xmlStream) endText(e *streamElement, isVisible bool) {
	if e.hasChildren && !e.hasText {
		s.removeIndentation(e)
	}
	e.hasText, e.hasVisibleText = true, e.hasVisibleText || isVisible
}

func (s *xmlStream) removeIndentation(e *streamElement) {
	if e.isFlushed {
		s.fail(errAlreadyFlushed)
	}
	size := len(xmltext.GetIndentation(len(s.open)))
	for _, offset := range slices.Backward(s.indentOffsets[e.indentMark:]) {
		s.addPatch(e, offset, size, "")
	}
	s.indentOffsets = s.indentOffsets[:e.indentMark]
}

func (s *xmlStream) Close() VisitAction {
	e := &s.open[len(s.open)-1]
	if e.attrEnd == 0 {
		if e.isEscaped {
			s.out = append(s.out, escapedAttrText...)
		}
		s.out = append(s.out, '/', '>')
	} else {
		if e.isEscaped {
			s.insertAttr(e, escapedAttrText)
		}
		if needsMixedAttr := e.hasChildren && e.hasText && !e.hasVisibleText; needsMixedAttr && !e.hasMixedAttr {
			s.insertAttr(e, mixedAttrText)
		} else if e.hasMixedAttr && !needsMixedAttr {
			s.addPatch(e, e.attrEnd, len(mixedAttrText), "")
		}
		if e.hasChildren && !e.hasText {
			s.out = xmltext.AppendShort(s.out, xmltext.GetIndentation(len(s.open)-1))
		}
		s.out = append(xmltext.AppendShort(append(s.out, '<', '/'), e.tag), '>')
	}
	s.open, s.indentOffsets, s.prefixes = s.open[:len(s.open)-1], s.indentOffsets[:e.indentMark], s.prefixes[:e.prefixMark]
	return s.flushIfFull()
}
