// Package signalr decodes and encodes the ASP.NET Core SignalR hub protocol, in JSON and in
// MessagePack. A body is a batch of messages. Each is an element named by its type, whose fields
// have the JSON protocol's names in both encodings.
package signalr

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// recordEnd follows each JSON message.
const recordEnd = 0x1e

// A messageType has a message's name and the names of its MessagePack fields after "type".
type messageType struct {
	name   string
	fields []string
}

var messageTypes = [...]messageType{
	0: {name: "message"}, // an unknown type
	1: {"invocation", []string{"headers", "invocationId", "target", "arguments", "streamIds"}},
	2: {"stream-item", []string{"headers", "invocationId", "item"}},
	3: {"completion", []string{"headers", "invocationId", "resultKind", "result"}},
	4: {"stream-invocation", []string{"headers", "invocationId", "target", "arguments", "streamIds"}},
	5: {"cancel-invocation", []string{"headers", "invocationId"}},
	6: {name: "ping"},
	7: {"close", []string{"error", "allowReconnect"}},
	8: {"ack", []string{"sequenceId"}},
	9: {"sequence", []string{"sequenceId"}},
}

func getMessageType(number string) messageType {
	i, err := strconv.Atoi(number)
	if err != nil || i < 0 || i >= len(messageTypes) {
		i = 0
	}
	return messageTypes[i]
}

// JSON is the codec of the "json" hub protocol. Its binder must have the codec "json".
type JSON struct{ hub }

// WhenJSON matches JSON objects that end with the record separator, on any transport except SSE.
func WhenJSON(e *codecs.Entity) bool {
	return startsWithRecord(e.Body) && bytes.HasSuffix(e.Body, []byte{'}', recordEnd})
}

// startsWithRecord distinguishes JSON from a 123-byte MessagePack message, whose length prefix is
// also '{'.
func startsWithRecord(src []byte) bool { return len(src) > 1 && src[0] == '{' && src[1] < 0x80 }

// Decode decodes a batch of messages.
func (JSON) Decode(ctx *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
	var arena nodes.Arena
	root := new(codecs.Node)
	for pos := 0; pos < len(e.Body); {
		n, end, err := decodeRecord(ctx, &arena, e.Body, pos)
		if err != nil {
			return nil, err
		}
		root.Add(n)
		pos = end
	}
	return root, nil
}

// decodeRecord decodes the JSON message at start, and returns the offset of the next.
func decodeRecord(ctx *codecs.Context, arena *nodes.Arena, src []byte, start int) (*codecs.Node, int, error) {
	size := bytes.IndexByte(src[start:], recordEnd)
	if size < 0 {
		return nil, 0, codecs.Expected(len(src), "the record separator 0x1e")
	}
	n, err := arena.Embed(ctx, "json", src, start, start+size)
	if err != nil {
		return nil, 0, err
	}
	if n.Name = "handshake"; n.FindChild("type") != nil {
		n.Name = getMessageType(n.FindChild("type").Text).name
	}
	return n, start + size + 1, nil
}

// hub implements the methods common to both protocols.
type hub struct{}

// Batch returns the node whose children are independent messages.
func (hub) Batch(root *codecs.Node) *codecs.Node { return root }

// Encode frames each message according to its codec. MessagePack fields are encoded by position,
// not by name.
func (hub) Encode(ctx *codecs.Context, _ *codecs.Entity, root *codecs.Node) (out []byte, err error) {
	for _, n := range root.Children {
		codec := n.Attr("codec")
		if codec != "json" && codec != "msgpack" {
			return nil, fmt.Errorf(`<%s> needs codec="json" or codec="msgpack", as the other messages have`, n.Name)
		}
		data, err := nodes.EncodeContent(ctx, n)
		if err != nil {
			return nil, err
		}
		if codec == "json" {
			out = append(append(out, data...), recordEnd)
		} else {
			out = append(nodes.AppendVarint(out, uint64(len(data)), nodes.GetWidth(n, lengthAttr)), data...)
		}
	}
	return out, nil
}

// Name returns the method of the first invocation, or else the type of the first message.
func (hub) Name(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) string {
	for _, n := range root.Children {
		if target := n.FindChild("target").Value(); target != "" {
			return target
		}
	}
	if len(root.Children) == 0 {
		return ""
	}
	return root.Children[0].Name
}
