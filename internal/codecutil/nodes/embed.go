package nodes

import (
	"errors"
	"fmt"
	"slices"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/session"
)

// Embed decodes src[start:end] with the named codec, as a subtree. Its spans and
// the offset of its error refer to src.
func (a *Arena) Embed(ctx *codecs.Context, codec string, src []byte, start, end int) (*codecs.Node, error) {
	d := ctx.Binder().Decoder(codec)
	if d == nil {
		return nil, fmt.Errorf("the binder has no codec %q", codec)
	}
	n, err := d.Decode(ctx, &codecs.Entity{Body: src[start:end:end]})
	if errors.Is(err, codecs.ErrNoCodec) {
		return nil, codecs.Expected(start, "%s", codec)
	}
	if err != nil {
		return nil, ShiftError(err, start)
	}
	a.AddSubtree(MarkEmbedded(n, n.Name, codec, start))
	return n, a.CheckLimits(start, 0)
}

// EncodeContent returns the bytes of n, which is an embedded subtree, a leaf or nil.
func EncodeContent(ctx *codecs.Context, n *codecs.Node) ([]byte, error) {
	if n == nil {
		return nil, nil
	}
	if n.Attr("codec") != "" {
		return ctx.Encode(&codecs.Entity{}, n)
	}
	data, err := ParseBytes(n)
	return []byte(data), err
}

// ShiftError adds offset to a syntax error, for input that was a subslice of a larger body.
func ShiftError(err error, offset int) error {
	if syntax, ok := errors.AsType[*codecs.SyntaxError](err); ok {
		return &codecs.SyntaxError{Offset: syntax.Offset + offset, Expected: syntax.Expected}
	}
	return err
}

// IsUntyped matches binary content without a specific media type, whose format can be detected
// only from its bytes.
func IsUntyped(e *codecs.Entity) bool {
	if e.Kind == session.WebSocket {
		return e.Type == session.Binary
	}
	media := e.Header.MediaType()
	return media == "" || media == "application/octet-stream"
}

// HasSubprotocol matches the messages of a WebSocket whose subprotocol contains name.
func HasSubprotocol(name string) codecs.Predicate {
	return codecs.HandshakeHeader("Sec-WebSocket-Protocol", name)
}

// IsBinaryMessage matches the binary messages of a stream.
func IsBinaryMessage(e *codecs.Entity) bool { return e.Type == session.Binary }

// MarkEmbedded converts a root that codec decoded into the named subtree of another format, in whose
// bytes its source starts at offset. It returns root.
func MarkEmbedded(root *codecs.Node, name, codec string, offset int) *codecs.Node {
	root.Name = name
	root.Attrs = slices.Insert(root.Attrs, 0, codecs.Attr{Name: "codec", Value: codec})
	root.ShiftSpans(offset)
	return root
}
