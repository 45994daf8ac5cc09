package proxy

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/reprise/reprise/internal/netio"
)

// FuzzSOCKSHandshake checks that no handshake succeeds without the credentials or without a destination.
func FuzzSOCKSHandshake(f *testing.F) {
	f.Add("\x05\x01\x02" + "\x01\x03ann\x06secret" + "\x05\x01\x00\x03\x09shop.test\x01\xbb")
	f.Fuzz(func(t *testing.T, input string) {
		handshake := socksHandshake{conn: struct {
			io.Reader
			io.Writer
		}{strings.NewReader(input), io.Discard}}
		handshake.authenticate(&Proxy{options: Options{Credentials: "ann:secret"}})
		if origin := handshake.readRequest(); handshake.err == nil && (origin.Host == "" || !strings.Contains(input, "\x03ann\x06secret")) {
			t.Fatalf("accepted a request for %v", origin)
		}
	})
}

// FuzzWebSocketFrame checks that a frame round-trips.
func FuzzWebSocketFrame(f *testing.F) {
	f.Add([]byte("\x81\x82maskhi"))
	f.Fuzz(func(t *testing.T, input []byte) {
		frame, err := readWebSocketFrame(bytes.NewReader(input), 1<<20)
		if err != nil {
			return
		}
		reparsed, err := readWebSocketFrame(bytes.NewReader(frame.appendTo(nil)), 1<<20)
		if err != nil || reparsed.flags != frame.flags || !bytes.Equal(reparsed.payload, frame.payload) {
			t.Fatalf("%+v was reparsed as %+v, %v", frame, reparsed, err)
		}
	})
}

// FuzzLinkRewriter checks that the size of reads does not affect the result.
func FuzzLinkRewriter(f *testing.F) {
	f.Add(`<a href="https://shop.test/a">https://shop.test.example, "https:\/\/shop.test"`)
	f.Add(`<a xmlns:s="https://shop.test/v1">`)
	var origins netio.OriginMap
	origins.Add(netio.Origin{Scheme: "https", Host: "shop.test", Port: "443"}, netio.Origin{Scheme: "http", Host: "127.0.0.1", Port: "81"})
	f.Fuzz(func(t *testing.T, text string) {
		synctest.Test(t, func(t *testing.T) {
			streamed, err := io.ReadAll(&linkRewriter{encoded: iotest.OneByteReader(strings.NewReader(text)), origins: &origins})
			if expected := origins.RewriteString(text); err != nil || string(streamed) != expected {
				t.Fatalf("streamed %q, %v; expected %q", streamed, err, expected)
			}
		})
	})
}
