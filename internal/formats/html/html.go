// Package html decodes and encodes HTML documents.
//
// The tree has the page's elements and attributes, in lower case and in source order. They nest as
// in a browser, but none is inserted or moved: a table without <tbody> has none in the tree.
// Comments and doctypes are the elements Wire.comment and Wire.markup. Attributes that start with
// "Wire." record the original syntax of a tag or text, so that any input encodes to the same
// bytes.
package html

import (
	"bytes"
	"regexp"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/markup"
)

// Codec is the codec "html". It accepts any input.
type Codec struct{}

// Walk implements [codecs.Walker]. It omits the attributes that start with "Wire.".
func (Codec) Walk(src []byte, v codecs.Visitor) error { return walk(src, v, false) }

// WalkLossless implements [codecs.LosslessWalker].
func (Codec) WalkLossless(src []byte, v codecs.Visitor) error { return walk(src, v, true) }

// Decode implements [codecs.Decoder].
func (Codec) Decode(ctx *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
	return ctx.Build(e.Body, markup.AnnotatingWalker(walk))
}

var metaCharset = regexp.MustCompile(`(?i)^<meta\s[^>]*charset\s*=\s*["']?([\w:.-]+)`)

// Charset implements [codecs.Textual]. Like a browser, it searches the first 1024 bytes for a
// <meta>.
func (Codec) Charset(body []byte) string {
	head := body[:min(len(body), 1024)]
	for i := 0; i+1 < len(head); i++ {
		if head[i] == '<' && head[i+1]|0x20 == 'm' {
			if match := metaCharset.FindSubmatch(head[i:]); match != nil {
				return string(match[1])
			}
		}
	}
	return ""
}

// Sniff reports whether src starts like a complete HTML document.
func Sniff(src []byte) bool {
	src = bytes.TrimLeft(src, " \t\r\n\uFEFF")
	for _, start := range []string{"<!doctype html", "<html", "<head>", "<body"} {
		if markup.EqualName(src[:min(len(src), len(start))], start, true) {
			return true
		}
	}
	return false
}

// Encode implements [codecs.Encoder].
func (Codec) Encode(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) ([]byte, error) {
	w := writer{Writer: markup.NewWriter(dialect, nil, root), voidEnd: markup.EndImplied}
	if root.Attr(voidAnnotation) == markup.EndSelfClosing {
		w.voidEnd = markup.EndSelfClosing
	}
	w.writeContent(root, markup.GetAnnotations(root))
	return w.Out, w.Err
}

const (
	voidAnnotation    = "void"                  // on the root: the default ending of void elements such as <br>
	newlineAnnotation = markup.Wire + "newline" // the line break after <textarea>, which is not part of its text
)

type writer struct {
	markup.Writer
	voidEnd string
}

func (w *writer) writeContent(n *codecs.Node, annotations markup.Annotations) {
	textCount := 1
	w.WriteText(n.Text, annotations, textCount)
	for _, child := range n.Children {
		if child.IsText {
			w.WriteText(child.Text, annotations, textCount)
			textCount++
		} else if !w.WriteMisc(child) {
			w.writeElement(child)
		}
	}
}

func (w *writer) writeElement(n *codecs.Node) {
	annotations, elementKind := markup.GetAnnotations(n), getKind([]byte(n.Name))
	end := annotations[markup.EndAnnotation]
	if end == "" && elementKind&void != 0 {
		end = w.voidEnd
	}
	selfClosed := end == markup.EndSelfClosing && n.Text == "" && len(n.Children) == 0
	if w.WriteStart(n, annotations, end, selfClosed); selfClosed {
		return
	}
	if newline, ok := annotations[newlineAnnotation]; ok {
		w.Write(newline)
	} else if n.Name == "textarea" && measureNewline([]byte(n.Text)) > 0 && annotations[markup.TextAnnotation] == "" {
		w.Write("\n") // the browser discards one leading newline
	}
	switch {
	case elementKind&rawText != 0 && len(n.Children) == 0:
		w.Out = rawEscapings[n.Name].Escape(w.Out, []byte(n.Text))
	case elementKind&rcdata != 0 && len(n.Children) == 0:
		w.Out = rcdataSchemes[n.Name].Append(w.Out, n.Text, annotations[markup.TextAnnotation])
	default:
		w.writeContent(n, annotations)
	}
	if end != markup.EndImplied && elementKind&void == 0 {
		w.WriteEnd(n, end)
	}
}
