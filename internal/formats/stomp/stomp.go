// Package stomp decodes and encodes STOMP 1.0 to 1.2 frames. A <frame> has a <command>, a <header>
// and an optional <content>.
package stomp

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// Codec is the codec for STOMP frames. Its binder must have the codec "json".
type Codec struct{}

var command = regexp.MustCompile(`^(?:\r?\n)*(?:CONNECT|CONNECTED|STOMP|SEND|SUBSCRIBE|UNSUBSCRIBE|N?ACK|BEGIN|COMMIT|ABORT|DISCONNECT|MESSAGE|RECEIPT|ERROR)\r?\n`)

// Sniff reports whether data starts with a command and contains a frame terminator.
func Sniff(data []byte) bool {
	// Every message is sniffed, and the first byte excludes most without the regular expression.
	return len(data) > 0 && strings.IndexByte("\r\nABCDEMNRSU", data[0]) >= 0 && command.Match(data) && bytes.IndexByte(data, 0) >= 0
}

// When matches messages by subprotocol or by command.
var When = nodes.HasSubprotocol("stomp").Or(func(e *codecs.Entity) bool { return e.Type != "" && Sniff(e.Body) })

// Name returns the command and the destination of the first frame.
func (Codec) Name(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) string {
	frame := root.FindChild("frame")
	if frame == nil {
		return heartbeat
	}
	return strings.TrimSpace(frame.FindChild("command").Value() + " " + frame.FindChild("header").FindChild("destination").Value())
}

const (
	heartbeat     = "heartbeat"
	contentLength = "content-length"
)

var (
	escaper   = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`, ":", `\c`)
	unescaper = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\r`, "\r", `\c`, ":")

	escaping = &codecs.Escaping{
		Name:     "stomp",
		Escape:   func(dst, text []byte) []byte { return append(dst, escaper.Replace(string(text))...) },
		Unescape: func(dst, raw []byte) []byte { return append(dst, unescaper.Replace(string(raw))...) },
	}
)

// hasEscapes reports whether a command's headers are escaped. Those of CONNECT and CONNECTED are
// not, because they precede version negotiation.
func hasEscapes(command string) bool { return command != "CONNECT" && command != "CONNECTED" }

// Batch returns the node whose children are independent frames.
func (Codec) Batch(root *codecs.Node) *codecs.Node { return root }
