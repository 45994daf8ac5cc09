package json

import (
	"bytes"
	"errors"

	"github.com/reprise/reprise/codecs"
)

// Lines is the codec for a sequence of JSON values, separated by newlines or record separators.
// Each value is an <item>, whose attribute "end" contains the following separator unless that is a
// newline.
type Lines struct{}

// SniffLines reports whether src starts with two objects or arrays on separate lines.
func SniffLines(src []byte) bool {
	first, rest, _ := bytes.Cut(src, []byte("\n"))
	return len(rest) > 0 && (rest[0] == '{' || rest[0] == '[') && Sniff(first)
}

// Charset implements [codecs.Textual].
func (Lines) Charset([]byte) string { return "" }

// Decode implements [codecs.Decoder].
func (Lines) Decode(_ *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
	const separators = " \t\r\n\x1e\uFEFF"
	root, src := new(codecs.Node), e.Body
	skip := func(i int) int { return len(src) - len(bytes.TrimLeft(src[i:], separators)) }
	pos := skip(0)
	if pos > 0 {
		root.Set("prefix", string(src[:pos]))
	}
	for nodes := 0; pos < len(src); {
		size := Length(src[pos:])
		item, err := Parse(src[pos : pos+size])
		if err != nil {
			if syntax, ok := errors.AsType[*codecs.SyntaxError](err); ok {
				syntax.Offset += pos
			}
			return nil, err
		}
		for range item.All() {
			nodes++
		}
		if nodes > codecs.MaxNodes {
			return nil, codecs.Expected(pos, "at most %d values", codecs.MaxNodes)
		}
		item.Name = "item"
		item.ShiftSpans(pos)
		end := pos + size
		if pos = skip(end); string(src[end:pos]) != "\n" {
			item.Set("end", string(src[end:pos]))
		}
		if pos == end && pos < len(src) {
			return nil, codecs.Expected(pos, "a new line after a JSON value")
		}
		root.Add(item)
	}
	return root, nil
}

// Encode implements [codecs.Encoder].
func (Lines) Encode(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) ([]byte, error) {
	out := []byte(root.Attr("prefix"))
	for i, item := range root.Children {
		end, ok := item.Lookup("end")
		if !ok || end == "" && i+1 < len(root.Children) {
			end = "\n"
		}
		out = append(Append(out, item), end...)
	}
	return out, nil
}
