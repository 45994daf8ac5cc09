package codecs_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/session"
)

func newEntity(body string, header ...string) *codecs.Entity {
	e := &codecs.Entity{Kind: session.HTTP, From: session.Client, Origin: "https://shop.test", Target: "/pay", Body: []byte(body)}
	for _, line := range header {
		name, value, _ := strings.Cut(line, ": ")
		e.Header = append(e.Header, session.Field{Name: name, Value: value})
	}
	return e
}

// editNamed decodes e, expects one element's text and replaces it.
func editNamed(t *testing.T, e *codecs.Entity, name, was, now string) ([]byte, error) {
	t.Helper()
	ctx := builtin.Binder().NewContext()
	d, err := ctx.Decode(e)
	if err != nil {
		t.Fatal(err)
	}
	for n := range d.Root.All() {
		if n.Name == name && n.Text == was {
			return ctx.Edit(e, d, []codecs.Edit{{At: codecs.Ref{Node: n}, Value: now}})
		}
	}
	t.Fatalf("no <%s>%s in %s", name, was, codecs.AppendXML(nil, d.Root))
	return nil, nil
}

func TestCompressedBodiesAreEditable(t *testing.T) {
	for _, encoding := range []string{"gzip", "deflate", "br", "zstd", "GZIP, br"} {
		packed, err := codecs.Deflate(encoding, []byte(`{"to": "Ann"}`))
		if err != nil {
			t.Fatal(err)
		}
		edited, err := editNamed(t, newEntity(string(packed), "Content-Type: application/json", "Content-Encoding: "+encoding), "to", "Ann", `"Bo"`)
		if err != nil {
			t.Fatal(err)
		}
		if plain, err := codecs.Inflate(encoding, edited); string(plain) != `{"to": "\"Bo\""}` {
			t.Errorf("%s: %s, %v", encoding, plain, err)
		}
	}
}

