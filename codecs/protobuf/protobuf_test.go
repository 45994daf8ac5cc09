package protobuf_test

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/codectest"
	"github.com/reprise/reprise/codecs/protobuf"
	"github.com/reprise/reprise/session"
)

var bare = codectest.NewSubject("protobuf", protobuf.Codec{})

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func loadSchema(t testing.TB, path string, importPaths ...string) *protobuf.Schema {
	t.Helper()
	schema := new(protobuf.Schema)
	if err := schema.Load(t.Context(), path, importPaths); err != nil {
		t.Fatal(err)
	}
	return schema
}

func newTypedSubject(t testing.TB) codectest.Subject {
	return codectest.NewSubject("protobuf", protobuf.Codec{Schema: loadSchema(t, "testdata/shop.proto"), Message: "Order"})
}

func makeBody(rest string) string { return `<body codec="protobuf">` + rest + `</body>` }
func makeOrder(rest string) string {
	return `<body codec="protobuf" proto="shop.Order">` + rest + `</body>`
}

func encodeField(number protowire.Number, content string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), content))
}

var bareSamples = map[string]string{
	"\x08\xfb\xff\xff\xff\xff\xff\xff\xff\xff\x01": makeBody(`<field-1 type="varint">-5</field-1>`),
	"\x88\x00\x81\x00":                                makeBody(`<field-1 type="varint" tag-bytes="2" wire-bytes="2">1</field-1>`),
	"\x0d\x00\x00\xc0\x3f\x15\x07\x00\x00\x00":        makeBody(`<field-1 type="float">1.5</field-1><field-2 type="fixed32">7</field-2>`),
	"\x0b\x10\x01\x0c":                                makeBody(`<field-1 type="group"><field-2 type="varint">1</field-2></field-1>`),
	encodeField(5, "hi") + encodeField(5, "\x00\x01"): makeBody(`<field-5>hi</field-5><field-5 encoding="base64">AAE=</field-5>`),
	// All printable, but no token starts with a line feed.
	encodeField(2, encodeField(1, strings.Repeat("t", 40))): makeBody(`<field-2 type="message"><field-1>` + strings.Repeat("t", 40) + `</field-1></field-2>`),
	"\x03\x0a\x01a\x00": `<body codec="protobuf" delimited="true"><message><field-1>a</field-1></message><message/></body>`,
}

var typedSamples = map[string]string{
	encodeField(1, "a") + "\x18\x01\x18\x05" + encodeField(1, "b"):                                                    makeOrder(`<ref>a</ref><state>NEW</state><state>5</state><ref>b</ref>`),
	encodeField(6, "\x01\x02") + "\x30\x03" + encodeField(6, ""):                                                      makeOrder(`<counts><item>1</item><item>2</item></counts><counts>3</counts><counts type="packed"/>`),
	encodeField(4, encodeField(1, "a")+encodeField(2, "1")) + encodeField(4, encodeField(1, "b")+encodeField(2, "2")): makeOrder(`<notes><a>1</a><b>2</b></notes>`),
	encodeField(4, encodeField(2, "no key")):                                                                          makeOrder(`<notes type="entry"><value>no key</value></notes>`),
	encodeField(5, "\x08\x01"+encodeField(2, encodeField(1, "x"))):                                                    makeOrder(`<slots><_ _name="-1"><ref>x</ref></_></slots>`),
	"\x4b" + encodeField(1, "Bob") + "\x4c" + encodeField(100, "t-1"):                                                 makeOrder(`<gift><to>Bob</to></gift><shop.trace>t-1</shop.trace>`),
	encodeField(8, encodeField(1, "x/shop.Receipt")+encodeField(2, encodeField(1, "R1"))): makeOrder(
		`<detail><type_url>x/shop.Receipt</type_url><value proto="shop.Receipt"><number>R1</number></value></detail>`),
	// A field that does not conform to the schema is decoded by its wire type.
	"\x50\x02\x08\x07" + encodeField(50, "new"): makeOrder(`<field-10 type="varint">2</field-10><field-1 type="varint">7</field-1><field-50>new</field-50>`),
}

func TestDecodesToXML(t *testing.T) {
	bare.ExpectXML(t, bareSamples)
	newTypedSubject(t).ExpectXML(t, typedSamples)
}

