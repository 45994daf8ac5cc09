package signalr_test

import (
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/codecs/codectest"
)

var (
	text   = codectest.Subject{Binder: builtin.Binder(), Codec: "signalr-json"}
	binary = codectest.Subject{Binder: builtin.Binder(), Codec: "signalr-msgpack"}
)

const (
	textCall   = `{"type":1,"invocationId":"7","target":"Buy","arguments":["pen"]}` + "\x1e"
	binaryCall = "\x0e\x95\x01\x80\xa17\xa3Buy\x91\xa3pen"
	callFields = `<invocationId>7</invocationId><target>Buy</target><arguments type="array"><item>pen</item></arguments></invocation>`
)

func TestDecodesToXML(t *testing.T) {
	text.ExpectXML(t, map[string]string{
		textCall + `{"type":6}` + "\x1e": `<body codec="signalr-json"><invocation codec="json"><type type="number">1</type>` + callFields +
			`<ping codec="json"><type type="number">6</type></ping></body>`,
	})
	binary.ExpectXML(t, map[string]string{
		`{"version":"1"}` + "\x1e" + binaryCall: `<body codec="signalr-msgpack"><handshake codec="json"><version>1</version></handshake>` +
			`<invocation codec="msgpack" type="array"><type type="number">1</type><headers type="object"/>` + callFields + `</body>`,
		"\x89\x00\x95\x03\x80\xa17\x01\xa2no": `<body codec="signalr-msgpack"><completion codec="msgpack" type="array" length-bytes="2">` +
			`<type type="number">3</type><headers type="object"/><invocationId>7</invocationId><resultKind type="number">1</resultKind><error>no</error></completion></body>`,
	})
}

func TestALengthThatLooksLikeJSON(t *testing.T) {
	message := "{\x92\x07\xd9\x77" + strings.Repeat("e", 119)
	if actual := binary.RoundTrip(t, []byte(message)).Children[0].Name; actual != "close" {
		t.Fatalf("got <%s>", actual)
	}
}

func TestSplices(t *testing.T) {
	text.CheckEdits(t, []byte(textCall+textCall), codectest.DelimiterText+"\x1e")
}

func TestSyntaxErrors(t *testing.T) {
	text.ExpectSyntaxErrors(t, map[string]int{"{}": 2, "{}\x1e{]\x1e": 4})
	binary.ExpectSyntaxErrors(t, map[string]int{"\x02\x91\x06\xff\xff\xff\x7f": 3, "\x01\x06": 1, "\x02\x92\x06": 3})
}

func TestRandomInputsRoundTrip(t *testing.T) {
	text.CheckRandomInputs(t, "%s", textCall, "{}\x1e", ` {"type": 99}`+"\n\x1e", "[1]\x1e", " ")
	binary.CheckRandomInputs(t, "%s", binaryCall, "\x02\x91\x06", "\x82\x00\x91\x06", "\x04\xdc\x00\x01\x63", "\x03\x92\x08\x01")
}

func FuzzJSON(f *testing.F) { text.Fuzz(f, []byte("{}\x1e"+textCall)) }
func FuzzMessagePack(f *testing.F) {
	binary.Fuzz(f, []byte("{}\x1e"+binaryCall), []byte("\x09\x95\x03\x80\xa17\x01\xa2no"))
}

func BenchmarkCodec(b *testing.B) {
	text.Bench(b, "json-small", []byte(textCall))
	text.Bench(b, "json-large", []byte(strings.Repeat(textCall, 10000)))
	binary.Bench(b, "msgpack-small", []byte(binaryCall))
	binary.Bench(b, "msgpack-large", []byte(strings.Repeat(binaryCall, 10000)))
}
