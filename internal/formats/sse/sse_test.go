package sse_test

import (
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs/codectest"
	"github.com/reprise/reprise/internal/formats/sse"
	"github.com/reprise/reprise/session"
)

var subject = codectest.NewSubject("sse", sse.Codec{})

func TestTrees(t *testing.T) {
	subject.ExpectXML(t, map[string]string{
		":hi\r\n\r\ndata: a\r\ndata: b\r\n\r\n": `<body codec="sse" newline="crlf"><item><comment separator=":">hi</comment></item><item><data>a` + "\n" + `b</data></item></body>`,
	})
	message := subject
	message.Entity.Type = session.Text
	message.ExpectXML(t, map[string]string{
		"event: paid\nid: 7\ndata: {\"a\":\"b\"}\n\n": `<body codec="sse"><event>paid</event><id>7</id><data codec="json"><a>b</a></data></body>`,
	})
	message.CheckRandomInputs(t, "%s", fragments...)
}

func TestEdits(t *testing.T) {
	subject.CheckEdits(t, []byte("data: a\n\ndata:{\"b\":1}\n\n"), codectest.DelimiterText+"\n\nevent: x")
	subject.ExpectBytes(t, map[string]string{"<body codec='sse'><id>1\ndata: x</id><data><a>b</a></data></body>": "id: 1 data: x\ndata: {\"a\":\"b\"}\n\n"})
}

var fragments = []string{"data: ", "data:", "data", "id: ", "item", ":", " ", "\n", "\n", "\r\n", "\r", "{", "}", "[1]", "\uFEFF"}

func TestProperties(t *testing.T) { subject.CheckRandomInputs(t, "%s", fragments...) }

const event = "event: price\nid: 17\ndata: {\"symbol\":\"ACME\",\"price\":19.95}\n\n"

func FuzzSSE(f *testing.F) {
	subject.Fuzz(f, codectest.ToBytes(event, ":\r\ndata: [\r\ndata: ]\r\n\r\nx")...)
}

func BenchmarkSSE(b *testing.B) {
	subject.Bench(b, "small", []byte(event))
	subject.Bench(b, "1MB", []byte(strings.Repeat(event, 17000)))
}
