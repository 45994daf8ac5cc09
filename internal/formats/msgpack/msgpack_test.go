package msgpack_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tinylib/msgp/msgp"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/codectest"
	"github.com/reprise/reprise/internal/formats/msgpack"
)

var subject = codectest.NewSubject("msgpack", msgpack.Codec{})

func makeBody(rest string) string { return `<body codec="msgpack"` + rest + `</body>` }

var samples = map[string]string{
	"\x82\xa4user\xa5alice\xa1n\xcd\x00\x07":   makeBody(`><user>alice</user><n type="number" wire="uint16">7</n>`),
	"\x93\xc0\xc3\xff":                         makeBody(` type="array"><item type="null"/><item type="boolean">true</item><item type="number">-1</item>`),
	"\xcf\xff\xff\xff\xff\xff\xff\xff\xff":     makeBody(` type="number">18446744073709551615`),
	"\xca\x7f\x80\x00\x01":                     makeBody(` type="float" wire="float32">NaN:7f800001`),
	"\xcb\x80\x00\x00\x00\x00\x00\x00\x00":     makeBody(` type="float">-0`),
	"\xd6\xff\x00\x00\x00\x01":                 makeBody(` type="time">1970-01-01T00:00:01Z`),
	"\xd7\xff\x00\x00\x00\x00\x00\x00\x00\x01": makeBody(` type="time" bits="64">1970-01-01T00:00:01Z`),
	"\xd5\x05\x00\x01":                         makeBody(` type="ext" ext="5" encoding="base64">AAE=`),
	"\xc4\x05hello":                            makeBody(` type="bytes">hello`),
	"\x81\x07\xa1x":                            makeBody(` type="object"><_ _name="7" key-type="number">x</_>`),
	"\x81\x91\xa1k\xa1v":                       makeBody(` type="object"><entry type="pair"><key type="array"><item>k</item></key><value>v</value></entry>`),
	"\xa1a\xd9\x01b":                           makeBody(` type="sequence"><item>a</item><item wire="str8">b</item>`),
	"\x93\xd4r\x40\x92\xa1a\xa1b\xa11\xa12\x40\xa13\xa14\xcc\x40": makeBody(` type="array"><item record="64"><a>1</a><b>2</b></item>` +
		`<item record="64"><a>3</a><b>4</b></item><item type="number">64</item>`),
}

func TestDecodesToXML(t *testing.T) { subject.ExpectXML(t, samples) }

func TestEdits(t *testing.T) {
	subject.ExpectBytes(t, map[string]string{
		makeBody(` type="number" wire="uint16">9`):      "\xcd\x00\x09",
		makeBody(` type="number" wire="uint8">70000`):   "\xce\x00\x01\x11\x70",
		makeBody(` type="number" wire="uint8">-2`):      "\xfe",
		makeBody(` type="number">1.5`):                  "\xcb\x3f\xf8\x00\x00\x00\x00\x00\x00",
		makeBody(` type="float" wire="float32">1e300`):  string(msgp.AppendFloat64(nil, 1e300)),
		makeBody(`>` + strings.Repeat("x", 300)):        "\xda\x01\x2c" + strings.Repeat("x", 300),
		makeBody(" type=\"object\">\n  "):               "\x80",
		makeBody(` type="time">1969-12-31T23:59:59.5Z`): "\xc7\x0c\xff\x1d\xcd\x65\x00\xff\xff\xff\xff\xff\xff\xff\xff",
		// A record that loses a member is redefined, and so is the next.
		makeBody(` type="array"><item record="64"><a>1</a></item><item record="64"><a>3</a><b>4</b></item>`): "\x92\xd4r\x40\x91\xa1a\xa11\xd4r\x40\x92\xa1a\xa1b\xa13\xa14",
	})
}

func TestInvalidEditsAreReported(t *testing.T) {
	for _, element := range []string{
		`<qty type="number">many</qty>`, `<qty type="number">18446744073709551616</qty>`, `<qty type="null">1</qty>`,
		`<qty type="array">1</qty>`, `<qty type="bytes" encoding="base64">*</qty>`, `<qty type="integer">1</qty>`,
	} {
		root, err := codecs.ParseXML([]byte(makeBody(">" + element)))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := (msgpack.Codec{}).Encode(nil, nil, root); err == nil || !strings.Contains(err.Error(), "<qty>") {
			t.Errorf("%s returned the error %v", element, err)
		}
	}
}

func TestSyntaxErrors(t *testing.T) {
	subject.ExpectSyntaxErrors(t, map[string]int{
		"\x92\x01": 2, "\x91\xc1": 1, "\xdb\xff\xff\xff\xffabc": 5, "\xdd\xff\xff\xff\xff": 5, "\xcd\x01": 1,
		strings.Repeat("\x91", 600): codecs.MaxDepth + 1,
	})
}

func TestRecordsCannotMultiplyTheirKeys(t *testing.T) {
	bomb := msgp.AppendString([]byte("\xd4r\x40\x91"), strings.Repeat("k", 1<<20))
	if _, err := subject.Decode(append(bomb, "\x01"+strings.Repeat("\x40\x01", 100)...)); err == nil || !strings.Contains(err.Error(), "expands") {
		t.Fatalf("got the error %v", err)
	}
}

func TestRandomInputsRoundTrip(t *testing.T) {
	subject.CheckRandomInputs(t, "%s", "\x01", "\x40", "\xe5", "\xcc\x40", "\xd0\x05", "\xd1\xff\xfe", "\x90", "\x92", "\x81", "\xde\x00\x01", "\xdc\x00\x01",
		"\xa1k", "\xa2\r\x00", "\xa1\xff", "\xa0", "\xd9\x01k", "\xc4\x01\x00", "\xc0", "\xc2", "\xca\x3d\xcc\xcc\xcd", "\xd4r\x40", "\x91\xa1k", "\xc7\x04\xffabcd")
}

func FuzzDecode(f *testing.F) {
	for sample := range samples {
		f.Add([]byte(sample))
	}
	subject.Fuzz(f, makeOrders(2))
}

func makeOrders(count int) []byte {
	out := msgp.AppendArrayHeader(nil, uint32(count))
	for i := range count {
		out, _ = msgp.AppendIntf(out, map[string]any{
			"ref": fmt.Sprintf("ORD-%06d", i), "customer": map[string]any{"id": i, "name": "Alice Martin"},
			"lines": []any{map[string]any{"sku": "SKU-1", "qty": 2, "price": 19.99}},
		})
	}
	return out
}

func BenchmarkCodec(b *testing.B) {
	subject.Bench(b, "small", makeOrders(2))
	subject.Bench(b, "large", makeOrders(10000))
}
