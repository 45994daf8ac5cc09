package markup

import (
	"bytes"
	"strconv"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/escapestyle"
	"github.com/reprise/reprise/internal/zerocopy"
)

// Wire is the prefix of names that are not from the document. HTML names are reported in lower
// case, so they cannot collide.
const Wire = "Wire."

// The elements for markup that is neither an element nor text. Their content is in the attribute
// "text", so that it is not part of the surrounding text.
const (
	Comment = Wire + "comment"
	Other   = Wire + "markup" // a doctype, a processing instruction or an unmatched end tag
)

// The annotations of an element.
const (
	PatternAnnotation = Wire + "tag"  // a non-default start tag, without its values
	EndAnnotation     = Wire + "end"  // a non-default ending: one of the constants below, or the end tag
	TextAnnotation    = Wire + "text" // the escapes of the text; ".2" and so on for later text nodes
	ValueAnnotation   = Wire + "of."  // the escapes of the attribute whose name follows
	// SelfClosingAnnotation is on the root: the text before the ">" of self-closing tags, unless it is
	// "/".
	SelfClosingAnnotation = "self-closing"
)

// The ways in which an element ends.
const (
	EndByTag       = "tag"
	EndSelfClosing = "self"
	EndImplied     = "none"
)

// A Dialect is the syntax of HTML or XML.
type Dialect struct {
	IgnoreCase bool // names are case-insensitive
	// The default escapes of text, and of attribute values by quoting style.
	Text, Double, Single, Unquoted *escapestyle.Scheme
	// The escapings of attribute spans, by quoting style.
	QuotedSpan, UnquotedSpan, BareSpan *codecs.Escaping
	// IsBooleanAttr reports whether an empty attribute is written without a value by default.
	IsBooleanAttr func(name string) bool
	// IsSyntaxAttr reports whether an attribute is syntax instead of content.
	IsSyntaxAttr func(name []byte) bool
}

func (d *Dialect) selectScheme(quote byte) *escapestyle.Scheme {
	switch quote {
	case '\'':
		return d.Single
	case Unquoted:
		return d.Unquoted
	}
	return d.Double
}

// AnnotatingWalker adapts a walk function to a [codecs.Walker] that reports annotations.
type AnnotatingWalker func(src []byte, v codecs.Visitor, annotating bool) error

// Walk implements [codecs.Walker].
func (walk AnnotatingWalker) Walk(src []byte, v codecs.Visitor) error { return walk(src, v, true) }

// A Reporter reports a document to a visitor, and suppresses the elements that it skips.
type Reporter struct {
	*Dialect
	Src     []byte
	Tag     Tag // the tag last read
	Visitor codecs.Visitor
	// Plain, if not nil, is Visitor. It requires Annotating, and a dialect that does not normalize white space.
	Plain      codecs.PlainVisitor
	Annotating bool // also report annotations, which may follow an element's content
	Stopped    bool

	depth        int
	skippedDepth int    // the depth of the skipped element, or 0
	selfClosing  []byte // the default suffix of a self-closing tag, from the first one
	name         []byte
	annotations  annotationCache
	pattern      []byte
	transcoder   *transcoder
}

// Reset starts a document and retains the buffers. If v is nil, nothing is reported.
func (r *Reporter) Reset(d *Dialect, src []byte, v codecs.Visitor, annotating bool) {
	*r = Reporter{Dialect: d, Src: src, Visitor: v, Annotating: annotating, Tag: Tag{Attrs: r.Tag.Attrs}, name: r.name, annotations: r.annotations,
		pattern: r.pattern, transcoder: r.transcoder}
}

// Name returns the name at r.Src[start:end], in lower case if the dialect is case-insensitive. The
// result is valid until the next call.
func (r *Reporter) Name(start, end int) []byte {
	name := r.Src[start:end]
	if !r.IgnoreCase || findClass(name, 0, upper) == len(name) {
		return name
	}
	r.name = r.name[:0]
	for _, c := range name {
		r.name = append(r.name, toLower(c))
	}
	return r.name
}

// TagName is like Name, but faster, for the name of r.Tag or of one of its attributes.
func (r *Reporter) TagName(start, end int) []byte {
	if r.Tag.nameClasses&upper == 0 {
		return r.Src[start:end]
	}
	return r.Name(start, end)
}

// hasFoldedName reports whether a name in r.Tag is reported in a different case.
func (r *Reporter) hasFoldedName() bool { return r.IgnoreCase && r.Tag.nameClasses&upper != 0 }

func (r *Reporter) applyAction(action codecs.VisitAction) {
	if action != codecs.Continue {
		r.skippedDepth, r.Stopped = r.depth, action == codecs.Stop
	}
}

func (r *Reporter) isSuppressed() bool { return r.skippedDepth > 0 || r.Stopped || r.Visitor == nil }

func (r *Reporter) open(name []byte) {
	if r.depth++; !r.isSuppressed() {
		r.applyAction(r.Visitor.Open(name))
	}
}

// Open reports r.Tag as the start of the element called name.
func (r *Reporter) Open(name []byte, selfClosed bool) {
	if r.Plain != nil && r.copyTag(name, selfClosed) {
		return
	}
	r.open(name)
	for i := range r.Tag.Attrs {
		if r.isSuppressed() {
			return
		}
		a := &r.Tag.Attrs[i]
		name, value := r.TagName(a.Name, a.NameEnd), codecs.Token{Raw: r.Src[a.Value:a.ValueEnd], Start: a.Value, Escaping: r.QuotedSpan}
		switch {
		case a.Quote == Bare:
			value.Escaping = r.BareSpan
		case a.Quote == Unquoted:
			value.Escaping = r.UnquotedSpan
		case r.IsSyntaxAttr != nil && r.IsSyntaxAttr(name):
			value.Start = -1
		}
		r.applyAction(r.Visitor.Attr(name, value))
	}
	if r.Annotating {
		r.annotateTag(selfClosed)
	}
}