func TestEditsAreReadByTheProtobufLibrary(t *testing.T) {
	long := strings.Repeat("é", 200)
	edited := newTypedSubject(t).Encode(t, makeOrder(`<parts><parts><ref>`+long+`</ref></parts></parts><state>REFUNDED</state><notes><k>v</k></notes>
		<slots><_ _name="-3"><paid>true</paid></_></slots><counts><item>-1</item><item>300</item></counts><token encoding="base64">AAE=</token>
		<gift><to>Bob</to></gift><price>20</price><weights>0.5</weights><delta>-9</delta><big>18446744073709551615</big><offset>-2</offset><stamp>3</stamp>`))
	md := must(loadSchema(t, "testdata/shop.proto").Message("shop.Order"))
	actual, expected := dynamicpb.NewMessage(md), dynamicpb.NewMessage(md)
	if err := prototext.Unmarshal([]byte(`parts{parts{ref:"`+long+`"}} state:REFUNDED notes{key:"k" value:"v"} slots{key:-3 value{paid:true}}
		counts:[-1,300] token:"\0\1" Gift{to:"Bob"} price:20 weights:0.5 delta:-9 big:18446744073709551615 offset:-2 stamp:3`), expected); err != nil {
		t.Fatal(err)
	}
	if err := proto.Unmarshal(edited, actual); err != nil || !proto.Equal(actual, expected) {
		t.Fatalf("got %v (error: %v), expected %v", actual, err, expected)
	}
}

func TestFixedValuesAcceptEitherInferredType(t *testing.T) {
	const bits, half = "4602678819172646912", "\x09\x00\x00\x00\x00\x00\x00\xe0\x3f"
	bare.ExpectBytes(t, map[string]string{
		makeBody(`<field-1 type="double">` + bits + `</field-1>`): half,
		makeBody(`<field-1 type="fixed64">0.5</field-1>`):         half,
		makeBody(`<field-1 type="double">2</field-1>`):            "\x09\x00\x00\x00\x00\x00\x00\x00\x40",
	})
}

func TestInvalidEditsAreReported(t *testing.T) {
	ctx := newTypedSubject(t).Binder.NewContext()
	for xml, expected := range map[string]string{
		makeOrder(`<reff>a</reff>`):            "unknown field <reff> of shop.Order: expected one of ref,",
		makeOrder(`<state>OLD</state>`):        "a name or number of shop.State",
		makeOrder(`<small>4294967296</small>`): "fits uint32",
		makeOrder(`<parts>text</parts>`):       `<parts> contains "text"`,
		makeBody(`<ref>a</ref>`):               "name it by its number",
		`<body codec="protobuf" proto="X"/>`:   "no message type X; it has: shop.Order,",
	} {
		if _, err := ctx.Encode(&codecs.Entity{}, must(codecs.ParseXML([]byte(xml)))); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s returned the error %v, expected %q", xml, err, expected)
		}
	}
}

func TestRandomTokensKeepTheirPath(t *testing.T) {
	const tries = 20000
	random, misparsedCount := rand.NewChaCha8([32]byte{1}), 0
	isLeaf := func(token string) bool {
		return len(must(bare.Decode([]byte(encodeField(1, token)))).Root.Children[0].Children) == 0
	}
	for i := range tries {
		raw := make([]byte, 1+i%48)
		_, _ = random.Read(raw)
		for _, token := range []string{hex.EncodeToString(raw), base64.RawURLEncoding.EncodeToString(raw)} {
			if !isLeaf(token) {
				t.Fatalf("%q is read as a message", token)
			}
		}
		if _, _ = random.Read(raw[:min(len(raw), 16)]); len(raw) >= 16 && !isLeaf(string(raw[:16])) {
			misparsedCount++
		}
	}
	// Without a schema, some bytes are valid both as a message and as a token.
	if t.Logf("%d binary tokens are read as messages", misparsedCount); misparsedCount > tries/1000 {
		t.Fail()
	}
}

func TestTypeComesFromTheMethodOrTheContentType(t *testing.T) {
	s := codectest.NewSubject("protobuf", protobuf.Codec{Schema: loadSchema(t, "testdata/shop.proto")})
	for expected, e := range map[string]codecs.Entity{
		"ref":     {Target: "/twirp/shop.Shop/Place?x=1", From: session.Client},
		"number":  {Target: "/shop.Shop/Place", From: session.Server},
		"to":      {Header: session.Header{{Name: "Content-Type", Value: `application/x-protobuf; messageType="shop.Order.Gift"`}}},
		"field-1": {Target: "/other.Service/Call"},
	} {
		s.Entity = e
		if actual := s.RoundTrip(t, []byte(encodeField(1, "x"))).Children[0].Name; actual != expected {
			t.Errorf("%+v: got <%s>, expected <%s>", e, actual, expected)
		}
	}
}

