package builtin_test

import (
	"math/rand/v2"
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/session"
)

func detectCodec(ctx *codecs.Context, contentType string, body []byte) string {
	header := session.Header{{Name: "Content-Type", Value: contentType}}
	document, err := ctx.Decode(&codecs.Entity{Kind: session.HTTP, From: session.Client, Header: header, Body: body})
	if err != nil {
		return ""
	}
	return document.Codec
}

func TestFormatsAreDetectedUnderUnknownMediaType(t *testing.T) {
	const message = "\x0a\x06doc-17\x10\x96\x01"
	ctx := builtin.Binder().NewContext()
	for _, c := range []struct{ contentType, body, expected string }{
		{"application/x-sync", message, "protobuf"},
		{"application/x-sync", "\x08\x07\x10\x96\x01\x18\x01", "protobuf"},
		{"application/x-sync", "\x81\xa2id\x07", "msgpack"},
		{"application/x-sync", "\x94\x00\x01\xa6update\x91\x07", "msgpack"},
		{"application/x-sync", "\xa1\x62id\x07", "cbor"},
		{"application/x-sync", "\x82\x01\x66update", "cbor"},
		{"application/vnd.shop.v2", `{"id":7}`, "json"},
		{"application/vnd.shop.v2", `<order id="7"/>`, "xml"},
		{"text/plain", message, "protobuf"},
		{"text/plain", "\n\ttab stop\n", "text"},
		{"application/x-sync", "plain words", ""},
		{"image/png", message, ""},
		{"text/x-component", "0:[]\n", "rsc"},
		{"text/x-component", "<public:component/>", "text"},
	} {
		if actual := detectCodec(ctx, c.contentType, []byte(c.body)); actual != c.expected {
			t.Errorf("%q as %s: codec %q, expected %q", c.body, c.contentType, actual, c.expected)
		}
	}
}

func TestRandomBytesAreNotDetected(t *testing.T) {
	ctx, source := builtin.Binder().NewContext(), rand.NewChaCha8([32]byte{1})
	for i := range 100_000 {
		body := make([]byte, 16+i%113)
		_, _ = source.Read(body)
		if codec := detectCodec(ctx, "application/x-encrypted", body); codec != "" {
			t.Errorf("%q detected as %s", body, codec)
		}
	}
}
