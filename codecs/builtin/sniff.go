package builtin

import (
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/json"
	"github.com/reprise/reprise/codecs/protobuf"
	"github.com/reprise/reprise/codecs/xml"
	"github.com/reprise/reprise/internal/formats/cbor"
	"github.com/reprise/reprise/internal/formats/msgpack"
	"github.com/reprise/reprise/internal/formats/text"
)

// bindSniffed adds the rules that detect a structured format from the content of a body
// whose media type is unknown or generic. The rules that name a media type are bound
// later, and so take precedence.
func bindSniffed(b *codecs.Binder) {
	isBinary := codecs.Not(hasContent(text.Sniff))
	mayBeBinary := hasApplicationType.Or(hasMediaType("text/plain").And(isBinary))
	b.WhenEntity(mayBeBinary.And(hasContent(protobuf.Sniff))).DecodeWith("protobuf", delegateTo("protobuf"))
	b.WhenEntity(mayBeBinary.And(hasContent(cbor.Sniff))).DecodeWith("cbor", cbor.Codec{})
	b.WhenEntity(mayBeBinary.And(hasContent(msgpack.Sniff))).DecodeWith("msgpack", msgpack.Codec{})
	b.WhenEntity(hasApplicationType.And(hasContent(xml.Sniff))).DecodeWith("xml", xml.Codec{})
	b.WhenEntity(hasApplicationType.And(hasContent(json.Sniff))).DecodeWith("json", json.Codec{})
	b.WhenEntity(hasApplicationType.And(hasContent(json.SniffLines))).DecodeWith("ndjson", json.Lines{})
}

// hasApplicationType is true for a body whose media type is neither text nor multimedia.
var hasApplicationType codecs.Predicate = func(e *codecs.Entity) bool {
	if e.Type != "" {
		return false
	}
	switch topLevel, _, _ := strings.Cut(e.Header.MediaType(), "/"); topLevel {
	case "", "text", "image", "audio", "video", "font", "multipart":
		return false
	}
	return true
}

// delegateTo returns a decoder that calls the one last bound under name, so that a
// schema bound later also applies to sniffed bodies.
func delegateTo(name string) codecs.Decoder {
	return codecs.DecoderFunc(func(ctx *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
		return ctx.Binder().Decoder(name).Decode(ctx, e)
	})
}
