// Package rsc decodes and encodes React Server Component payloads (the Flight protocol):
// text/x-component bodies with [Codec], and the chunks embedded in a page with [Page].
//
// Each row is a <row> with the attributes "id" and, if present, "tag". A JSON row has the
// tree of the json codec. Any other row is a leaf whose attribute "format" is "text" or
// "sized"; the length prefix of a sized row is recomputed on encoding. References such as
// "$L5" remain strings.
package rsc

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/json"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

const (
	hexDigits = "0123456789abcdef"
	// sizedTags are the tags of text and typed-array rows, which have a hexadecimal
	// length prefix and no trailing newline.
	sizedTags = "TAOobUSsLlGgMmV"
	// maxHexLength is the maximum number of digits in a row id or a length prefix.
	maxHexLength = 8
)

// Codec is the codec "rsc".
type Codec struct{}

// Sniff reports whether src starts with a Flight row. It distinguishes a payload from
// the HTML Components that share its media type.
func Sniff(src []byte) bool {
	_, rest, ok := cutHex(src, ':')
	return ok && len(rest) > 0
}

// cutHex splits src after a possibly empty hexadecimal number and its terminator.
func cutHex(src []byte, terminator byte) (digits string, rest []byte, ok bool) {
	end := bytes.IndexByte(src[:min(len(src), maxHexLength+1)], terminator)
	if end < 0 || len(bytes.Trim(src[:end], hexDigits)) > 0 {
		return "", nil, false
	}
	return string(src[:end]), src[end+1:], true
}

// Decode implements [codecs.Decoder].
func (Codec) Decode(_ *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
	return decodeRows(e.Body)
}

// Encode implements [codecs.Encoder].
func (Codec) Encode(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) ([]byte, error) {
	return encodeRows(root.Children)
}

func decodeRows(src []byte) (*codecs.Node, error) {
	root, nodeCount := new(codecs.Node), 0
	for offset := 0; offset < len(src); {
		row, end, err := decodeRow(src, offset)
		if err != nil {
			return nil, err
		}
		for range row.All() {
			nodeCount++
		}
		if nodeCount > codecs.MaxNodes {
			return nil, codecs.Expected(offset, "at most %d values", codecs.MaxNodes)
		}
		root.Add(row)
		offset = end
	}
	return root, nil
}

// decodeRow decodes the row at offset and returns the offset after it.
func decodeRow(src []byte, offset int) (row *codecs.Node, end int, err error) {
	id, rest, ok := cutHex(src[offset:], ':')
	if !ok {
		return nil, 0, codecs.Expected(offset, "a hexadecimal row id and ':'")
	}
	attrs := []codecs.Attr{{Name: "id", Value: id}}
	if len(rest) > 0 && strings.IndexByte(sizedTags, rest[0]) >= 0 {
		digits, data, ok := cutHex(rest[1:], ',')
		size, err := strconv.ParseInt(digits, 16, 64)
		if !ok || err != nil || strconv.FormatInt(size, 16) != digits || size > int64(len(data)) {
			return nil, 0, codecs.Expected(len(src)-len(rest)+1, "a hexadecimal length within the payload and ','")
		}
		row = &codecs.Node{Name: "row", Attrs: attrs}
		row.Set("tag", string(rest[:1])).Set("format", "sized")
		if rest[0] == 'T' {
			row.Text = string(data[:size])
		} else {
			nodes.SetBase64(row, string(data[:size]))
		}
		return row, len(src) - len(data) + int(size), nil
	}

	line, after, terminated := bytes.Cut(rest, []byte("\n"))
	value := bytes.TrimLeftFunc(line, isTagCharacter)
	if tag := line[:len(line)-len(value)]; len(tag) > 0 {
		attrs = append(attrs, codecs.Attr{Name: "tag", Value: string(tag)})
	}
	if row, err = json.Parse(value); err == nil {
		row.ShiftSpans(len(src) - len(rest) + len(line) - len(value))
	} else {
		row = codecs.Leaf("", string(value)).Set("format", "text")
	}
	row.Name, row.Attrs = "row", slices.Concat(attrs, row.Attrs)
	if !terminated {
		row.Set("end", "none")
	}
	return row, len(src) - len(after), nil
}

// isTagCharacter reports whether r can be part of a tag. No JSON value starts with one.
func isTagCharacter(r rune) bool { return 'A' <= r && r <= 'Z' || r == '#' || r == 'r' || r == 'x' }

func encodeRows(rows []*codecs.Node) ([]byte, error) {
	var out []byte
	for i, row := range rows {
		id := row.Attr("id")
		if row.Name != "row" || len(id) > maxHexLength || strings.Trim(id, hexDigits) != "" {
			return nil, fmt.Errorf("invalid element <%s id=%q>: expected <row> with a hexadecimal id", row.Name, id)
		}
		out = append(append(append(out, id...), ':'), row.Attr("tag")...)
		switch row.Attr("format") {
		case "sized":
			data, err := nodes.ParseBytes(row)
			if err != nil {
				return nil, err
			}
			out = append(append(strconv.AppendInt(out, int64(len(data)), 16), ','), data...)
			continue
		case "text":
			if strings.Contains(row.Text, "\n") {
				return nil, fmt.Errorf(`the text of <row id=%q> contains the row delimiter "\n"; remove it, or use tag="T" format="sized"`, id)
			}
			out = append(out, row.Text...)
		default:
			out = json.Append(out, row)
		}
		if row.Attr("end") != "none" || i < len(rows)-1 {
			out = append(out, '\n')
		}
	}
	return out, nil
}
