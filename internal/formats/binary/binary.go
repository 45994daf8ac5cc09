// Package binary is the fallback codec for frames of an unknown format. It splits them into
// <string>, embedded <json> and <xml>, and <bytes>, and infers the numbers that depend on those,
// so that a frame remains valid after an edit that changes a length:
//
//   - A segment's attribute "length" is the format of its length prefix.
//   - <length format="…" plus="…"/> is the number of following bytes plus a constant.
//   - <offsets> and <sizes> are a count and a table with an entry per later element.
//   - A <section> groups several segments into one table entry.
//
// The formats are u8, u16be, u16le, u32be, u32le, u64be, u64le, varint, ascii (decimal digits) and
// asciiN (N digits). Inference can be wrong, but an unedited frame always encodes to the same
// bytes.
package binary

import (
	"bytes"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/content"
)

// Codec is the codec "binary". It accepts any input.
type Codec struct{}

// Sniff reports, in constant time, whether to split src: it is short or has text near its start,
// and is not an image, an archive or a similar file.
func Sniff(src []byte) bool {
	const sampleSize, minTextLength = 4096, 16
	if kind := http.DetectContentType(src); len(src) > 64 && !strings.HasPrefix(kind, "text/") && kind != "application/octet-stream" {
		h := findHeader(src[:min(len(src), 1<<17)])
		return h.isPresent() && h.start == 0 // a length can resemble the magic number of an icon or a font
	}
	if len(src) <= sampleSize {
		return true
	}
	for i := 0; i < sampleSize; i++ {
		end := findTextEnd(src[:sampleSize], i)
		if end-i >= minTextLength {
			return true
		}
		i = end
	}
	return false
}

// IsFramed reports whether text has structure that the text codec would not decode: a length
// prefix, or JSON or XML after a short preamble.
func IsFramed(src []byte) bool {
	start := src[:min(len(src), 64)]
	return findHeader(src).isPresent() || bytes.Contains(start, []byte(`{"`)) || bytes.Contains(start, []byte("<?xml"))
}

// Decode implements [codecs.Decoder].
func (Codec) Decode(_ *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
	s := splitter{src: e.Body}
	root := codecs.Element("", s.splitFrame()...)
	if s.segmentCount > codecs.MaxNodes {
		return nil, codecs.Expected(0, "at most %d pieces", codecs.MaxNodes)
	}
	if s.hasLengths {
		root.DropSpans()
	}
	return root, nil
}

// Encode implements [codecs.Encoder].
func (Codec) Encode(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) ([]byte, error) {
	return appendSegments([]byte(root.Text), root.Children)
}

func appendSegments(dst []byte, segments []*codecs.Node) (_ []byte, err error) {
	for i, n := range segments {
		switch n.Name {
		case "length":
			return appendCounted(dst, n, segments[i+1:])
		case "offsets", "sizes":
			return appendTable(dst, n, segments[i+1:])
		}
		if dst, err = appendSegment(dst, n); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

func appendSegment(dst []byte, n *codecs.Node) ([]byte, error) {
	if n.Name == "section" {
		return appendSegments(dst, n.Children)
	}
	name, ok := n.Lookup("length")
	if !ok {
		return content.Append(dst, n)
	}
	payload, err := content.Append(nil, n)
	if err != nil {
		return nil, err
	}
	dst, err = appendNumber(dst, name, len(payload))
	return append(dst, payload...), err
}

func parseConstant(n *codecs.Node) (int, error) {
	plus, ok := n.Lookup("plus")
	if !ok {
		return 0, nil
	}
	value, err := strconv.Atoi(plus)
	if err != nil {
		return 0, fmt.Errorf("<%s> has plus=%q: expected an integer", n.Name, plus)
	}
	return value, nil
}

func appendCounted(dst []byte, length *codecs.Node, rest []*codecs.Node) ([]byte, error) {
	plus, err := parseConstant(length)
	if err != nil {
		return nil, err
	}
	payload, err := appendSegments(nil, rest)
	if err != nil {
		return nil, err
	}
	dst, err = appendNumber(dst, length.Attr("format"), len(payload)+plus)
	return append(dst, payload...), err
}

// appendTable computes offsets from the table's start, or from its end with from="end". With
// last="end", an additional entry is the end of the last section.
func appendTable(dst []byte, table *codecs.Node, sections []*codecs.Node) ([]byte, error) {
	name := table.Attr("format")
	plus, err := parseConstant(table)
	if err != nil {
		return nil, err
	}
	var payload []byte
	var entries []int
	for _, n := range sections {
		start := len(payload)
		if payload, err = appendSegment(payload, n); err != nil {
			return nil, err
		}
		if table.Name == "sizes" {
			start = len(payload) - start
		}
		entries = append(entries, start)
	}
	if table.Attr("last") == "end" {
		entries = append(entries, len(payload))
	}
	start := len(dst)
	if dst, err = appendNumber(dst, name, len(entries)); err != nil {
		return nil, err
	}
	if table.Name == "offsets" && table.Attr("from") != "end" {
		plus += (len(dst) - start) * (1 + len(entries))
	}
	for _, entry := range entries {
		if dst, err = appendNumber(dst, name, entry+plus); err != nil {
			return nil, err
		}
	}
	return append(dst, payload...), nil
}
