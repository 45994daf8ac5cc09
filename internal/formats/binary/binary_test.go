package binary_test

import (
	std "encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/codectest"
	"github.com/reprise/reprise/internal/formats/binary"
)

var subject = codectest.NewSubject("binary", binary.Codec{})

var (
	be16 = func(n int) string { return string(std.BigEndian.AppendUint16(nil, uint16(n))) }
	be32 = func(n int) string { return string(std.BigEndian.AppendUint32(nil, uint32(n))) }
	le16 = func(n int) string { return string(std.LittleEndian.AppendUint16(nil, uint16(n))) }
	le32 = func(n int) string { return string(std.LittleEndian.AppendUint32(nil, uint32(n))) }
	le64 = func(n int) string { return string(std.LittleEndian.AppendUint64(nil, uint64(n))) }
	u8   = func(n int) string { return string([]byte{byte(n)}) }
	vary = func(n int) string { return string(std.AppendUvarint(nil, uint64(n))) }
)

func hasLengths(number func(int) string, text string) string { return number(len(text)) + text }

// makeOffsetTable writes a count, the offsets of the sections and, if closed, of their end.
func makeOffsetTable(number func(int) string, closed bool, sections ...string) string {
	if closed {
		sections = append(sections, "")
	}
	table := number(len(sections))
	offset := len(table) * (1 + len(sections))
	for _, section := range sections {
		table += number(offset)
		offset += len(section)
	}
	return table + strings.Join(sections, "")
}

func object(token string) string { return `{"op":"login","token":"` + token + `"}` }

// layouts are frames as a program would write them around a token.
var layouts = map[string]func(token string) string{
	"length, JSON":     func(s string) string { return hasLengths(be32, object(s)) },
	"length, XML":      func(s string) string { return hasLengths(le16, "<a><t>"+s+"</t></a>") },
	"inclusive length": func(s string) string { return "\xca\xfe" + le32(len(s)+8) + "\x01" + s + "\x00" },
	"longer header":    func(s string) string { return be32(len(object(s))) + "\x00\x01\x80\x07" + object(s) },
	"printable header": func(s string) string { return be32(len(object(s))) + "RQ" + object(s) },
	"digits":           func(s string) string { return fmt.Sprintf("%06d%s", len(object(s)), object(s)) },
	"netstring":        func(s string) string { return fmt.Sprintf("%d:%s,", len(object(s)), object(s)) },
	"header line":      func(s string) string { return fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(object(s)), object(s)) },
	"digit fields":     func(s string) string { return fmt.Sprintf("005login%03d%s002ok", len(s), s) },
	"delimiter":        func(s string) string { return "AUTH " + object(s) + "\r\n" },
	"terminator":       func(s string) string { return "\x02<a t='" + s + "'/>\x03" },
	"nested lengths": func(s string) string {
		return hasLengths(be32, "\x01"+hasLengths(be16, "alice")+hasLengths(be16, s)+be32(7))
	},
	"little strings": func(s string) string { return "\x07" + hasLengths(le32, s) + hasLengths(le32, "bob") + "\xff" },
	"byte lengths": func(s string) string {
		return "\x81" + hasLengths(u8, "alice") + hasLengths(u8, s) + hasLengths(u8, "a name of some length")
	},
	"tagged varints": func(s string) string { return "\x08\x01\x12" + hasLengths(vary, s) + "\x22" + hasLengths(vary, "bob") },
	"closed offsets": func(s string) string { return makeOffsetTable(le64, true, "shell", object(s), "{}", "", "\x00\x01") },
	"open offsets":   func(s string) string { return makeOffsetTable(be32, false, object(s), "\x00\x01\x02") },
	"sizes":          func(s string) string { return le32(2) + le32(len(s)) + le32(3) + s + "abc" },
}

func TestEditsKeepFramesValid(t *testing.T) {
	tokens := []string{"k3yT0ken", "a-token-13-ch", "6f1c2d9e-8b4a-4c7d-9e1f-0a2b3c4d5e6f", strings.Repeat("long", 50)}
	for name, frame := range layouts {
		for _, old := range tokens {
			for _, next := range tokens {
				root, found := subject.RoundTrip(t, []byte(frame(old))), false
				for n := range root.All() {
					for _, ref := range []codecs.Ref{{Node: n}, {Node: n, Attr: "t"}} {
						if len(n.Children) == 0 && ref.Value() == old {
							ref.Set(next)
							found = true
						}
					}
				}
				xml := string(codecs.AppendXML(nil, root))
				if actual := string(subject.Encode(t, xml)); !found || actual != frame(next) {
					t.Errorf("%s, from %d to %d bytes:\n got %q\nexpected %q\n%s", name, len(old), len(next), actual, frame(next), xml)
					break
				}
			}
		}
	}
}

func TestTrees(t *testing.T) {
	subject.ExpectXML(t, map[string]string{
		makeOffsetTable(le64, true, "shell", `{"a":"b"}`): `<body codec="binary"><offsets last="end" format="u64le"/><string>shell</string><json codec="json"><a>b</a></json></body>`,
		"\xff\xfe\xfd" + hasLengths(be16, "alice") + "\xfc": `<body codec="binary"><bytes encoding="base64">//79</bytes><string length="u16be">alice</string>` +
			`<bytes encoding="base64">/A==</bytes></body>`,
	})
	subject.CheckEdits(t, []byte("\x02"+object("x")+"\x03"), codectest.DelimiterText)
}

func TestLengthThatDoesNotFit(t *testing.T) {
	root := codecs.Element("body", codecs.Leaf("string", strings.Repeat("x", 256)).Set("length", "u8"))
	if body, err := (binary.Codec{}).Encode(nil, nil, root); err == nil {
		t.Errorf("encoded as %q", body)
	}
}

func makeRandomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestRandomData(t *testing.T) {
	data := makeRandomBytes(1 << 16)
	if binary.Sniff(data) || binary.Sniff(append([]byte("\x89PNG\r\n\x1a\n"), data[:200]...)) {
		t.Error("random data or an image is accepted")
	}
	for frame := range slices.Chunk(data, 97) {
		subject.RoundTrip(t, frame)
	}
	subject.CheckRandomInputs(t, "%s", "\x00", "\x00\x00\x00", "\x01", "\x02", "\x04", "\x08", "\x0c", "\x80", "ab", "é", "0", "04", "7:", "{}", `{"a":1}`, "<a/>", "\n")
}

func FuzzBinary(f *testing.F) {
	for _, frame := range layouts {
		f.Add([]byte(frame("token")))
	}
	subject.Fuzz(f)
}

func BenchmarkBinary(b *testing.B) {
	subject.Bench(b, "small", []byte(layouts["closed offsets"]("token")))
	subject.Bench(b, "1MB-strings", []byte(strings.Repeat("\x01"+hasLengths(be16, "a short string"), 60000)))
	subject.Bench(b, "1MB-noise", makeRandomBytes(1<<20))
}
