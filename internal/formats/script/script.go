// Package script decodes JavaScript into its literals: <string> and <number> elements, with the
// code between them as text nodes. A literal's attribute "after" is the nearest preceding
// identifier or key, by which a path can locate it.
//
// A string's attribute "quote" is ' for single quotes, and "template" for a segment of a template
// literal, whose delimiters remain in the code.
package script

import (
	"fmt"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/escapestyle"
)

// Codec is the codec "script". It accepts any input.
type Codec struct{}

// Charset implements [codecs.Textual].
func (Codec) Charset([]byte) string { return "" }

// Walk implements [codecs.Walker]. It reports no escape annotations.
func (Codec) Walk(src []byte, v codecs.Visitor) error {
	l := lexer{src: src, visitor: v, regexOK: true}
	l.run()
	return nil
}

// Decode implements [codecs.Decoder].
func (Codec) Decode(_ *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
	root, err := codecs.Build(e.Body, Codec{})
	if err != nil {
		return nil, err
	}
	for _, n := range root.Children {
		if n.Name == "string" {
			_, scheme := getQuoting(n)
			scheme.Annotate(n, escapestyle.Attr, e.Body[n.Span.Start:n.Span.End], n.Text)
		}
	}
	return root, nil
}

func getQuoting(n *codecs.Node) (string, *escapestyle.Scheme) {
	switch n.Attr("quote") {
	case "'":
		return "'", singleQuoted
	case "template":
		return "", templated
	}
	return `"`, doubleQuoted
}

// Encode implements [codecs.Encoder].
func (Codec) Encode(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) ([]byte, error) {
	out := []byte(root.Text)
	for _, n := range root.Children {
		switch {
		case n.IsText:
			out = append(out, n.Text...)
		case n.Name == "number":
			out = number.Escape(out, []byte(n.Text))
		case n.Name == "string":
			quote, scheme := getQuoting(n)
			out = append(scheme.Append(append(out, quote...), n.Text, n.Attr(escapestyle.Attr)), quote...)
		default:
			return nil, fmt.Errorf("invalid literal <%s>: expected <string> or <number>", n.Name)
		}
	}
	return out, nil
}
