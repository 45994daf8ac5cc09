// Package text decodes unstructured text: the body is the root's text.
package text

import (
	"unicode/utf8"

	"github.com/reprise/reprise/codecs"
)

// Codec is the codec "text".
type Codec struct{}

// Charset implements [codecs.Textual].
func (Codec) Charset([]byte) string { return "" }

// Decode implements [codecs.Decoder].
func (Codec) Decode(_ *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
	return &codecs.Node{Text: string(e.Body), Span: codecs.Token{Raw: e.Body, Escaping: codecs.Verbatim}.Span()}, nil
}

// Encode implements [codecs.Encoder].
func (Codec) Encode(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) ([]byte, error) {
	return []byte(root.Value()), nil
}

// Sniff reports whether src is UTF-8 with no control characters other than white space.
func Sniff(src []byte) bool {
	for _, c := range src {
		if c < ' ' && c != '\n' && c != '\r' && c != '\t' {
			return false
		}
	}
	return utf8.Valid(src)
}
