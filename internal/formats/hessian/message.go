package hessian

import (
	"bytes"
	"encoding/base64"
	"fmt"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/graph"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

const (
	deflation = "com.caucho.hessian.io.Deflation"
	noHeader  = "none"
)

func (d *decoder) decodeValues(root *codecs.Node) {
	for d.HasMore() {
		root.Add(d.decodeValue("value"))
	}
}

func (d *decoder) decodeValues1(root *codecs.Node) {
	d.v1 = true
	d.decodeValues(root.Set("version", "1"))
}

// decodeVersion decodes the version that a message declares, which may differ from that of its
// grammar.
func (d *decoder) decodeVersion(root *codecs.Node, defaultValue string) {
	if version := d.ReadBytes(2, "a version"); version != defaultValue {
		root.Set("header", fmt.Sprintf("%d.%d", version[0], version[1]))
	}
}

func (d *decoder) decodeMessage1(root *codecs.Node) {
	d.v1 = true
	call := d.ReadUint8("a message") == 'c'
	d.decodeVersion(root.Set("version", "1"), "\x01\x00")
	for d.Accept("H") {
		header := d.NewNode("header")
		root.Add(header.Add(d.decodeName1("name"), d.decodeValue("value")))
	}
	switch {
	case call:
		d.Expect("m", "m, before the method's name")
		root.Set("type", "call").Add(d.decodeName1("method"))
		for d.Peek("an argument or z") != 'z' {
			root.Add(d.decodeValue("arg"))
		}
	case d.Accept("f"):
		fault := d.NewTypedLeaf("fault", "map", "")
		d.decodeEntries(fault)
		if root.Set("type", "fault").Add(fault); !d.HasMore() {
			root.Set("closed", "false") // the example in the specification ends here
			return
		}
	default:
		if root.Set("type", "reply"); d.Peek("a value") != 'z' {
			root.Add(d.decodeValue("value"))
		}
	}
	d.Expect("z", "z, the end of the message")
}

func (d *decoder) decodeMessage(root *codecs.Node) {
	if d.Accept("p") {
		d.decodeVersion(root.Set("type", "message"), "\x02\x00")
		for d.Pos < len(d.Src)-1 {
			root.Add(d.decodeValue("value"))
		}
		d.Expect("z", "z, the end of the message")
		return
	}
	if d.Accept("H") {
		d.decodeVersion(root, "\x02\x00")
	} else {
		root.Set("header", noHeader)
	}
	switch d.ReadUint8("a call, reply, fault or envelope") {
	case 'C':
		root.Set("type", "call").Add(d.decodeString("method"))
		for range d.readCount(root, "count-width") {
			root.Add(d.decodeValue("arg"))
		}
	case 'R':
		root.Set("type", "reply").Add(d.decodeValue("value"))
	case 'F':
		root.Set("type", "fault").Add(d.decodeValue("fault"))
	case 'E':
		d.decodeEnvelope(root.Set("type", "envelope"))
	default:
		graph.Fail(d.Pos-1, "a call, reply, fault or envelope")
	}
}

func (d *decoder) decodeEnvelope(root *codecs.Node) {
	method := d.decodeString("method")
	root.Add(method)
	d.decodeMetadata(root, "header")
	content := d.NewNode("content")
	data := d.readChunks(content, "", binary2)
	var inner *codecs.Node
	if method.Text == deflation && !d.enveloped {
		if plain, err := codecs.Inflate("deflate", []byte(data)); err == nil {
			inner, _ = decodeBody(plain, true) // content that does not decode remains base64
		}
	}
	if inner == nil {
		nodes.SetBase64(content, data)
	} else {
		// Compressor output is not reproducible, so the original bytes are kept until an edit.
		content.Attrs, content.Children = append(content.Attrs, inner.Attrs...), inner.Children
		content.Set("deflated", base64.StdEncoding.EncodeToString([]byte(data)))
	}
	d.decodeMetadata(root.Add(content), "footer")
	d.Expect("Z", "Z, the end of the envelope")
}

func (d *decoder) decodeMetadata(root *codecs.Node, name string) {
	for range d.readCount(root, name+"s-width") {
		root.Add(d.NewNode(name).Add(d.decodeValue("name"), d.decodeValue("value")))
	}
}

func encodeTree(root *codecs.Node) []byte {
	e := encoder{out: make([]byte, 0, 256), v1: root.Attr("version") == "1"}
	parts := map[string][]*codecs.Node{}
	for _, child := range graph.RequireChildren(root) {
		parts[child.Name] = append(parts[child.Name], child)
	}
	take := func(name string) []*codecs.Node {
		defer delete(parts, name)
		return parts[name]
	}
	for _, listing := range take(definitionsName) {
		e.explicitDefinitions = append(e.explicitDefinitions, graph.RequireChildren(listing)...)
	}
	switch kind := root.Attr("type"); {
	case kind == "":
		e.encodeValues(take("value"))
	case e.v1:
		e.encodeMessage1(root, kind, take)
	default:
		e.encodeMessage(root, kind, take)
	}
	for _, child := range root.Children {
		if parts[child.Name] != nil {
			graph.Reject(child, "is not allowed in this kind of message")
		}
	}
	return e.out
}

func (e *encoder) encodeVersion(root *codecs.Node, tag, major byte) {
	var minor byte
	if text, ok := root.Lookup("header"); ok {
		if _, err := fmt.Sscanf(text, "%d.%d", &major, &minor); err != nil {
			graph.Abort(nodes.NewAttrError(root, "header", "a version such as 2.0"))
		}
	}
	e.writeBytes(tag, major, minor)
}

func requireOne(root *codecs.Node, name string, take func(string) []*codecs.Node) *codecs.Node {
	list := take(name)
	if len(list) != 1 {
		graph.Reject(root, "must contain one <%s>", name)
	}
	return list[0]
}

func (e *encoder) encodeMessage1(root *codecs.Node, kind string, take func(string) []*codecs.Node) {
	if kind == "call" {
		e.encodeVersion(root, 'c', 1)
	} else {
		e.encodeVersion(root, 'r', 1)
	}
	for _, header := range take("header") {
		name := graph.RequireChild(header, "name")
		e.writeName1('H', name, "", graph.RequireText(name))
		e.encodeValue(graph.RequireChild(header, "value"))
	}
	switch kind {
	case "call":
		method := requireOne(root, "method", take)
		e.writeName1('m', method, "", graph.RequireText(method))
		e.encodeValues(take("arg"))
	case "fault":
		e.writeBytes('f')
		e.encodeEntries(requireOne(root, "fault", take))
	case "reply":
		if root.FindChild("value") != nil {
			e.encodeValue(requireOne(root, "value", take))
		}
	default:
		graph.Abort(nodes.NewAttrError(root, "type", "call, reply or fault"))
	}
	if root.Attr("closed") != "false" {
		e.writeBytes('z')
	}
}

func (e *encoder) encodeMessage(root *codecs.Node, kind string, take func(string) []*codecs.Node) {
	if kind == "message" {
		e.encodeVersion(root, 'p', 2)
		e.encodeValues(take("value"))
		e.writeBytes('z')
		return
	}
	if root.Attr("header") != noHeader {
		e.encodeVersion(root, 'H', 2)
	}
	switch kind {
	case "call":
		e.writeBytes('C')
		e.encodeString(requireOne(root, "method", take))
		args := take("arg")
		e.writeCount(root, "count-width", len(args))
		e.encodeValues(args)
	case "reply":
		e.writeBytes('R')
		e.encodeValue(requireOne(root, "value", take))
	case "fault":
		e.writeBytes('F')
		e.encodeValue(requireOne(root, "fault", take))
	case "envelope":
		e.writeBytes('E')
		e.encodeString(requireOne(root, "method", take))
		e.encodeMetadata(root, "header", take)
		content := requireOne(root, "content", take)
		e.writeChunks(content, "", binary2, encodeEnvelopeContent(content))
		e.encodeMetadata(root, "footer", take)
		e.writeBytes('Z')
	default:
		graph.Abort(nodes.NewAttrError(root, "type", "call, reply, fault, message or envelope"))
	}
}

func (e *encoder) encodeMetadata(root *codecs.Node, name string, take func(string) []*codecs.Node) {
	entries := take(name)
	e.writeCount(root, name+"s-width", len(entries))
	for _, entry := range entries {
		e.encodeValue(graph.RequireChild(entry, "name"))
		e.encodeValue(graph.RequireChild(entry, "value"))
	}
}

// encodeEnvelopeContent returns the payload bytes of an envelope.
func encodeEnvelopeContent(content *codecs.Node) string {
	recorded, ok := content.Lookup("deflated")
	if !ok {
		return graph.Must(nodes.ParseBytes(content))
	}
	plain := encodeTree(content)
	if data, err := base64.StdEncoding.DecodeString(recorded); err == nil {
		if recordedPlain, err := codecs.Inflate("deflate", data); err == nil && bytes.Equal(recordedPlain, plain) {
			return string(data)
		}
	}
	return string(graph.Must(codecs.Deflate("deflate", plain)))
}
