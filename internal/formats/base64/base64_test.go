package base64_test

import (
	"bytes"
	"testing"

	"github.com/reprise/reprise/codecs/codectest"
	"github.com/reprise/reprise/internal/formats/base64"
)

var subject = codectest.NewSubject("base64", base64.Codec{})

func TestTrees(t *testing.T) {
	subject.ExpectXML(t, map[string]string{
		"YT8+YQ==":       `<body codec="base64">a?&gt;a</body>`,
		"YT8-YQ":         `<body codec="base64" alphabet="url" padding="none">a?&gt;a</body>`,
		"YWJj\r\nZA==\n": `<body codec="base64" line="4" newline="crlf" suffix="&#10;">abcd</body>`,
	})
	subject.CheckEdits(t, []byte("YT8-YQ"), codectest.DelimiterText)
	subject.ExpectSyntaxErrors(t, map[string]int{"YW!j": 2, "YWJj\nYW\nJj": 4})
	subject.CheckRandomInputs(t, "%s", "YWJj", "YWJj", "+/+/", "-_-_", "YQ", "=", "\n", "\r\n")
}

func FuzzBase64(f *testing.F) { subject.Fuzz(f, codectest.ToBytes("YWJj\nZA==\n", "-_8")...) }

func BenchmarkBase64(b *testing.B) {
	subject.Bench(b, "1KB", bytes.Repeat([]byte("YWJj"), 256))
	subject.Bench(b, "1MB", bytes.Repeat([]byte("YWJj"), 256<<10))
}
