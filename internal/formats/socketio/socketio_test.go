package socketio_test

import (
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/codecs/codectest"
	"github.com/reprise/reprise/session"
)

func newSubject(target string, kind session.MessageType) codectest.Subject {
	return codectest.Subject{Binder: builtin.Binder(), Codec: "socketio", Entity: codecs.Entity{Target: target, Type: kind}}
}

var (
	message            = newSubject("/?EIO=4", session.Text)
	polling, pollingV3 = newSubject("/?EIO=4", ""), newSubject("/?EIO=3", "")
)

func makeBody(rest string) string { return `<body codec="socketio"` + rest + `</body>` }

const sampleEvent = `42/chat,17["say",{"text":"hi"}]`

func TestDecodesToXML(t *testing.T) {
	message.ExpectXML(t, map[string]string{
		sampleEvent: makeBody(`><event><namespace>/chat</namespace><id>17</id>` +
			`<data codec="json" type="array"><item>say</item><item><text>hi</text></item></data></event>`),
		`0{"sid":"x"}`: makeBody(`><open><data codec="json"><sid>x</sid></data></open>`),
		`2probe`:       makeBody(`><ping>probe</ping>`),
		`40/chat`:      makeBody(`><connect comma="false"><namespace>/chat</namespace></connect>`),
		`461-3["a"]`:   makeBody(`><binary-ack><attachments>1</attachments><id>3</id><data codec="json" type="array"><item>a</item></data></binary-ack>`),
		`42 apples`:    makeBody(`><message>2 apples</message>`),
	})
	newSubject("/?EIO=3", session.Binary).ExpectXML(t, map[string]string{"\x04hello": makeBody(` version="3"><attachment>hello</attachment>`)})
	newSubject("/?EIO=4", session.Binary).ExpectXML(t, map[string]string{
		"42[1]":                        makeBody(`><attachment>42[1]</attachment>`),
		"\x82\xa4type\x00\xa3nsp\xa1/": makeBody(`><packet codec="msgpack"><type type="number">0</type><nsp>/</nsp></packet>`),
	})
	polling.ExpectXML(t, map[string]string{"3\x1ebAQID": makeBody(`><pong/><attachment encoding="base64" wire="base64">AQID</attachment>`)})
	pollingV3.ExpectXML(t, map[string]string{
		"3:4😀6:b4AQID":                        makeBody(` lengths="utf-16" version="3"><message>😀</message><attachment encoding="base64" wire="base64">AQID</attachment>`),
		"3:4é1:2":                             makeBody(` lengths="bytes" version="3"><message>é</message><ping/>`),
		"2:4😀":                                makeBody(` lengths="characters" version="3"><message>😀</message>`),
		"\x00\x02\xff40\x01\x06\xff\x04hello": makeBody(` lengths="binary" version="3"><connect/><attachment>hello</attachment>`),
	})
}

func TestSplices(t *testing.T) {
	message.CheckEdits(t, []byte(sampleEvent), "123456")
	polling.CheckEdits(t, []byte(`42["a"]`+"\x1e"+`42["b",{"c":"d"}]`), codectest.DelimiterText+"\x1e")
}

func TestEdits(t *testing.T) {
	pollingV3.ExpectBytes(t, map[string]string{
		makeBody(` lengths="utf-16" version="3"><message>a longer 😀</message><ping/>`): "12:4a longer 😀1:2",
	})
	message.ExpectBytes(t, map[string]string{
		makeBody(`><connect comma="false"><namespace>/a</namespace><data codec="json"><t>x</t></data></connect>`): `40/a,{"t":"x"}`,
	})
}

func TestSyntaxErrors(t *testing.T) {
	polling.ExpectSyntaxErrors(t, map[string]int{"2\x1e9": 2, "2\x1e42[\"a\",]": 9, "b*": 1, "2\x1e": 2})
	pollingV3.ExpectSyntaxErrors(t, map[string]int{"9:2": 2, "1:2x": 3, "\x00\x09\x09\x09\xff2": 0})
}

func TestRandomInputsRoundTrip(t *testing.T) {
	polling.CheckRandomInputs(t, "4%s", "2", "3", "51-", "/ns", ",", "7", `["a", 1]`, `{"b":"\u00e9"}`, "\x1e4", "\x1ebAA==", "é\r")
	pollingV3.CheckRandomInputs(t, "%s", "1:2", "2:40", "3:4😀", `7:42["a"]`, "6:b4AA==", "2:4é")
}

func FuzzDecode(f *testing.F) {
	newSubject("", "").Fuzz(f, codectest.ToBytes(sampleEvent+"\x1ebAQID", `451-/a,["x"]`, "3:4😀6:b4AQID", "\x82\xa4type\x00\xa3nsp\xa1/")...)
}

func FuzzVersion3(f *testing.F) {
	pollingV3.Fuzz(f, codectest.ToBytes("3:4😀6:b4AQID", "\x00\x02\xff40\x01\x06\xff\x04hello")...)
}

func BenchmarkCodec(b *testing.B) {
	message.Bench(b, "small", []byte(sampleEvent))
	polling.Bench(b, "large", []byte(strings.Repeat(sampleEvent+"\x1e", 20000)+"2"))
}
