// Package jwt decodes and encodes a JSON Web Token as <header>, <payload> and <signature>. The
// signature is neither verified nor recomputed.
package jwt

import (
	"bytes"
	"encoding/base64"
	"errors"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/json"
)

// Codec is the codec "jwt".
type Codec struct{}

var unpadded, padded = base64.RawURLEncoding.Strict(), base64.URLEncoding.Strict()

// Decode implements [codecs.Decoder].
func (Codec) Decode(_ *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
	parts := bytes.SplitN(e.Body, []byte("."), 3)
	if len(parts) < 3 {
		return nil, codecs.Expected(len(e.Body), "three parts with dots between them")
	}
	header, err := decodePart("header", parts[0], 0)
	if err != nil {
		return nil, err
	}
	if header.Attr("codec") == "" {
		return nil, codecs.Expected(0, "a header of JSON")
	}
	payload, err := decodePart("payload", parts[1], len(parts[0])+1)
	if err != nil {
		return nil, err
	}
	return codecs.Element("", header, payload, codecs.Leaf("signature", string(parts[2]))), nil
}

func decodePart(name string, raw []byte, offset int) (*codecs.Node, error) {
	encoding := unpadded
	if bytes.HasSuffix(raw, []byte("=")) {
		encoding = padded
	}
	data, err := encoding.AppendDecode(nil, raw)
	if at, ok := errors.AsType[base64.CorruptInputError](err); ok || bytes.ContainsAny(raw, "\r\n") {
		return nil, codecs.Expected(offset+int(at), "the %s in base64url", name)
	}
	n := json.Embed(name, data, 0)
	if n == nil {
		n = codecs.Leaf(name, string(data))
	}
	if n.DropSpans(); encoding == padded {
		n.Set("padded", "true")
	}
	return n, nil
}

// Encode implements [codecs.Encoder].
func (Codec) Encode(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) ([]byte, error) {
	var out []byte
	for _, n := range []*codecs.Node{root.FindChild("header"), root.FindChild("payload")} {
		if n == nil {
			return nil, errors.New("a token needs a <header> and a <payload>")
		}
		data, encoding := []byte(n.Text), unpadded
		if len(n.Children) > 0 || n.Text == "" && n.Attr("codec") != "" {
			data = json.Append(nil, n)
		}
		if n.Attr("padded") != "" {
			encoding = padded
		}
		out = append(encoding.AppendEncode(out, data), '.')
	}
	return append(out, root.FindChild("signature").Value()...), nil
}
