// Package amf decodes and encodes the Action Message Format: remoting packets, including Flex
// messages, and bare AMF0 and AMF3 values.
package amf

import (
	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/graph"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// HasMediaType matches the media types of remoting packets.
var HasMediaType = codecs.ContentType("application/x-amf", "application/amf")

// Detect matches an untyped packet. Packets have no magic number, so the content must start with
// small counts and parse completely.
func Detect(e *codecs.Entity) bool {
	b := e.Body
	if len(b) < 16 || b[0] != 0 || b[1] != 0 && b[1] != 3 || b[2] != 0 || b[3] > 16 || !nodes.IsUntyped(e) {
		return false
	}
	root, err := Packet{}.Decode(nil, e)
	return err == nil && root.FindChild("trailer") == nil && root.FindChild("message").FindChild("target").Value() != ""
}

// Value is the codec of bare values, which cannot be detected: "amf0-value" for Version 0 and
// "amf3-value" for Version 3.
type Value struct{ Version int }

// Decode implements [codecs.Decoder].
func (v Value) Decode(_ *codecs.Context, e *codecs.Entity) (_ *codecs.Node, err error) {
	defer graph.Catch(&err)
	d := decoder{Reader: graph.NewReader(e.Body), end: len(e.Body)}
	root := d.NewNode("body")
	for d.HasMore() {
		if v.Version == 3 {
			root.Add(d.decodeValue3("value"))
		} else {
			root.Add(d.decodeValue0("value"))
		}
	}
	return root, nil
}

// Encode implements [codecs.Encoder].
func (v Value) Encode(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) (_ []byte, err error) {
	defer graph.Catch(&err)
	var e encoder
	for _, n := range graph.RequireChildren(root) {
		if v.Version == 3 {
			e.encodeValue3(n)
		} else {
			e.encodeValue0(n)
		}
	}
	return e.out, nil
}

// A decoder decodes the values that share one set of reference tables.
type decoder struct {
	*graph.Reader
	// truncated indicates that an Externalizable of an unknown class consumed the bytes up to end,
	// because only its class determines its length. All open containers end there.
	truncated bool
	end       int // negative if unknown

	objects0, objects3 graph.ObjectTable
	markers            []byte // of objects3
	strings            []sentString
	traits             []*traits
	sent               graph.Table[string, struct{}] // strings
	sentTraits         graph.Table[string, struct{}]
}

// An encoder encodes the values that share one set of reference tables.
type encoder struct {
	out       []byte
	truncated bool // as in decoder; further output is discarded

	ids0            graph.IDs[int]
	ids3            graph.IDs[object3]
	leaves          graph.Table[graph.LeafKey, object3]
	strings, traits graph.Table[string, int]

	count0, count3, stringCount, traitsCount int
}

func (e *encoder) writeBytes(bytes ...byte) {
	if !e.truncated {
		e.out = append(e.out, bytes...)
	}
}

func (e *encoder) writeString(data string) {
	if !e.truncated {
		e.out = append(e.out, data...)
	}
}

func (e *encoder) writeNumber(v uint64, size int) {
	if !e.truncated {
		e.out = nodes.AppendBigEndian(e.out, v, size)
	}
}
