package socketio

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

type decoder struct {
	nodes.Arena
	ctx *codecs.Context
	src []byte
	v3  bool // binary data begins with its packet type
}

// decodePacket decodes the text packet src[start:end].
func (d *decoder) decodePacket(start, end int) (*codecs.Node, error) {
	if err := d.CheckLimits(start, 0); err != nil {
		return nil, err
	}
	if start < end && d.src[start] == 'b' {
		return d.decodeBase64Packet(start+1, end)
	}
	if start == end || int(d.src[start]-'0') >= len(engineTypes) {
		return nil, codecs.Expected(start, "a packet type from 0 to 6")
	}
	kind := d.src[start]
	if start++; kind == engineMessage {
		if n, err := d.decodeSocketPacket(start, end); n != nil || err != nil {
			return n, err
		}
	}
	n := d.NewNode(engineTypes[kind-'0'])
	if start < end && (d.src[start] == '{' || d.src[start] == '[') {
		if data, err := d.decodeData(start, end); err == nil {
			return n.Add(data), nil
		} else if kind != engineMessage {
			return nil, err
		}
	}
	n.Text = string(d.src[start:end])
	return n, nil
}

func (d *decoder) decodeData(start, end int) (*codecs.Node, error) {
	data, err := d.Embed(d.ctx, "json", d.src, start, end)
	if err == nil {
		data.Name = "data"
	}
	return data, err
}

// decodeSocketPacket returns nil if the message is not a Socket.IO packet, because Engine.IO is
// also used alone.
func (d *decoder) decodeSocketPacket(start, end int) (*codecs.Node, error) {
	at := socketHeader.FindSubmatchIndex(d.src[start:end])
	if at == nil {
		return nil, nil
	}
	rest := start + at[1]
	if rest < end && !strings.ContainsRune(`[{"`, rune(d.src[rest])) {
		return nil, nil
	}
	group := func(i int) string { return string(d.src[start+at[2*i] : start+at[2*i+1]]) }
	n := d.NewNode(socketTypes[d.src[start]-'0'])
	if at[2] >= 0 {
		n.Add(d.newLeaf("attachments", group(1)))
	}
	if at[4] >= 0 {
		n.Add(d.newLeaf("namespace", group(2)))
		if group(3) == "" {
			n.Set("comma", "false")
		}
	}
	if id := group(4); id != "" {
		leaf := d.newLeaf("id", id)
		leaf.Span = codecs.Span{Start: int32(start + at[8]), End: int32(rest), Escaping: codecs.Verbatim}
		n.Add(leaf)
	}
	if rest == end {
		return n, nil
	}
	data, err := d.decodeData(rest, end)
	return n.Add(data), err
}

func (d *decoder) newLeaf(name, text string) *codecs.Node {
	n := d.NewNode(name)
	n.Text = text
	return n
}

func (d *decoder) decodeBase64Packet(start, end int) (*codecs.Node, error) {
	if d.v3 {
		if start == end || d.src[start] != engineMessage {
			return nil, codecs.Expected(start, "the packet type 4")
		}
		start++
	}
	data, err := base64.StdEncoding.Strict().AppendDecode(nil, d.src[start:end])
	if err != nil || bytes.ContainsAny(d.src[start:end], "\r\n") {
		return nil, codecs.Expected(start, "base64")
	}
	return d.decodeAttachment(data).Set("wire", "base64"), nil
}

func (d *decoder) decodeBinaryPacket(start, end int) (*codecs.Node, error) {
	if d.v3 {
		if start == end || d.src[start] != engineMessage-'0' {
			return nil, codecs.Expected(start, "the packet type 4")
		}
		start++
	}
	return d.decodeAttachment(d.src[start:end]), d.CheckLimits(start, 0)
}

// decodeAttachment decodes binary data, or a complete packet from socket.io-msgpack-parser.
func (d *decoder) decodeAttachment(data []byte) *codecs.Node {
	if bytes.Contains(data, []byte("\xa3nsp")) {
		if n, err := d.Embed(d.ctx, "msgpack", data, 0, len(data)); err == nil && n.FindChild("nsp") != nil && n.Attr("wire") == "" {
			n.Name = "packet"
			return n
		}
	}
	n := d.NewNode("attachment")
	nodes.SetBytes(n, string(data))
	return n
}

// encodePacket returns the bytes of one packet, and whether they are binary.
func encodePacket(ctx *codecs.Context, n *codecs.Node, v3 bool) (out []byte, binary bool, err error) {
	if i := slices.Index(socketTypes, n.Name); i >= 0 {
		out, err = encodeSocketPacket(ctx, n, byte(i))
		return out, false, err
	}
	content := n
	if data := n.FindChild("data"); data != nil && n.Attr("codec") == "" {
		content = data
	}
	data, err := nodes.EncodeContent(ctx, content)
	switch i := slices.Index(engineTypes, n.Name); {
	case err != nil:
		return nil, false, err
	case i >= 0:
		return append([]byte{'0' + byte(i)}, data...), false, nil
	case n.Name != "attachment" && n.Name != "packet":
		return nil, false, fmt.Errorf("invalid packet <%s>: expected attachment, %s", n.Name, strings.Join(slices.Concat(engineTypes, socketTypes), ", "))
	case n.Attr("wire") == "base64":
		if out = []byte{'b'}; v3 {
			out = append(out, engineMessage)
		}
		return base64.StdEncoding.AppendEncode(out, data), false, nil
	case v3:
		out = []byte{engineMessage - '0'}
	}
	return append(out, data...), true, nil
}

func encodeSocketPacket(ctx *codecs.Context, n *codecs.Node, kind byte) ([]byte, error) {
	if err := nodes.CheckNoText(n); err != nil {
		return nil, err
	}
	for _, child := range n.Children {
		switch child.Name {
		case "attachments", "id":
			if strings.Trim(child.Text, "0123456789") != "" {
				return nil, nodes.NewTextError(child, "digits")
			}
		case "namespace":
			if !strings.HasPrefix(child.Text, "/") || strings.Contains(child.Text, ",") {
				return nil, nodes.NewTextError(child, "a name that starts with / and has no comma")
			}
		case "data":
		default:
			return nil, fmt.Errorf("<%s> contains <%s>: expected attachments, namespace, id or data", n.Name, child.Name)
		}
	}
	data, err := nodes.EncodeContent(ctx, n.FindChild("data"))
	out, id := []byte{engineMessage, '0' + kind}, n.FindChild("id").Value()
	if count := n.FindChild("attachments"); count != nil {
		out = append(append(out, count.Text...), '-')
	}
	if namespace := n.FindChild("namespace"); namespace != nil {
		if out = append(out, namespace.Text...); n.Attr("comma") != "false" || id != "" || len(data) > 0 {
			out = append(out, ',')
		}
	}
	return append(append(out, id...), data...), err
}