func TestLoad(t *testing.T) {
	dir := t.TempDir()
	write := func(name, content string) string {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	write("api/money.proto", "\uFEFFsyntax = \"proto3\";\r\nmessage Money {}\r\n")
	cart := write("api/v1/cart.proto", `edition = "2023"; import "api/money.proto"; import "shop.proto"; message Cart { Money total = 1; }`)
	must(loadSchema(t, cart, "testdata").Message("Money"))

	file := must(loadSchema(t, "testdata/shop.proto").Message("Order")).ParentFile()
	set := &descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{protodesc.ToFileDescriptorProto(file)}}
	fromSet := loadSchema(t, write("shop.pb", string(must(proto.Marshal(set)))))
	codectest.NewSubject("protobuf", protobuf.Codec{Schema: fromSet, Message: "shop.Order"}).ExpectXML(t, typedSamples)

	for path, expected := range map[string]string{
		cart:                                `"shop.proto" is not found; pass its directory with --proto-path`,
		write("bad.proto", "\nmessage {"):   "bad.proto:2:9",
		write("schema.txt", "message A {}"): "must have the extension .proto",
	} {
		if err := new(protobuf.Schema).Load(t.Context(), path, nil); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s returned the error %v, expected %q", path, err, expected)
		}
	}
}

func makeNested(levels int) (message string) {
	for range levels {
		message = encodeField(2, message)
	}
	return message
}

func TestSyntaxErrors(t *testing.T) {
	bare.ExpectSyntaxErrors(t, map[string]int{
		"\x08\x01\x0a\xff\xff\xff\xff\x0fabc": 3, "\x08\x80": 1, "\x08\x01\x07": 2, "\x0b\x14": 1, "\x0b\x08\x01": 3, "\x0d\x00": 1,
		strings.Repeat("\x0b", 600): codecs.MaxDepth + 1,
	})
	deep := []byte(makeNested(600))
	if _, err := newTypedSubject(t).Decode(deep); err == nil || !strings.Contains(err.Error(), "levels of nesting") {
		t.Errorf("got the error %v", err)
	}
	bare.RoundTrip(t, deep) // inference stops at the depth limit
}

func TestRandomInputsRoundTrip(t *testing.T) {
	fragments := []string{
		"\x08\x01", "\x98\x00\x81\x00", "\x18\xff\xff\xff\xff\x0f", "\x50\x01", "\x68\x03", "\x4b\x4c", "\x4b\x08\x01\xcc\x00", "\x65\x01\x00\x80\x7f",
		"\x59\x00\x00\x00\x00\x00\x00\x00\x80", "\x12\x02", "\x22\x06", "\x0a\x01k", "\x12\x01v", "\x0a\x81\x00\xff", "\x32\x02\x80\x00", "\x3a\x00",
		encodeField(4, encodeField(1, "k")+encodeField(2, "v")), encodeField(8, encodeField(1, "x")+encodeField(2, "\x08\x01")),
	}
	bare.CheckRandomInputs(t, "%s", fragments...)
	newTypedSubject(t).CheckRandomInputs(t, "%s", fragments...)
}

func runFuzz(f *testing.F, s codectest.Subject) {
	for _, samples := range []map[string]string{bareSamples, typedSamples} {
		for sample := range samples {
			f.Add([]byte(sample))
		}
	}
	s.Fuzz(f, makeOrders(2))
}

func FuzzWithoutSchema(f *testing.F) { runFuzz(f, bare) }
func FuzzWithSchema(f *testing.F)    { runFuzz(f, newTypedSubject(f)) }

func makeOrders(count int) (out []byte) {
	for i := range count {
		line := encodeField(1, "SKU-1234") + "\x50\x01\x59\x3d\x0a\xd7\xa3\x70\xfd\x33\x40"
		out = append(out, encodeField(2, encodeField(1, fmt.Sprintf("ORD-%06d", i))+encodeField(2, line)+encodeField(2, line)+"\x18\x01"+encodeField(4, encodeField(1, "city")+encodeField(2, "Besançon")))...)
	}
	return out
}

func BenchmarkCodec(b *testing.B) {
	bare.Bench(b, "small", makeOrders(2))
	bare.Bench(b, "large", makeOrders(10000))
	bare.Bench(b, "deep", []byte(makeNested(500)))
	newTypedSubject(b).Bench(b, "schema-small", makeOrders(2))
	newTypedSubject(b).Bench(b, "schema-large", makeOrders(10000))
}
