package stomp_test

import (
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs/builtin"
	"github.com/reprise/reprise/codecs/codectest"
)

var subject = codectest.Subject{Binder: builtin.Binder(), Codec: "stomp"}

func makeFrame(command, rest string) string {
	return `<body codec="stomp"><frame><command>` + command + `</command>` + rest + `</frame></body>`
}

const send = "SEND\ndestination:/a\\cb\n\n{\"ref\":\"x\"}\x00"

func TestDecodesToXML(t *testing.T) {
	subject.ExpectXML(t, map[string]string{
		send:                                     makeFrame("SEND", `<header><destination>/a:b</destination></header><content codec="json"><ref>x</ref></content>`),
		"CONNECT\npasscode:a:\\n\n\n\x00":        makeFrame("CONNECT", `<header><passcode>a:\n</passcode></header>`),
		"MESSAGE\nid:ID:1\n\n\x00":               makeFrame("MESSAGE", `<header><id escaped="false">ID:1</id></header>`),
		"SEND\ncontent-length:2\n\n\x00\x01\x00": makeFrame("SEND", `<header><content-length/></header><content encoding="base64">AAE=</content>`),
		"\n":                                     `<body codec="stomp"><heartbeat/></body>`,
		"ACK\r\na:b\n\r\n\x00\n":                 `<body codec="stomp"><frame eol="crlf" end="&#10;"><command>ACK</command><header><a eol="lf">b</a></header></frame></body>`,
	})
}

func TestEdits(t *testing.T) {
	subject.ExpectBytes(t, map[string]string{
		makeFrame("SEND", `<header><content-length spelled="02"/></header><content>héllo</content>`): "SEND\ncontent-length:6\n\nhéllo\x00",
		makeFrame("SEND", `<header><a>1&#10;b:2</a></header>`):                                       "SEND\na:1\\nb\\c2\n\n\x00",
		makeFrame("SEND", `<content encoding="base64">AAE=</content>`):                               "SEND\ncontent-length:2\n\n\x00\x01\x00",
	})
	subject.CheckEdits(t, []byte(send), codectest.DelimiterText+"\r\n:")
	subject.CheckEdits(t, []byte("SEND\na:b\ncontent-length:5\n\n[\"x\"]\x00"), codectest.DelimiterText)
}

func TestSyntaxErrors(t *testing.T) {
	subject.ExpectSyntaxErrors(t, map[string]int{
		"send\n\n\x00": 0, "SEND\nno colon\n\n\x00": 5, "SEND\na:b": 5, "SEND\n\nabc": 9, "SEND\ncontent-length:999999999\n\nabc\x00": 31,
	})
}

func TestRandomInputsRoundTrip(t *testing.T) {
	subject.CheckRandomInputs(t, "SEND\nh:%s\n\n\x00", "a", ":", `\c`, `\\`, `\t`, "\r", "\nb:", "\r\nc:", "\n\n\x00\nACK\nd:", "\n\n{} \x00CONNECT\r\ne:", " ", "\xff")
}

func FuzzDecode(f *testing.F) {
	subject.Fuzz(f, codectest.ToBytes(send, "\nSEND\r\ncontent-length: 2\r\n\r\n\x00\x01\x00\n", "CONNECT\na:b:c\n\n\x00")...)
}

func BenchmarkCodec(b *testing.B) {
	subject.Bench(b, "small", []byte(send))
	subject.Bench(b, "large", []byte(strings.Repeat(send, 20000)))
}
