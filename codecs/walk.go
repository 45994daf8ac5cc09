package codecs

// A Walker is a decoder that can report a tree without building it, so that a simple path can be
// evaluated in one scan. Its Decode is equivalent to [Build] over its Walk.
type Walker interface {
	// Walk reports the content of the root: attributes, then text or elements. It returns nil if the
	// visitor stops it.
	Walk(src []byte, v Visitor) error
}

// A LosslessWalker can report the complete tree that its Decode returns, including the
// annotations that Walk omits. [Context.WriteXML] then needs no tree.
//
// An annotation may follow the element's content. The visitor never returns Skip. Unescaping
// a token must not change it if it contains none of the characters < & " and \.
type LosslessWalker interface {
	WalkLossless(src []byte, v Visitor) error
}

// A Visitor receives a tree in document order. An element's attributes come
// before its content. Slices are valid only during the call.
type Visitor interface {
	Open(name []byte) VisitAction
	Attr(name []byte, value Token) VisitAction
	Text(value Token) VisitAction
	Close() VisitAction
}

// A PlainVisitor is a Visitor that also accepts content that is already in its XML form, which
// saves calls and escaping. A [LosslessWalker] may mix these methods with those of Visitor.
//
// The source is then valid UTF-8. Names, attributes and text must be exactly as [AppendXML] writes
// them, without namespace prefixes. Only the XML of CopyChildren may contain a backslash.
type PlainVisitor interface {
	Visitor
	// OpenTag replaces Open and Attr. tag is `<name a="value"`, with distinct attribute names.
	OpenTag(tag []byte, nameSize int) VisitAction
	// CopyAttrs replaces Attr.
	CopyAttrs(attrs []byte)
	// CopyText replaces Text. text is not empty. isVisible is false if it is only white space.
	CopyText(text []byte, isVisible bool)
	// CopyElement reports `<name a="value">text</name>`, which is at offset in the source. The text
	// is not empty.
	CopyElement(element []byte, offset int) VisitAction
	// CopyChildren reports complete children, each with its indentation, of an element that will have
	// no text. They contain elementCount elements and end at offset in the source.
	CopyChildren(xml []byte, elementCount, offset int) VisitAction
}

// A PruningVisitor is a Visitor that searches for elements that have a needle in their string value,
// or in an attribute value at or below them. A [Walker] may skip other content, which is many times faster.
type PruningVisitor interface {
	Visitor
	// GetNeedles returns the needles.
	GetNeedles() []string
	// CanOmitChildren is called between the children of the innermost element. If it returns true, the
	// walker may omit children without a needle, and end the walk if the rest of the document has none.
	CanOmitChildren() bool
}

// A VisitAction is the result of a Visitor method.
type VisitAction uint8

// The visit actions.
const (
	Continue VisitAction = iota
	Skip                 // from Open or Attr: report nothing more of this element, not even its Close
	Stop
)

// A Token is a value in its escaped source form.
type Token struct {
	Raw      []byte
	Start    int       // the offset of Raw in the source, or -1 if it cannot be replaced in place
	Escaping *Escaping // nil if Raw is the unescaped text and has no span
}

// AppendText appends the unescaped value.
func (t Token) AppendText(dst []byte) []byte {
	if t.Escaping == nil {
		return append(dst, t.Raw...)
	}
	return t.Escaping.Unescape(dst, t.Raw)
}

// Span returns the token's location.
func (t Token) Span() Span {
	if t.Escaping == nil || t.Start < 0 {
		return Span{}
	}
	return Span{int32(t.Start), int32(t.Start + len(t.Raw)), t.Escaping}
}
