package signalr

import (
	"github.com/tinylib/msgp/msgp"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// MessagePack is the codec of the "messagepack" hub protocol, which Blazor Server also uses. Its
// handshake is JSON. Its binder must have the codecs "json" and "msgpack".
type MessagePack struct{ hub }

// lengthAttr records the size of a non-minimal length prefix.
const lengthAttr = "length-bytes"

// WhenMessagePack matches untyped content that is exactly a batch of hub messages.
func WhenMessagePack(e *codecs.Entity) bool {
	src := e.Body
	if len(src) > 3 && string(src[:3]) == "{}\x1e" { // the handshake response may share a frame with messages
		src = src[3:]
	}
	for len(src) > 0 {
		message, size := protowire.ConsumeBytes(src)
		if size < 0 || len(message) < 2 || message[0]&0xf0 != 0x90 || message[1] == 0 || int(message[1]) >= len(messageTypes) {
			return false
		}
		if rest, err := msgp.Skip(message); err != nil || len(rest) > 0 {
			return false
		}
		src = src[size:]
	}
	return nodes.IsUntyped(e)
}

// Decode decodes a batch of messages.
func (MessagePack) Decode(ctx *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
	var arena nodes.Arena
	root, src := new(codecs.Node), e.Body
	for pos := 0; pos < len(src); {
		read := decodeBinaryMessage
		if pos == 0 && startsWithRecord(src) {
			read = decodeRecord
		}
		n, end, err := read(ctx, &arena, src, pos)
		if err != nil {
			return nil, err
		}
		root.Add(n)
		pos = end
	}
	return root, nil
}

func decodeBinaryMessage(ctx *codecs.Context, arena *nodes.Arena, src []byte, start int) (*codecs.Node, int, error) {
	message, size := protowire.ConsumeBytes(src[start:])
	if size < 0 {
		return nil, 0, codecs.Expected(start, "a length, and a message of that length")
	}
	prefix, end := size-len(message), start+size
	n, err := arena.Embed(ctx, "msgpack", src, start+prefix, end)
	if err != nil {
		return nil, 0, err
	}
	if n.Attr("type") != "array" || len(n.Children) == 0 {
		return nil, 0, codecs.Expected(start+prefix, "one array that starts with a message type")
	}
	arena.SetWidth(n, lengthAttr, uint64(len(message)), prefix)
	kind := getMessageType(n.Children[0].Text)
	n.Name, n.Children[0].Name = kind.name, "type"
	for i, field := range kind.fields[:min(len(kind.fields), len(n.Children)-1)] {
		n.Children[1+i].Name = field
	}
	if result := n.FindChild("result"); result != nil && n.FindChild("resultKind").Text == "1" {
		result.Name = "error"
	}
	return n, end, nil
}
