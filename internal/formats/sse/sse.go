// Package sse decodes and encodes server-sent events.
//
// An event's fields are <event>, <id>, <retry> and <data>. Data lines are concatenated, and JSON
// data is a subtree. Comments are <comment>, and other fields <field name="…">. A message is one
// event; in a complete body each event is an <item>.
package sse

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/json"
	"github.com/reprise/reprise/internal/codecutil/content"
)

// Codec is the codec "sse". It accepts any input, and assumes UTF-8.
type Codec struct{}

const lineBreaks, defaultColon = "\r\n", ": "

var newlines = map[string]string{"": "\n", "crlf": "\r\n", "cr": "\r"}

// newLineEscaping returns the escaping that replaces each line break with continuation.
func newLineEscaping(continuation string) *codecs.Escaping {
	breaks := strings.NewReplacer("\r\n", continuation, "\r", continuation, "\n", continuation)
	e := &codecs.Escaping{Name: "sse", Unescape: codecs.Verbatim.Unescape}
	e.Escape = func(dst, text []byte) []byte { return append(dst, breaks.Replace(string(text))...) }
	if continuation != " " {
		e.Unescape = func(dst, raw []byte) []byte {
			return append(dst, bytes.ReplaceAll(raw, []byte(continuation), []byte("\n"))...)
		}
	}
	return e
}

// Only data can have several lines.
var (
	oneLine   = newLineEscaping(" ")
	dataLines = map[string]*codecs.Escaping{"\n": newLineEscaping("\ndata: "), "\r\n": newLineEscaping("\r\ndata: "), "\r": newLineEscaping("\rdata: ")}
)

func findLineEnd(src []byte, i int) int {
	for i < len(src) && src[i] != '\n' && src[i] != '\r' {
		i++
	}
	return i
}

// Decode implements [codecs.Decoder].
func (Codec) Decode(_ *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
	src, root, newline := e.Body, new(codecs.Node), "\n"
	pos := len(src) - len(bytes.TrimLeft(bytes.TrimPrefix(src, []byte("\uFEFF")), lineBreaks))
	if pos > 0 {
		root.Set("prefix", string(src[:pos]))
	}
	for _, name := range []string{"crlf", "cr"} {
		if bytes.HasPrefix(src[findLineEnd(src, pos):], []byte(newlines[name])) {
			newline = newlines[name]
			root.Set("newline", name)
			break
		}
	}
	var event *codecs.Node
	if e.Type != "" {
		event = root
	}
	for fields := 0; pos < len(src); fields++ {
		if fields == codecs.MaxNodes {
			return nil, codecs.Expected(pos, "at most %d fields", codecs.MaxNodes)
		}
		if event == nil {
			event = codecs.Element("item")
			root.Add(event)
		}
		field, end := decodeField(src, pos, newline)
		event.Add(field)
		pos = len(src) - len(bytes.TrimLeft(src[end:], lineBreaks))
		ending, defaultEnding := string(src[end:pos]), newline
		if blank := len(ending) > 1 && ending != "\r\n"; pos == len(src) || blank && event != root {
			event, defaultEnding = nil, newline+newline
		}
		if ending != defaultEnding {
			field.Set("end", ending)
		}
	}
	return root, nil
}

// decodeField decodes the field at pos, and returns the end of its last line.
func decodeField(src []byte, pos int, newline string) (n *codecs.Node, end int) {
	end = findLineEnd(src, pos)
	name, value, _ := bytes.Cut(src[pos:end], []byte(":"))
	start := end - len(bytes.TrimPrefix(value, []byte(" ")))
	colon := string(src[pos+len(name) : start])
	switch string(name) {
	case "data":
		firstEnd := end
		for continuation := []byte(newline + "data: "); bytes.HasPrefix(src[end:], continuation); {
			end = findLineEnd(src, end+len(continuation))
		}
		n = content.NewTextLeaf("data", src[start:end], start, dataLines[newline])
		if embedded := json.Embed("data", []byte(n.Text), start); embedded != nil {
			if n = embedded; end > firstEnd {
				n.DropSpans()
			}
		}
	case "event", "id", "retry":
		n = content.NewTextLeaf(string(name), src[start:end], start, oneLine)
	case "":
		n = content.NewTextLeaf("comment", src[start:end], start, oneLine)
	default:
		n = content.NewTextLeaf("field", src[start:end], start, oneLine).Set("name", string(name))
	}
	if colon == "" {
		n.Span = codecs.Span{}
	}
	if colon != defaultColon {
		n.Set("separator", colon)
	}
	return n, end
}

// Encode implements [codecs.Encoder].
func (Codec) Encode(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) (out []byte, err error) {
	newline, events := cmp.Or(newlines[root.Attr("newline")], "\n"), root.Children
	if root.FindChild("item") == nil {
		events = []*codecs.Node{root}
	}
	out = []byte(root.Attr("prefix"))
	for i, event := range events {
		for j, field := range event.Children {
			if out, err = appendField(out, field, newline); err != nil {
				return nil, err
			}
			defaultEnding, last := newline, j == len(event.Children)-1
			if last {
				defaultEnding += newline
			}
			ending, ok := field.Lookup("end")
			if !ok || ending == "" && (!last || i < len(events)-1) {
				ending = defaultEnding
			}
			out = append(out, ending...)
		}
	}
	return out, nil
}

func appendField(dst []byte, n *codecs.Node, newline string) ([]byte, error) {
	name, escaping := n.Name, oneLine
	switch name {
	case "data":
		escaping = dataLines[newline]
	case "event", "id", "retry":
	case "comment", "field":
		name = n.Attr("name")
	default:
		return nil, fmt.Errorf("invalid event field <%s>: expected <event>, <id>, <retry> or <data>", name)
	}
	value, err := content.Append(nil, n)
	if err != nil {
		return nil, err
	}
	colon, ok := n.Lookup("separator")
	if !ok || len(value) > 0 && (value[0] == ' ' || colon == "" && value[0] != '\n') {
		colon = defaultColon
	}
	return escaping.Escape(append(append(dst, name...), colon...), value), nil
}
