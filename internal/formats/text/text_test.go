package text_test

import (
	"bytes"
	"testing"

	"github.com/reprise/reprise/codecs/codectest"
	"github.com/reprise/reprise/internal/formats/text"
)

var subject = codectest.NewSubject("text", text.Codec{})

func TestTrees(t *testing.T) {
	subject.ExpectXML(t, map[string]string{"a < b": `<body codec="text">a &lt; b</body>`})
	subject.CheckEdits(t, []byte("old"), codectest.DelimiterText)
	subject.CheckRandomInputs(t, "%s", "a", " ", "\r\n", "\x00", "\xff", `\x00`, "]]>", "\uFEFF")
}

func FuzzText(f *testing.F) { subject.Fuzz(f, codectest.ToBytes("a\r\n\xff")...) }

func BenchmarkText(b *testing.B) {
	line := []byte("A line of text, of the usual length for a log or a mail.\n")
	subject.Bench(b, "1KB", bytes.Repeat(line, 18))
	subject.Bench(b, "1MB", bytes.Repeat(line, 18000))
}
