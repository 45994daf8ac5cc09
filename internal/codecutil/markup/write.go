package markup

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/reprise/reprise/codecs"
)

// A Writer writes the tags of a tree, applying its annotations where they are still valid.
type Writer struct {
	*Dialect
	Out []byte
	Err error // reports the first invalid name

	selfClosing string
	pattern     Tag
	attrs       []codecs.Attr
}

// NewWriter returns a writer that appends to dst in the style annotated on root.
func NewWriter(d *Dialect, dst []byte, root *codecs.Node) Writer {
	return Writer{Dialect: d, Out: dst, selfClosing: cmp.Or(root.Attr(SelfClosingAnnotation), "/")}
}

// Annotations are the "Wire." attributes of one element.
type Annotations map[string]string

// GetAnnotations returns the annotations of n. Each of its text nodes may have one.
func GetAnnotations(n *codecs.Node) (annotations Annotations) {
	for _, a := range n.Attrs {
		if strings.HasPrefix(a.Name, Wire) {
			if annotations == nil {
				annotations = Annotations{}
			}
			annotations[a.Name] = a.Value
		}
	}
	return annotations
}

// Write appends s verbatim.
func (w *Writer) Write(s string) { w.Out = append(w.Out, s...) }

// WriteText appends an element's nth text.
func (w *Writer) WriteText(text string, annotations Annotations, n int) {
	annotation := ""
	if annotations != nil {
		annotation = annotations[FormatTextAnnotationName(TextAnnotation, n)]
	}
	w.Out = w.Text.Append(w.Out, text, annotation)
}

// WriteMisc appends n if it is a Comment or an Other, and reports whether it was.
func (w *Writer) WriteMisc(n *codecs.Node) bool {
	switch text := n.Attr("text"); n.Name {
	case Comment:
		w.Write("<!--" + strings.ReplaceAll(text, "-->", "--&gt;") + "-->")
	case Other:
		if w.Write("<" + text); n.Attr(EndAnnotation) != EndImplied {
			w.Write(">")
		}
	default:
		return false
	}
	return true
}

func (w *Writer) writeName(name string, ends uint8) {
	if w.Err == nil && (name == "" || findClass([]byte(name), 1, ends) < len(name) || EndsName(name[0])) {
		w.Err = fmt.Errorf("%q cannot be the name of an element or attribute", name)
	}
	w.Write(name)
}

// WriteStart appends the start tag of n. end is how the element originally ended, and selfClosed
// is whether this tag is to close it.
func (w *Writer) WriteStart(n *codecs.Node, annotations Annotations, end string, selfClosed bool) {
	w.attrs = w.attrs[:0]
	for _, a := range n.Attrs {
		if !strings.HasPrefix(a.Name, Wire) {
			w.attrs = append(w.attrs, a)
		}
	}
	w.Write("<")
	if pattern := annotations[PatternAnnotation]; pattern != "" && selfClosed == (end == EndSelfClosing) && w.writePattern([]byte(pattern+">"), n.Name, annotations) {
		return
	}
	w.writeName(n.Name, space|slash|tagEnd)
	for _, a := range w.attrs {
		w.Write(" ")
		if w.writeName(a.Name, space|slash|tagEnd|equals); a.Value != "" || !w.IsBooleanAttr(a.Name) {
			w.Write("=")
			w.writeQuoted(a, annotations)
		}
	}
	if selfClosed {
		w.Write(w.selfClosing)
	}
	w.Write(">")
}

func (w *Writer) writeQuoted(a codecs.Attr, annotations Annotations) {
	w.Out = append(w.Double.Append(append(w.Out, '"'), a.Value, annotations[ValueAnnotation+a.Name]), '"')
}

// writePattern substitutes the attribute values into a tag's pattern, if the pattern has exactly
// the element's names.
func (w *Writer) writePattern(pattern []byte, name string, annotations Annotations) bool {
	t := &w.pattern
	if !t.Read(pattern, 0, w.IgnoreCase) || !EqualName(pattern[:t.NameEnd], name, w.IgnoreCase) || len(t.Attrs) != len(w.attrs) {
		return false
	}
	for i, location := range t.Attrs {
		if !EqualName(pattern[location.Name:location.NameEnd], w.attrs[i].Name, w.IgnoreCase) || location.Quote == Unquoted && w.Unquoted == nil {
			return false
		}
	}
	done := 0
	for i, location := range t.Attrs {
		a := w.attrs[i]
		w.Out, done = append(w.Out, pattern[done:location.Value]...), location.ValueEnd
		start, scheme := len(w.Out), w.selectScheme(location.Quote)
		switch {
		case a.Value == "" && location.Value == location.ValueEnd:
		case location.Quote == Bare:
			w.Write("=")
			w.writeQuoted(a, annotations)
		default:
			if w.Out = scheme.Append(w.Out, a.Value, annotations[ValueAnnotation+a.Name]); !scheme.IsSingleValue(w.Out[start:]) {
				w.Out = w.Out[:start]
				w.writeQuoted(a, annotations)
			}
		}
	}
	w.Out = append(w.Out, pattern[done:t.End+1]...)
	return true
}

// WriteEnd appends the end tag of n, in its annotated form if that still matches the name.
func (w *Writer) WriteEnd(n *codecs.Node, end string) {
	if tag := []byte(end); strings.HasPrefix(end, "/") && EqualName(tag[1:findClass(tag, 1, space|slash)], n.Name, w.IgnoreCase) {
		w.Write("<" + end + ">")
		return
	}
	w.Out = append(append(append(w.Out, '<', '/'), n.Name...), '>')
}
