package main

import (
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/session"
)

type discardSink struct{}

func (discardSink) Write(xml []byte) (int, error) { return len(xml), nil }
func (discardSink) Reset()                        {}

// BenchmarkWriteXML isolates the recorder's largest cost, for profiling.
func BenchmarkWriteXML(b *testing.B) {
	pages := newPageGenerator(1)
	for contentType, body := range map[string][]byte{
		"text/html":        pages.RenderHTML(300_000, "token"),
		"application/json": pages.RenderJSON(20_000, "token"),
	} {
		b.Run(contentType, func(b *testing.B) {
			ctx := builtin.Binder().NewContext()
			e := &codecs.Entity{From: session.Server, Header: session.Header{{Name: "Content-Type", Value: contentType}}, Body: body}
			b.SetBytes(int64(len(body)))
			for b.Loop() {
				if _, _, err := ctx.WriteXML(discardSink{}, e, 0); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
