// Package form decodes and encodes application/x-www-form-urlencoded, which is also the format of
// a URL's query. Each field is an element with the field's name, in order.
//
// A field without "=" has the attribute "bare". Extra ampersands are preserved in a field's
// "before" and the root's "suffix".
package form

import (
	"bytes"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/escapestyle"
	"github.com/reprise/reprise/internal/codecutil/fields"
	"github.com/reprise/reprise/internal/codecutil/percent"
)

var (
	values = percent.NewScheme("percent", "*-._~", "&", true)
	names  = percent.NewScheme("percent", "*-._~", "&=", true)
)

// Escaping is the escaping of a field's name or value.
var Escaping = values.Escaping

const nameEscapesAttr = "name-spelling"

// Codec is the codec "form". It accepts any input.
type Codec struct{}

// Walk implements [codecs.Walker]. It reports no attributes.
func (Codec) Walk(src []byte, v codecs.Visitor) error {
	var buffer []byte
	for f := (field{}); f.advance(src); {
		name := src[f.start:f.nameEnd]
		if bytes.IndexByte(name, '%') >= 0 || bytes.IndexByte(name, '+') >= 0 {
			buffer = Escaping.Unescape(buffer[:0], name)
			name = buffer
		}
		action := v.Open(name)
		if action == codecs.Skip {
			continue
		}
		if action != codecs.Stop && f.nameEnd < f.end {
			action = v.Text(codecs.Token{Raw: src[f.nameEnd+1 : f.end], Start: f.nameEnd + 1, Escaping: Escaping})
		}
		if action == codecs.Stop || v.Close() == codecs.Stop {
			break
		}
	}
	return nil
}

// A field is the location of one name and value.
type field struct{ start, nameEnd, end int }

// advance moves to the next field, and reports whether there is one.
func (f *field) advance(src []byte) bool {
	start := f.end
	for start < len(src) && src[start] == '&' {
		start++
	}
	if start == len(src) {
		return false
	}
	pair, _, _ := bytes.Cut(src[start:], []byte("&"))
	name, _, _ := bytes.Cut(pair, []byte("="))
	*f = field{start, start + len(name), start + len(pair)}
	return true
}

// Parse returns the unnamed tree of src.
func Parse(src []byte) (*codecs.Node, error) {
	root, err := codecs.Build(src, Codec{})
	if err != nil {
		return nil, err
	}
	var f field
	for i, n := range root.Children {
		separatorEnd := f.end + min(i, 1)
		if f.advance(src); separatorEnd < f.start {
			n.Set("before", string(src[separatorEnd:f.start]))
		}
		names.Annotate(n, nameEscapesAttr, src[f.start:f.nameEnd], n.Name)
		if f.nameEnd == f.end {
			n.Set("bare", "true")
		} else {
			values.Annotate(n, escapestyle.Attr, src[f.nameEnd+1:f.end], n.Text)
		}
	}
	if f.end < len(src) {
		root.Set("suffix", string(src[f.end:]))
	}
	return root, nil
}

// Append appends the fields of a tree.
func Append(dst []byte, root *codecs.Node) []byte {
	for i, n := range root.Children {
		if i > 0 {
			dst = append(dst, '&')
		}
		dst = names.Append(append(dst, n.Attr("before")...), n.Name, n.Attr(nameEscapesAttr))
		if text := n.Value(); text != "" || n.Attr("bare") == "" {
			dst = values.Append(append(dst, '='), text, n.Attr(escapestyle.Attr))
		}
	}
	return append(dst, root.Attr("suffix")...)
}

// Sniff reports whether src is probably a form, for a body without a Content-Type.
func Sniff(src []byte) bool {
	name, value, _ := bytes.Cut(src, []byte("="))
	if len(name) == 0 || len(name) > 64 || len(bytes.Trim(value, "=")) == 0 { // base64 ends in "=" too
		return false
	}
	return !bytes.ContainsFunc(name, func(r rune) bool { return strings.ContainsRune("/?:;,(", r) }) &&
		!bytes.ContainsFunc(src, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"<>{};`, r) })
}

// Decode implements [codecs.Decoder].
func (Codec) Decode(_ *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
	root, err := Parse(e.Body)
	if err == nil {
		fields.ConvertToUTF8(root, fields.SelectCharset(e), func(*codecs.Node) bool { return true })
	}
	return root, err
}

// Encode implements [codecs.Encoder].
func (Codec) Encode(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) ([]byte, error) {
	root, err := fields.ConvertFromUTF8(root, func(*codecs.Node) bool { return true })
	if err != nil {
		return nil, err
	}
	return Append(nil, root), nil
}
