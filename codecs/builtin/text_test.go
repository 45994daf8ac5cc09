package builtin_test

import (
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/session"
)

func TestTextCodecsAreSelectedAutomatically(t *testing.T) {
	png := "\x89PNG\r\n\x1a\n" + strings.Repeat("\x00\xff", 100)
	ctx := builtin.Binder().NewContext()
	for _, c := range []struct{ where, body, expected string }{
		{"application/problem+json; charset=utf-8", `"a"`, "json"},
		{"application/json", "{}\n{}\n", "ndjson"},
		{"application/json-seq", "\x1e{}\n", "ndjson"},
		{"text/plain", `{"a":1}`, "json"},
		{"text/plain", `{"a":1} and more`, "text"},
		{"text/html", ` {"a":1}`, "json"},
		{"text/html", `<p>a`, "html"},
		{"text/css", `a{}`, "text"},
		{"application/javascript", ")]}'\n[1]", "json"},
		{"text/javascript", "f('a')", "script"},
		{"text/javascript", strings.Repeat("f('a');", 10000), "text"},
		{"application/x-www-form-urlencoded", "a=1", "form"},
		{"application/x-www-form-urlencoded", `{"a":1}`, "json"},
		{"application/soap+xml", "<a/>", "xml"},
		{"multipart/form-data; boundary=b", "--b--", "multipart"},
		{"application/jwt", "e30.e30.", "jwt"},
		{"text/event-stream", "data: 1\n\n", "sse"},
		{"", "<!DOCTYPE html><p>a", "html"},
		{"", "<a/>", "xml"},
		{"", "a=1&b=2", "form"},
		{"", "YWJjZA==", "text"},
		{"application/octet-stream", "\x00\x05hello\xff", "binary"},
		{"application/octet-stream", png, ""},
		{"image/png", png, ""},
		{"image/svg+xml", "<svg/>", ""},
		{"application/zip", "PK", ""},
		{"websocket text", `{"a":1}`, "json"},
		{"websocket text", "hello", "text"},
		{"websocket binary", `[{"a":1}]`, "json"},
		{"websocket binary", "\x00\x05hello\xff", "binary"},
		{"sse text", "data: 1\n\n", "sse"},
		{"tcp binary", "{\"a\":1}\n", "json"},
		{"tcp binary", "PING\r\n", "text"},
		{"tcp binary", "0004<a/>", "binary"},
		{"tcp binary", "\x00\x00\x00\x02{}", "binary"},
	} {
		e := &codecs.Entity{Kind: session.HTTP, From: session.Client, Body: []byte(c.body)}
		if kind, messageType, ok := strings.Cut(c.where, " "); ok && !strings.Contains(kind, "/") {
			e.Kind, e.Type = session.Kind(kind), session.MessageType(messageType)
		} else if c.where != "" {
			e.Header = session.Header{{Name: "Content-Type", Value: c.where}}
		}
		actual := ""
		d, err := ctx.Decode(e)
		if err == nil {
			actual = d.Codec
		}
		if actual != c.expected {
			t.Errorf("%.30q as %q is decoded by %q (%v), not %q", c.body, c.where, actual, err, c.expected)
		}
	}
}
