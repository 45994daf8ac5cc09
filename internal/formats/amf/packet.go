package amf

import (
	"encoding/binary"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/graph"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// Packet is the codec "amf", for remoting packets.
type Packet struct{}

// Decode implements [codecs.Decoder].
func (Packet) Decode(_ *codecs.Context, e *codecs.Entity) (_ *codecs.Node, err error) {
	defer graph.Catch(&err)
	r := graph.NewReader(e.Body)
	root := r.NewNode("body").Set("version", r.FormatInt(int64(r.ReadUnsigned(2, "a version"))))
	for range r.ReadUnsigned(2, "a count of headers") {
		header := r.NewNode("header").Add(r.NewLeaf("name", r.ReadLengthPrefixed(2, "a header's name")))
		if required := r.ReadUint8("a header's flag"); required != 0 {
			header.Set("required", r.FormatInt(int64(required)))
		}
		root.Add(readPayload(r, header, false))
	}
	for remaining := r.ReadUnsigned(2, "a count of messages"); remaining > 0; remaining-- {
		target := r.NewLeaf("target", r.ReadLengthPrefixed(2, "a target"))
		message := r.NewNode("message").Add(target, r.NewLeaf("response", r.ReadLengthPrefixed(2, "a response address")))
		root.Add(readPayload(r, message, remaining == 1))
	}
	if r.HasMore() { // gateways ignore trailing bytes, so some senders append a line break or padding
		trailer := r.NewNode("trailer")
		nodes.SetBase64(trailer, r.ReadRest())
		root.Add(trailer)
	}
	return root, nil
}

// readPayload adds the value of a header or message. A declared length that is a placeholder is
// preserved; a correct one is recomputed by the encoder.
func readPayload(r *graph.Reader, n *codecs.Node, last bool) *codecs.Node {
	declared := r.ReadSigned(4, "a length")
	start := r.Pos
	d := decoder{Reader: r, end: -1}
	if last {
		d.end = len(r.Src)
	} else if declared <= int64(len(r.Src)-start) {
		d.end = start + int(declared)
	}
	if n.Add(d.decodeValue0("value")); declared != int64(r.Pos-start) {
		n.Set("length", r.FormatInt(declared))
	}
	return n
}

// Encode implements [codecs.Encoder].
func (Packet) Encode(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) (_ []byte, err error) {
	defer graph.Catch(&err)
	var headers, messages []*codecs.Node
	var trailer string
	for _, n := range graph.RequireChildren(root) {
		switch {
		case n.Name == "header" && len(n.Children) == 2:
			headers = append(headers, n)
		case n.Name == "message" && len(n.Children) == 3:
			messages = append(messages, n)
		case n.Name == "trailer":
			trailer += graph.Must(nodes.ParseBytes(n))
		default:
			graph.Reject(n, "must be a <header> of name and value, or a <message> of target, response and value")
		}
	}
	if max(len(headers), len(messages)) > 0xffff {
		graph.Reject(root, "has more than 65535 headers or messages")
	}
	e := encoder{out: make([]byte, 0, 512)}
	e.writeNumber(uint64(graph.ParseIntegerAttr(root, "version", 0)), 2)
	e.writeNumber(uint64(len(headers)), 2)
	for _, n := range headers {
		e.writeShortString(n, graph.RequireText(graph.RequireChild(n, "name")))
		e.writeBytes(byte(graph.ParseIntegerAttr(n, "required", 0)))
		e.out = appendPayload(e.out, n)
	}
	e.writeNumber(uint64(len(messages)), 2)
	for _, n := range messages {
		e.writeShortString(n, graph.RequireText(graph.RequireChild(n, "target")))
		e.writeShortString(n, graph.RequireText(graph.RequireChild(n, "response")))
		e.out = appendPayload(e.out, n)
	}
	return append(e.out, trailer...), nil
}

func appendPayload(dst []byte, n *codecs.Node) []byte {
	e := encoder{out: append(dst, 0, 0, 0, 0)}
	start := len(e.out)
	e.encodeValue0(graph.RequireChild(n, "value"))
	binary.BigEndian.PutUint32(e.out[start-4:], uint32(graph.ParseIntegerAttr(n, "length", int64(len(e.out)-start))))
	return e.out
}

// Name names a request by the destination and operation of its first Flex
// message, or else by its first target.
func (Packet) Name(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) string {
	message := root.FindChild("message")
	switch target := message.FindChild("target").Value(); {
	case strings.Contains(target, "/on"): // a response target: /1/onResult or /1/onStatus
		return ""
	case target != "null" && target != "":
		return target
	}
	value := message.FindChild("value")
	if value.Attr("type") == "array" {
		value = value.FindChild("item")
	}
	return getFlexName(value)
}