// Text reports the text at r.Src[start:end].
func (r *Reporter) Text(start, end int, escaping *codecs.Escaping) {
	if !r.isSuppressed() {
		r.Stopped = r.Visitor.Text(codecs.Token{Raw: r.Src[start:end], Start: start, Escaping: escaping}) == codecs.Stop
	}
}

// Close ends the innermost element.
func (r *Reporter) Close() {
	if !r.isSuppressed() {
		r.Stopped = r.Visitor.Close() == codecs.Stop
	} else if r.skippedDepth == r.depth {
		r.skippedDepth = 0
	}
	r.depth--
}

var commentName, otherName, textName = []byte(Comment), []byte(Other), []byte("text")

// OpenMisc opens a Comment or an Other for the markup at r.Src[start:end].
func (r *Reporter) OpenMisc(start, end int) {
	name, raw := otherName, r.Src[start+1:end]
	raw, ended := bytes.CutSuffix(raw, []byte(">"))
	if ended && len(raw) >= 5 && bytes.HasPrefix(raw, []byte("!--")) && bytes.HasSuffix(raw, []byte("--")) {
		name, raw = commentName, raw[3:len(raw)-2]
	}
	if r.open(name); !r.isSuppressed() {
		r.applyAction(r.Visitor.Attr(textName, codecs.Token{Raw: raw, Start: -1}))
	}
	if !ended {
		r.Annotate(EndAnnotation, EndImplied)
	}
}

// Annotate adds an annotation to the innermost element.
func (r *Reporter) Annotate(name, value string) {
	if r.Annotating && !r.isSuppressed() {
		r.Visitor.Attr(zerocopy.ToBytes(name), codecs.Token{Raw: zerocopy.ToBytes(value), Start: -1})
	}
}

// Finish adds the document-wide annotations to the root.
func (r *Reporter) Finish() {
	if r.selfClosing != nil && string(r.selfClosing) != "/" {
		r.Annotate(SelfClosingAnnotation, string(r.selfClosing))
	}
}

// FormatTextAnnotationName returns the name of the annotation for an element's nth text node,
// counting from 1.
func FormatTextAnnotationName(name string, n int) string {
	if n == 1 {
		return name
	}
	return name + "." + strconv.Itoa(n)
}

// AnnotateText annotates the escapes of the innermost element's nth text node.
func (r *Reporter) AnnotateText(raw []byte, n int) {
	if annotation := r.annotateEscapes(r.Dialect.Text, raw); annotation != "" {
		r.Annotate(FormatTextAnnotationName(TextAnnotation, n), annotation)
	}
}

// AnnotateEndTag annotates r.Tag as the end tag of the innermost element, if it has a non-default
// form.
func (r *Reporter) AnnotateEndTag() (annotated bool) {
	t := &r.Tag
	if t.End == t.NameEnd && !r.hasFoldedName() {
		return false
	}
	r.Annotate(EndAnnotation, zerocopy.ToString(r.Src[t.Name-1:t.End]))
	return true
}

var mayBeEscaped = [256]bool{'&': true, '<': true, '>': true, '"': true, '\'': true, '\r': true, '\n': true, '\t': true}

func (r *Reporter) annotateEscapes(s *escapestyle.Scheme, raw []byte) string {
	for _, c := range raw {
		if mayBeEscaped[c] && (s != r.Dialect.Text || c != '\n' && c != '\t') {
			return r.annotations.formatAnnotation(s, raw)
		}
	}
	return ""
}

func (r *Reporter) annotateTag(selfClosed bool) {
	for i := range r.Tag.Attrs {
		a := &r.Tag.Attrs[i]
		if annotation := r.annotateEscapes(r.selectScheme(a.Quote), r.Src[a.Value:a.ValueEnd]); annotation != "" {
			r.Annotate(ValueAnnotation+string(r.TagName(a.Name, a.NameEnd)), annotation)
		}
	}
	if !r.hasDefaultTail(selfClosed) || !r.hasDefaultAttrs() {
		r.pattern = r.Tag.appendPattern(r.pattern[:0], r.Src)
		r.Annotate(PatternAnnotation, zerocopy.ToString(r.pattern))
	}
}

// hasDefaultTail reports whether r.Tag has the default text after its attributes. The first
// self-closing tag sets the default for such tags.
func (r *Reporter) hasDefaultTail(selfClosed bool) bool {
	tail := r.Src[r.Tag.Tail:r.Tag.End]
	if !selfClosed {
		return len(tail) == 0
	}
	if r.selfClosing == nil {
		r.selfClosing = tail
	}
	return bytes.Equal(tail, r.selfClosing)
}

// hasDefaultAttrs reports whether the names, separators and quotes of r.Tag are the default ones.
func (r *Reporter) hasDefaultAttrs() bool {
	t := &r.Tag
	isDefault, done := !t.Irregular && !r.hasFoldedName(), t.NameEnd
	for i := 0; i < len(t.Attrs) && isDefault; i++ {
		a := &t.Attrs[i]
		isDefault = a.Name == done+1 && r.Src[done] == ' '
		if done = a.End; a.Value == a.ValueEnd && r.IsBooleanAttr(zerocopy.ToString(r.Src[a.Name:a.NameEnd])) {
			isDefault = isDefault && a.Quote == Bare
		} else {
			isDefault = isDefault && a.Quote == '"' && a.Value == a.NameEnd+2
		}
	}
	return isDefault
}
