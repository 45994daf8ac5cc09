package java

import (
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/graph"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

var primitives = [256]struct {
	name string
	size int
}{
	'B': {"byte", 1}, 'C': {"char", 2}, 'D': {"double", 8}, 'F': {"float", 4},
	'I': {"int", 4}, 'J': {"long", 8}, 'S': {"short", 2}, 'Z': {"boolean", 1},
}

// getPrimitiveSize returns 0 for the code of a non-primitive type.
func getPrimitiveSize(code byte) int { return primitives[code].size }

func encodeBigEndian(v int64, size int) string {
	return string(nodes.AppendBigEndian(nil, uint64(v), size))
}

func formatPrimitive(a *nodes.Arena, code byte, data string) string {
	switch {
	case code == 'D' || code == 'F':
		return a.FormatFloat(nodes.DecodeBigEndian(data), len(data))
	case code == 'C':
		return formatChars(data)
	case code == 'Z' && data[0] <= 1:
		return strconv.FormatBool(data[0] == 1)
	}
	return a.FormatInt(graph.DecodeSigned(data))
}

func appendPrimitive(dst []byte, code byte, text string) (_ []byte, ok bool) {
	size, word := getPrimitiveSize(code), strings.TrimSpace(text)
	switch {
	case code == 'D' || code == 'F':
		bits, err := nodes.ParseFloat(&codecs.Node{Text: word}, size)
		return nodes.AppendBigEndian(dst, bits, size), err == nil
	case code == 'C':
		out, ok := appendChars(dst, text)
		return out, ok && len(out) == len(dst)+size
	case code == 'Z' && word == "true":
		return append(dst, 1), true
	case code == 'Z' && word == "false":
		return append(dst, 0), true
	}
	v, err := strconv.ParseInt(word, 10, 8*size)
	return nodes.AppendBigEndian(dst, uint64(v), size), err == nil
}

// appendField appends the primitive value of n.
func appendField(dst []byte, code byte, n *codecs.Node) []byte {
	dst, ok := appendPrimitive(dst, code, graph.RequireText(n))
	if !ok {
		graph.Abort(nodes.NewTextError(n, "a Java "+primitives[code].name))
	}
	return dst
}

func formatChars(data string) string {
	text := make([]byte, 0, len(data)/2)
	for i := 0; i < len(data); i += 2 {
		text = graph.AppendUnit(text, rune(data[i])<<8|rune(data[i+1]))
	}
	return string(text)
}

func appendChars(dst []byte, text string) ([]byte, bool) {
	for text != "" {
		c, size, ok := graph.DecodeRune(text)
		if !ok {
			return dst, false
		}
		if size == 4 {
			var high rune
			high, c = utf16.EncodeRune(c)
			dst = append(dst, byte(high>>8), byte(high))
		}
		dst, text = append(dst, byte(c>>8), byte(c)), text[size:]
	}
	return dst, true
}
