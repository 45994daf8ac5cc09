package filter_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/replay/filter"
	"github.com/reprise/reprise/session"
)

func TestEditsAndOriginsInOtherFormats(t *testing.T) {
	const upload = "--b\r\nContent-Disposition: form-data; name=\"id\"\r\n\r\n7\r\n--b\r\nContent-Disposition: form-data; name=\"to\"\r\n\r\nhttps://api.test\r\n" +
		"--b\r\nContent-Disposition: form-data; name=\"f\"; filename=\"f\"\r\n\r\n\x00\x10https://api.test\r\n--b--\r\n"
	encodeState := func(json string) string { return `{"s":"` + base64.StdEncoding.EncodeToString([]byte(json)) + `"}` }
	for _, c := range []struct{ contentType, recorded, filter, expected string }{
		{"application/msgpack", "\x82\xa1a\xa1x\xa1u\xb0https://api.test", "request/body/a = {{ id }}", "\x82\xa1a\xa242\xa1u\xb2http://127.0.0.1:9"},
		{"application/x-protobuf", "\x08\x07\x12\x10https://api.test", "request/body/field-1 = {{ id * 10 }}", "\x08\xa4\x03\x12\x12http://127.0.0.1:9"},
		{"application/json", encodeState(`{"id":7,"u":"https://api.test"}`), "request/body/s >> base64 >> json/id = {{ id }}", encodeState(`{"id":42,"u":"http://127.0.0.1:9"}`)},
		{"multipart/form-data; boundary=b", upload, "request/body/id = {{ id }}",
			strings.NewReplacer("\n7\r", "\n42\r", "\nhttps://api.test", "\nhttp://127.0.0.1:9").Replace(upload)},
	} {
		actual, err := renderEntity(formatPost(c.contentType, c.recorded), filter.Options{Origins: newOrigins(t)}, c.filter)
		if _, body, _ := strings.Cut(actual, "\r\n\r\n"); body != c.expected || err != nil {
			t.Errorf("%s: %q, %v\nexpected %q", c.contentType, body, err, c.expected)
		}
	}
}

func TestMessages(t *testing.T) {
	for _, c := range []struct{ recorded, filter, expected string }{
		{`{"id":7,"at":"ws://old.test:8000"}`, "message/body/id = {{ id }}", `{"id":42,"at":"wss://new.test"}`},
		{"", `message/text = 42["say",{{ link }}]`, `42["say","/next?page=2&t=1"]`},
		{"", `message/text = [INFO] {{ link }}`, `[INFO] /next?page=2&t=1`},
	} {
		e := parseEntity("GET /\nUpgrade: websocket\n\n" + c.recorded)
		e.Kind, e.Type = session.WebSocket, session.Text
		m, env, err := compileFilters(e, filter.Options{Origins: newOrigins(t)}, c.filter)
		if err != nil {
			t.Fatal(err)
		}
		var b filter.Buffer
		if err := m.Resolve(&b, env); string(b.Body()) != c.expected || err != nil {
			t.Errorf("%s: %s, %v", c.filter, b.Body(), err)
		}
		if actual, _ := lang.MustParsePath("message/text").First(env.Sent); actual != c.expected {
			t.Errorf("what was sent reads as %s", actual)
		}
	}
}

// checksumCodec ends in a checksum, so no two values give the same bytes around them.
type checksumCodec struct{ sized }

func (checksumCodec) Encode(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) ([]byte, error) {
	return fmt.Appendf(nil, "%s%08x", root.Value(), crc32.ChecksumIEEE([]byte(root.Value()))), nil
}

func TestTokensOfAnyLengthGiveWhatTheEncoderWrites(t *testing.T) {
	for _, c := range []struct{ contentType, recorded, path string }{
		{"application/x-protobuf", "\x12\x0c\x0a\x0atoken_1234\x18\x01", "request/body/field-2/field-1"},
		{"application/msgpack", "\x81\xa1a\xaatoken_1234", "request/body/a"},
		{"application/x-checksum", "\x0atoken_1234", "request/body/text"},
	} {
		e := parseEntity(formatPost(c.contentType, c.recorded))
		m, env, err := compileFilters(e, filter.Options{}, c.path+" = {{ id }}")
		if err != nil {
			t.Fatal(err)
		}
		s, ctx := lang.NewSubject(binder.NewContext(), e), binder.NewContext()
		doc, _ := s.Document()
		for _, value := range []string{"other-5678", "1234567890", "longer-5678", "été-5678", ""} {
			var b filter.Buffer
			env.SetString(m.Uses()[0], value)
			expected, _ := ctx.Edit(e, doc, []codecs.Edit{{At: lang.MustParsePath(c.path).Select(s)[0], Value: value}})
			if err := m.Resolve(&b, env); !bytes.Equal(b.Body(), expected) || err != nil {
				t.Errorf("%s with %q: %q, %v; expected %q", c.contentType, value, b.Body(), err, expected)
			}
		}
	}
}

func BenchmarkProtobuf(b *testing.B) {
	body := "\x0a\x0atoken_1234" + strings.Repeat("\x12\x0c\x08\xd2\x09\x12\x07an item", 70)
	for name, value := range map[string]string{"same-length": "other-5678", "other-length": "longer-5678"} {
		b.Run(name, func(b *testing.B) {
			m, env, err := compileFilters(parseEntity(formatPost("application/x-protobuf", body)), filter.Options{}, "request/body/field-1 = {{ id }}")
			if err != nil {
				b.Fatal(err)
			}
			env.SetString(m.Uses()[0], value)
			var buffer filter.Buffer
			b.ReportAllocs()
			for b.Loop() {
				if err := m.Resolve(&buffer, env); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
