package java

import (
	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/graph"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// Block data is untyped, but strings from writeUTF must be editable. Length-prefixed text is
// therefore decoded as <utf>, and the bytes in between are typed by their size.

var primitiveCodesBySize = map[int]byte{1: 'B', 2: 'S', 4: 'I', 8: 'J'}

func (s *treeBuilder) buildBlock(n *codecs.Node, data string) {
	mark, done := s.BeginList(), 0
	textEnd := 0 // the bytes from the current one up to this offset contain no control character
	for i := 0; i+4 <= len(data); i++ {
		for textEnd = max(textEnd, i+2); textEnd < len(data) && !isControl(data[textEnd]); {
			textEnd++
		}
		end := i + 2 + int(nodes.DecodeBigEndian(data[i:i+2]))
		if end < i+4 || end > textEnd {
			continue
		}
		if text, ok := graph.Modified.Decode(data[i+2 : end]); ok {
			s.pushUntypedBytes(data[done:i])
			s.Push(s.NewLeaf("utf", text))
			done = end
		}
		i = end - 1
	}
	s.pushUntypedBytes(data[done:])
	n.Children = s.EndList(mark)
}

func isControl(c byte) bool { return c < ' ' && c != '\t' && c != '\n' && c != '\r' }

func (s *treeBuilder) pushUntypedBytes(data string) {
	if code, ok := primitiveCodesBySize[len(data)]; ok {
		s.Push(s.NewLeaf(primitives[code].name, formatPrimitive(&s.Arena, code, data)))
	} else if data != "" {
		n := s.NewNode("bytes")
		nodes.SetBase64(n, data)
		s.Push(n)
	}
}

// encodeBlock is the inverse of treeBuilder.buildBlock.
func encodeBlock(n *codecs.Node) string {
	var data []byte
	for _, segment := range graph.RequireChildren(n) {
		switch code := findPrimitiveCode(segment.Name); {
		case code != 0:
			data = appendField(data, code, segment)
		case segment.Name == "bytes":
			data = append(data, graph.Must(nodes.ParseBytes(segment))...)
		case segment.Name == "utf":
			wire := graph.Modified.EncodeOrRaw(segment, "encoding", graph.RequireText(segment))
			if len(wire) > 0xffff {
				graph.Abort(nodes.NewTextError(segment, "at most 65535 bytes, as writeUTF does"))
			}
			data = append(nodes.AppendBigEndian(data, uint64(len(wire)), 2), wire...)
		default:
			graph.Reject(segment, "cannot be in block data: expected <utf>, <bytes> or a primitive such as <int>")
		}
	}
	return string(data)
}

// findPrimitiveCode returns the code of the primitive type called name, or 0.
func findPrimitiveCode(name string) byte {
	for _, code := range []byte("IJBCDFSZ") {
		if primitives[code].name == name {
			return code
		}
	}
	return 0
}
