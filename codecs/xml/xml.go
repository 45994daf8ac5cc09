// Package xml decodes and encodes XML documents, including SOAP.
//
// The document element is the root's only child. Names keep their prefixes, and only the five
// predefined entities are expanded. The root's attributes "prefix" and "suffix" contain the text
// before and after the document element, and "indent" its indentation. Names that start with
// "Wire." preserve comments and non-default syntax.
package xml

import (
	"bytes"
	"errors"
	"regexp"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/markup"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// Codec is the codec "xml".
type Codec struct{}

// Walk implements [codecs.Walker]. It reports no layout or escape annotations.
func (Codec) Walk(src []byte, v codecs.Visitor) error { return walk(src, v, false) }

// WalkLossless implements [codecs.LosslessWalker].
func (Codec) WalkLossless(src []byte, v codecs.Visitor) error { return walk(src, v, true) }

// Decode implements [codecs.Decoder].
func (Codec) Decode(ctx *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
	return ctx.Build(e.Body, markup.AnnotatingWalker(walk))
}

// Encode implements [codecs.Encoder].
func (Codec) Encode(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) ([]byte, error) {
	return Append(nil, root)
}

var declaration = regexp.MustCompile(`^<\?xml[^>]*\sencoding\s*=\s*["']([\w:.-]+)`)

// Charset implements [codecs.Textual], by the byte order mark or the declaration.
func (Codec) Charset(body []byte) string {
	switch {
	case bytes.HasPrefix(body, []byte("\xFF\xFE")):
		return "utf-16le"
	case bytes.HasPrefix(body, []byte("\xFE\xFF")):
		return "utf-16be"
	}
	if match := declaration.FindSubmatch(body[:min(len(body), 128)]); match != nil {
		return string(match[1])
	}
	return ""
}

// Sniff reports whether src is a well-formed document.
func Sniff(src []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(src, " \t\r\n\uFEFF"), []byte("<")) && walk(src, nil, false) == nil
}

// Embed returns src as a named subtree of another format, in whose bytes src starts at offset. It
// returns nil unless src is a well-formed document.
func Embed(name string, src []byte, offset int) *codecs.Node {
	if !Sniff(src) {
		return nil
	}
	root, err := codecs.Build(src, markup.AnnotatingWalker(walk))
	if err != nil {
		return nil
	}
	return nodes.MarkEmbedded(root, name, "xml", offset)
}

// Append appends the document that is root's child.
func Append(dst []byte, root *codecs.Node) ([]byte, error) {
	if len(root.Children) != 1 || root.Children[0].IsText {
		return nil, errors.New("an XML document is exactly one element")
	}
	w := writer{Writer: markup.NewWriter(dialect, dst, root)}
	if indent, ok := root.Lookup("indent"); ok {
		w.layout = layout{"\n", indent}
		if root.Attr("newline") == "crlf" {
			w.newline = "\r\n"
		}
	}
	w.Write(root.Attr("prefix"))
	w.writeElement(root.Children[0], 0)
	w.Write(root.Attr("suffix"))
	return w.Out, w.Err
}

// The annotations for white space that deviates from the document's layout, and for CDATA.
const (
	beforeAnnotation = markup.Wire + "before" // white space before an element
	closeAnnotation  = markup.Wire + "close"  // white space before its end tag
	cdataAnnotation  = markup.Wire + "cdata"  // "all", or the ranges of the text
)

// A layout is the default white space between tags. The zero layout has none.
type layout struct{ newline, indent string }

func (l layout) appendSpace(dst []byte, depth int) []byte {
	dst = append(dst, l.newline...)
	for i := 0; i < depth && l.indent != ""; i++ {
		dst = append(dst, l.indent...)
	}
	return dst
}

type writer struct {
	markup.Writer
	layout
}

func (w *writer) writeElement(n *codecs.Node, depth int) {
	if w.WriteMisc(n) {
		return
	}
	annotations, empty := markup.GetAnnotations(n), n.Text == "" && len(n.Children) == 0
	end := annotations[markup.EndAnnotation]
	if end == "" && (empty || bytes.HasSuffix([]byte(annotations[markup.PatternAnnotation]), []byte("/"))) {
		end = markup.EndSelfClosing
	}
	selfClosed := empty && end == markup.EndSelfClosing
	if w.WriteStart(n, annotations, end, selfClosed); selfClosed {
		return
	}
	textCount, afterText := 1, len(n.Children) == 0
	if afterText {
		w.writeText(n.Text, annotations, textCount)
	}
	for _, child := range n.Children {
		if child.IsText {
			w.writeText(child.Text, annotations, textCount)
			textCount++
		} else {
			w.writeSpace(child, beforeAnnotation, depth+1, afterText)
			w.writeElement(child, depth+1)
		}
		afterText = child.IsText
	}
	w.writeSpace(n, closeAnnotation, depth, afterText)
	w.WriteEnd(n, end)
}

func (w *writer) writeSpace(n *codecs.Node, annotation string, depth int, afterText bool) {
	if afterText {
		return
	}
	if whitespace, ok := n.Lookup(annotation); ok {
		w.Write(whitespace)
	} else {
		w.Out = w.appendSpace(w.Out, depth)
	}
}

func (w *writer) writeText(text string, annotations markup.Annotations, n int) {
	if annotations != nil {
		if ranges, ok := annotations[markup.FormatTextAnnotationName(cdataAnnotation, n)]; ok {
			w.Out = appendCDATA(w.Out, text, ranges)
			return
		}
	}
	w.WriteText(text, annotations, n)
}
