package cbor_test

import (
	"fmt"
	"strings"
	"testing"

	fxcbor "github.com/fxamacker/cbor/v2"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/codectest"
	"github.com/reprise/reprise/internal/formats/cbor"
)

var subject = codectest.NewSubject("cbor", cbor.Codec{})

func makeBody(rest string) string { return `<body codec="cbor"` + rest + `</body>` }

var samples = map[string]string{
	"\xa2\x64user\x65alice\x61n\x19\x00\x07":       makeBody(`><user>alice</user><n type="number" wire="16">7</n>`),
	"\x3b\xff\xff\xff\xff\xff\xff\xff\xff":         makeBody(` type="number">-18446744073709551616`),
	"\xc2\x49\x01\x00\x00\x00\x00\x00\x00\x00\x00": makeBody(` type="number">18446744073709551616`),
	"\xf9\x3e\x00":                               makeBody(` type="float" wire="16">1.5`),
	"\xf9\x7e\x01":                               makeBody(` type="float" wire="16">NaN:7e01`),
	"\xd9\xd9\xf7\xd8\x01\x05":                   makeBody(` type="number" tag="55799 1:8">5`),
	"\x7f\x62ab\x61c\xff":                        makeBody(` chunks="2 1" wire="indefinite">abc`),
	"\xbf\x61a\xf7\x01\xf0\xff":                  makeBody(` wire="indefinite"><a type="undefined" key="a"/><_ _name="1" type="simple" key-type="number" key="1">16</_>`),
	"\xd8\x25\x500123456789abcdef":               makeBody(` type="uuid">30313233-3435-3637-3839-616263646566`),
	"\x61a\x61b":                                 makeBody(` type="sequence"><item>a</item><item>b</item>`),
	"\xd9\x01\x00\x83\x63abc\xd8\x19\x00\x63abc": makeBody(` type="array" tag="256"><item>abc</item><item>abc</item><item shared="false">abc</item>`),
	"\x82\xd9\xdf\xff\x84\x19\xe0\x00\x82\x61a\x61b\x611\x612\xd9\xe0\x00\x82\x613\x614": makeBody(
		` type="array"><item record="57344"><a>1</a><b>2</b></item><item record="57344"><a>3</a><b>4</b></item>`),
}

func TestDecodesToXML(t *testing.T) { subject.ExpectXML(t, samples) }

func TestEdits(t *testing.T) {
	subject.ExpectBytes(t, map[string]string{
		makeBody(` type="number" wire="8">300`):            "\x19\x01\x2c",
		makeBody(` type="number" wire="32">-1`):            "\x3a\x00\x00\x00\x00",
		makeBody(` type="float" wire="16">100000`):         "\xfa\x47\xc3\x50\x00",
		makeBody(` type="float" wire="16">1e300`):          "\xfb\x7e\x37\xe4\x3c\x88\x00\x75\x9c",
		makeBody(` chunks="2 1" wire="indefinite">longer`): "\x7f\x66longer\xff",
		makeBody(` chunks="2 1" wire="indefinite">aé`):     "\x7f\x63aé\xff",
		// The first occurrence of a shared string changes; the other two remain unchanged and shared.
		makeBody(` type="array" tag="256"><item>new</item><item>old</item><item>old</item>`): "\xd9\x01\x00\x83\x63new\x63old\xd8\x19\x01",
	})
}

func TestSyntaxErrors(t *testing.T) {
	subject.ExpectSyntaxErrors(t, map[string]int{
		"\x82\x01": 2, "\x81\xff": 1, "\x1c": 0, "\x7f\x41a\xff": 1, "\x9f\x01": 2,
		"\x5b\xff\xff\xff\xff\xff\xff\xff\xff": 9, "\x9b\xff\xff\xff\xff\xff\xff\xff\xff": 9,
		strings.Repeat("\x81", 600): codecs.MaxDepth + 1, strings.Repeat("\xc6", 600): codecs.MaxDepth + 1,
	})
}

func TestReferencesCannotMultiplyAString(t *testing.T) {
	bomb := "\xd9\x01\x00\x9f\x7a\x00\x10\x00\x00" + strings.Repeat("s", 1<<20) + strings.Repeat("\xd8\x19\x00", 100) + "\xff"
	if _, err := subject.Decode([]byte(bomb)); err == nil || !strings.Contains(err.Error(), "expands") {
		t.Fatalf("got the error %v", err)
	}
}

func TestRandomInputsRoundTrip(t *testing.T) {
	subject.CheckRandomInputs(t, "%s", "\x00", "\x18\x01", "\x38\x20", "\x80", "\x82", "\xa1", "\x9f\x01\xff", "\xbf\x63key\x01\xff", "\x63key", "\x78\x03key",
		"\x62\r\x00", "\x43abc", "\x5f\x41a\x58\x00\xff", "\xf6", "\xf8\x20", "\xf9\x00\x01", "\xfa\x3d\xcc\xcc\xcd", "\xc2", "\xd9\x01\x00\x82",
		"\xd8\x19\x00", "\xd9\xdf\xff\x83\x19\xe0\x00\x81\x61k", "\xd9\xe0\x00\x81")
}

func FuzzDecode(f *testing.F) {
	for sample := range samples {
		f.Add([]byte(sample))
	}
	subject.Fuzz(f, makeOrders(f, 2))
}

func makeOrders(t testing.TB, count int) []byte {
	type line struct {
		SKU   string
		Qty   int
		Price float64
	}
	list := map[string][]line{}
	for i := range count {
		list[fmt.Sprintf("ORD-%06d", i)] = []line{{"SKU-1", i, 19.99}, {"SKU-2", 1, 5}}
	}
	out, err := fxcbor.Marshal(list)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func BenchmarkCodec(b *testing.B) {
	subject.Bench(b, "small", makeOrders(b, 2))
	subject.Bench(b, "large", makeOrders(b, 10000))
}