func TestDecompressionBombIsRejected(t *testing.T) {
	packed, _ := codecs.Deflate("zstd", make([]byte, codecs.MaxSize+1))
	if _, err := codecs.Inflate("zstd", packed); err == nil || !strings.Contains(err.Error(), "64 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestEditsAreWrittenInTheBodysCharset(t *testing.T) {
	for _, c := range []struct{ contentType, body, was, now, pattern string }{
		{"application/json; charset=ISO-8859-1", "{\"to\":\"K\xf6ln\"}", "Köln", "Zürich", "{\"to\":\"Z\xfcrich\"}"},
		{"application/json;charset=Shift_JIS", "{\"to\":\"\x95\x5c\"}", "表", "能", "{\"to\":\"\x94\x5c\"}"},
		{"text/xml", "<?xml version=\"1.0\" encoding=\"GBK\"?><to>\xb1\xb1\xbe\xa9</to>", "北京", "上海", "<?xml version=\"1.0\" encoding=\"GBK\"?><to>\xc9\xcf\xba\xa3</to>"},
	} {
		if actual, err := editNamed(t, newEntity(c.body, "Content-Type: "+c.contentType), "to", c.was, c.now); string(actual) != c.pattern {
			t.Errorf("%s: %q, %v", c.contentType, actual, err)
		}
	}
	_, err := editNamed(t, newEntity(`{"to":"a"}`, "Content-Type: application/json; charset=ISO-8859-1"), "to", "a", "北")
	if err == nil || !strings.Contains(err.Error(), "cannot encode") {
		t.Errorf("got %v", err)
	}
}

func TestPredicates(t *testing.T) {
	request := newEntity("", "Content-Type: Application/Problem+JSON; charset=utf-8")
	message := &codecs.Entity{Kind: session.WebSocket, From: session.Server, Handshake: session.Header{{Name: "Sec-WebSocket-Protocol", Value: "v2.chat"}}}
	for name, c := range map[string]struct {
		p                codecs.Predicate
		request, message bool
	}{
		"suffix":    {codecs.ContentType("*+json"), true, false},
		"prefix":    {codecs.ContentType("text/*"), false, false},
		"and":       {codecs.HTTP.And(codecs.Request, codecs.URLContains("shop.test/pay")), true, false},
		"or":        {codecs.TCP.Or(codecs.WebSocket), false, true},
		"not":       {codecs.Not(codecs.Response), true, false},
		"handshake": {codecs.HandshakeHeader("sec-websocket-protocol", "chat"), false, true},
	} {
		if c.p(request) != c.request || c.p(message) != c.message {
			t.Errorf("%s: request %v, message %v", name, c.p(request), c.p(message))
		}
	}
}

func TestCodecMayDeclineOrPanic(t *testing.T) {
	b := builtin.Binder()
	b.WhenEntity(codecs.HTTP).DecodeWith("moody", codecs.DecoderFunc(func(_ *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
		if e.Body[0] == '!' {
			panic("upset")
		}
		return nil, codecs.ErrNoCodec
	}))
	ctx := b.NewContext()
	if d, err := ctx.Decode(newEntity("{}", "Content-Type: application/json")); err != nil || d.Codec != "json" {
		t.Errorf("deferred to the next rule: %v, %v", d, err)
	}
	if _, err := ctx.Decode(newEntity("!")); err == nil || errors.Is(err, codecs.ErrNoCodec) || !strings.Contains(err.Error(), "upset") {
		t.Errorf("panicked: %v", err)
	}
}

// A private format: "VERB argument", counted per context.
func ExampleBinder() {
	type seen struct{ count int }
	b := builtin.Binder()
	b.WhenEntity(codecs.ContentType("application/x-till")).DecodeWith("till", codecs.DecoderFunc(
		func(ctx *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
			codecs.State[seen](ctx).count++
			verb, argument, _ := bytes.Cut(e.Body, []byte(" "))
			return codecs.Element("body", codecs.Leaf("verb", string(verb)), codecs.Leaf("argument", string(argument))), nil
		}))
	b.WhenObject(codecs.DecodedBy("till")).
		EncodeWith(codecs.EncoderFunc(func(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) ([]byte, error) {
			return []byte(root.FindChild("verb").Value() + " " + root.FindChild("argument").Value()), nil
		})).
		NameWith(codecs.NamerFunc(func(ctx *codecs.Context, _ *codecs.Entity, root *codecs.Node) string {
			return fmt.Sprint(root.FindChild("verb").Value(), " #", codecs.State[seen](ctx).count)
		}))

	ctx := b.NewContext()
	e := newEntity("PAY 12", "Content-Type: application/x-till")
	d, _ := ctx.Decode(e)
	edited, _ := ctx.Edit(e, d, []codecs.Edit{{At: codecs.Ref{Node: d.Root.FindChild("argument")}, Value: "1200"}})
	fmt.Printf("%s%s\n%s\n", codecs.AppendXML(nil, d.Root), ctx.Name(e, d.Root), edited)
	// Output:
	// <body codec="till">
	//   <verb>PAY</verb>
	//   <argument>12</argument>
	// </body>
	// PAY #1
	// PAY 1200
}

func TestRecycledMemoryIsZeroed(t *testing.T) {
	nonRecycling, recycling := builtin.Binder().NewContext(), builtin.Binder().NewContext()
	for _, rows := range []int{900, 1, 40, 0, 900} {
		e := newEntity("["+strings.Repeat(`{"id":1,"tags":["a",null]},`, rows)+fmt.Sprint(rows, "]"), "Content-Type: application/json")
		recycling.Recycle()
		pattern, _ := nonRecycling.Decode(e)
		actual, err := recycling.Decode(e)
		if err != nil || !bytes.Equal(codecs.AppendXML(nil, actual.Root), codecs.AppendXML(nil, pattern.Root)) {
			t.Fatalf("%d rows: %v", rows, err)
		}
	}
}

func BenchmarkPick(b *testing.B) {
	ctx, e := builtin.Binder().NewContext(), newEntity(`{"a":1}`, "Server: nginx", "Date: today", "Content-Type: application/json")
	b.ReportAllocs()
	for b.Loop() {
		ctx.SelectCodec(e)
	}
}
