package grpc_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/codecs/codectest"
	"github.com/reprise/reprise/session"
)

func newSubject(codec, contentType string) codectest.Subject {
	s := codectest.Subject{Binder: builtin.Binder(), Codec: codec}
	s.Entity.Header = session.Header{{Name: "content-type", Value: contentType}, {Name: "grpc-encoding", Value: "gzip"}}
	return s
}

var plain, web = newSubject("grpc", "application/grpc"), newSubject("grpc-web", "application/grpc-web")

func makeFrame(flags byte, data string) string {
	return string(binary.BigEndian.AppendUint32([]byte{flags}, uint32(len(data)))) + data
}

func compressGzip(data string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	w.Comment = "only this compressor writes these bytes"
	_, _ = w.Write([]byte(data))
	_ = w.Close()
	return out.String()
}

const hello = "\x0a\x05hello"

func TestDecodesToXML(t *testing.T) {
	plain.ExpectXML(t, map[string]string{
		makeFrame(0, hello) + makeFrame(0, ""): `<body codec="grpc"><message><field-1>hello</field-1></message><message/></body>`,
	})
	web.ExpectXML(t, map[string]string{
		makeFrame(0x80, "grpc-status: 0\r\nx-id:7"): `<body codec="grpc-web"><trailer><grpc-status>0</grpc-status><x-id colon=":" end="">7</x-id></trailer></body>`,
		"AAAAAAc=CgVoZWxsbw==":                      `<body codec="grpc-web" text="base64" breaks="5"><message><field-1>hello</field-1></message></body>`,
	})
	newSubject("grpc", "application/connect+json").ExpectXML(t, map[string]string{
		makeFrame(0, `{"a":"b"}`) + makeFrame(2, `{"c":"d"}`): `<body codec="grpc"><message codec="json"><a>b</a></message><end codec="json"><c>d</c></end></body>`,
	})
	newSubject("grpc", "application/grpc+thrift").ExpectXML(t, map[string]string{
		makeFrame(0, "\xff"): `<body codec="grpc"><message type="bytes" encoding="base64">/w==</message></body>`,
	})
}

func TestEditsOverridePreservedBytes(t *testing.T) {
	for _, original := range []string{makeFrame(1, compressGzip(hello)), "AAAAAAc=CgVoZWxsbw=="} {
		edited := web.Encode(t, strings.Replace(web.XML(t, []byte(original)), "hello", "goodbye", 1))
		if actual := web.RoundTrip(t, edited).Value(); actual != "goodbye" || edited[0] != original[0] {
			t.Errorf("%q reads as %q", edited, actual)
		}
	}
}

func TestSyntaxErrors(t *testing.T) {
	web.ExpectSyntaxErrors(t, map[string]int{
		"\x00\x00": 0, "\x00\xff\xff\xff\xffabc": 5, makeFrame(0, hello) + makeFrame(4, ""): 12, makeFrame(0, "\x08\x80"): 6,
		makeFrame(1, "no gzip"): 5, makeFrame(0x80, "a: b\r\nnonsense"): 11, "AAAA*AAA": 4, "AAAA\nAAA": 4,
	})
}

func TestInflationIsBoundedOverAllFrames(t *testing.T) {
	s := newSubject("grpc", "application/grpc+raw")
	if _, err := s.Decode([]byte(strings.Repeat(makeFrame(1, compressGzip(strings.Repeat("a", 1<<20))), 70))); err == nil || !strings.Contains(err.Error(), "expands") {
		t.Fatalf("got the error %v", err)
	}
}

func TestRandomInputsRoundTrip(t *testing.T) {
	web.CheckRandomInputs(t, "%s", makeFrame(0, hello), makeFrame(0, ""), makeFrame(1, compressGzip(hello)), makeFrame(0x80, "a:b\n\nc:  d"), makeFrame(0x81, compressGzip("a: b\r\n")), makeFrame(0x80, ""))
	web.CheckRandomInputs(t, "%s", "AAAAAAA=", "AAAAAAIIAQ==", "AAAAAAcKBWhlbGxv", "AAA=AAAA")
}

var seeds = codectest.ToBytes(makeFrame(0, hello), makeFrame(1, compressGzip(hello)), makeFrame(2, "{}"), makeFrame(0x80, "grpc-status: 0\r\n"), "AAAAAAc=CgVoZWxsbw==")

func FuzzGRPC(f *testing.F) { plain.Fuzz(f, seeds...) }
func FuzzWeb(f *testing.F)  { web.Fuzz(f, seeds...) }

func BenchmarkCodec(b *testing.B) {
	one := makeFrame(0, strings.Repeat(hello, 11)+"\x10\x01") // a multiple of three bytes
	text := web.Encode(b, strings.Replace(web.XML(b, []byte(one)), "<body ", `<body text="base64" `, 1))
	plain.Bench(b, "small", []byte(one))
	plain.Bench(b, "large", bytes.Repeat([]byte(one), 10000))
	web.Bench(b, "text-small", text)
	web.Bench(b, "text-large", bytes.Repeat(text, 10000))
}
