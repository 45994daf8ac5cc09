package sockjs_test

import (
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/codecs/codectest"
	"github.com/reprise/reprise/internal/formats/sockjs"
)

var subject = codectest.Subject{Binder: builtin.Binder(), Codec: "sockjs"}

const (
	nestedSTOMP = `a["MESSAGE\nid:1\ncontent-length:9\n\n{\"a\":\"b\"}\u0000"]`
	frameNames  = `<messages codec="json" type="array"><item><stomp codec="stomp"><frame><command>MESSAGE</command>` +
		`<header><id>1</id><content-length/></header><content codec="json"><a>b</a></content></frame></stomp></item></messages></body>`
)

func TestDecodesToXML(t *testing.T) {
	subject.ExpectXML(t, map[string]string{
		nestedSTOMP:                            `<body codec="sockjs">` + frameNames,
		`["hi","{\"a\":\"b\"}"]`:               `<body codec="sockjs"><send codec="json" type="array"><item>hi</item><item><json codec="json"><a>b</a></json></item></send></body>`,
		`c[3000,"Go"]`:                         `<body codec="sockjs"><close codec="json" type="array"><item type="number">3000</item><item>Go</item></close></body>`,
		strings.Repeat("h", 2048) + "\no\nh\n": `<body codec="sockjs"><prelude eol="lf"/><open eol="lf"/><heartbeat eol="lf"/></body>`,
	})
	codectest.Subject{Binder: subject.Binder, Codec: "stomp"}.ExpectXML(t, map[string]string{nestedSTOMP: `<body codec="stomp" in="sockjs">` + frameNames})
}

func TestAnEditPassesThroughEveryLayer(t *testing.T) {
	subject.ExpectBytes(t, map[string]string{
		`<body codec="sockjs">` + strings.Replace(frameNames, ">b<", `>"q"<`, 1): `a["MESSAGE\nid:1\ncontent-length:13\n\n{\"a\":\"\\\"q\\\"\"}\u0000"]`,
	})
}

func TestBatch(t *testing.T) {
	for body, expected := range map[string]string{`a["x","y"]`: "messages", "o\nh\n": "body", `c[3000,"Go"]`: "body"} {
		if actual := (sockjs.Codec{}).Batch(subject.RoundTrip(t, []byte(body))).Name; actual != expected {
			t.Errorf("the batch of %q is <%s>, expected <%s>", body, actual, expected)
		}
	}
}

func TestSyntaxErrors(t *testing.T) {
	subject.ExpectSyntaxErrors(t, map[string]int{"o\nx": 2, "o\na[1,]": 6, "hh": 0})
}

func TestRandomInputsRoundTrip(t *testing.T) {
	subject.CheckRandomInputs(t, `a["%s"]`, `SEND\n\n\u0000`, `{\"a\": 1}`, `\n`, `\u2028`, `\/`, "é", `","`, `"]`+"\nh\n"+`["`, `"]`+"\nm\"[]\"\na[\"")
}

func FuzzDecode(f *testing.F) {
	subject.Fuzz(f, codectest.ToBytes(nestedSTOMP, "o\nh\n", `m"{\"a\":1}"`, `c[3000,"Go"]`)...)
}

func BenchmarkCodec(b *testing.B) {
	subject.Bench(b, "small", []byte(nestedSTOMP))
	subject.Bench(b, "large", []byte(strings.Repeat(nestedSTOMP+"\n", 10000)))
}
