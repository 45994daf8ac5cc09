// Package hessian decodes and encodes Hessian 1 and 2: calls, replies, faults, envelopes and bare
// values.
package hessian

import (
	"bytes"
	"errors"
	"slices"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/graph"
)

// HasMediaType matches the media types of Hessian.
var HasMediaType = codecs.ContentType("*/hessian", "*/x-hessian", "*/hessian2", "*/x-hessian2", "*+hessian")

var magics = []string{
	"H\x02\x00C", "H\x02\x00R", "H\x02\x00F", "H\x02\x00E",
	"c\x01\x00m", "c\x02\x00m", "c\x01\x00H", "c\x02\x00H", "r\x01\x00", "E\x1f" + deflation,
}

// Detect matches content that starts with a call or reply header, regardless of its media type.
func Detect(e *codecs.Entity) bool {
	return slices.ContainsFunc(magics, func(magic string) bool { return bytes.HasPrefix(e.Body, []byte(magic)) })
}

// Codec is the codec "hessian".
type Codec struct{}

// Decode implements [codecs.Decoder].
func (Codec) Decode(_ *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
	return decodeBody(e.Body, false)
}

// decodeBody tries each grammar that src may have, because only a header identifies one. If all fail,
// it returns the error with the highest offset.
func decodeBody(src []byte, enveloped bool) (root *codecs.Node, err error) {
	grammars := []func(*decoder, *codecs.Node){(*decoder).decodeValues, (*decoder).decodeMessage, (*decoder).decodeValues1}
	if len(src) >= 3 && (src[1] == 1 || src[1] == 2) && src[2] == 0 {
		switch src[0] {
		case 'c', 'r':
			grammars = []func(*decoder, *codecs.Node){(*decoder).decodeMessage1}
		case 'H', 'p':
			grammars = grammars[1:2]
		}
	}
	var furthest *codecs.SyntaxError
	for _, read := range grammars {
		d := decoder{Reader: graph.NewReader(src), enveloped: enveloped}
		root = &codecs.Node{Name: "content"}
		err = graph.Try(func() {
			read(&d, root)
			d.ExpectEnd()
		})
		if err == nil {
			if len(d.explicitDefinitions) > 0 {
				root.Add(codecs.Element(definitionsName, d.explicitDefinitions...))
			}
			return root, nil
		}
		if syntax, ok := errors.AsType[*codecs.SyntaxError](err); ok && (furthest == nil || syntax.Offset > furthest.Offset) {
			furthest = syntax
		}
	}
	return nil, furthest
}

// Encode implements [codecs.Encoder].
func (Codec) Encode(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) (_ []byte, err error) {
	defer graph.Catch(&err)
	return encodeTree(root), nil
}

// Name names a call by its service and method.
func (Codec) Name(_ *codecs.Context, e *codecs.Entity, root *codecs.Node) string {
	if root.Attr("type") == "envelope" {
		root = root.FindChild("content")
	}
	return graph.FormatCallName(e, root.FindChild("method").Value())
}
