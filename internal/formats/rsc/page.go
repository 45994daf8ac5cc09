package rsc

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/json"
)

// Page is the codec "rsc-page": the payload that a server-rendered page embeds as string
// chunks in scripts. Chunk boundaries fall anywhere and differ between responses, so the
// chunks are concatenated before decoding.
//
// The tree has the rows of [Codec], then <chunks>, whose attributes contain the rest of
// the page. A value that crosses a chunk boundary has no span.
type Page struct{}

// chunkStart matches a script up to the opening quote of its chunk, in the two forms in
// use: queue.push([1,"…"]) and (queue||=[]).push("…").
var chunkStart = regexp.MustCompile(`(?:\.push\(\[1,|\]\)\.push\()"$`)

// A chunk is the location of one string literal's content.
type chunk struct {
	start, end int // in the page
	offset     int // of its unescaped text in the payload
}

// findChunk returns the location of the first chunk at or after offset.
func findChunk(page []byte, offset int) (start, end int, ok bool) {
	const marker, contextSize = ".push(", len(`[1,"`)
	for {
		index := bytes.Index(page[offset:], []byte(marker))
		if index < 0 {
			return 0, 0, false
		}
		index += offset
		offset = index + len(marker)
		quote := bytes.IndexByte(page[offset:min(len(page), offset+contextSize)], '"')
		if quote < 0 || !chunkStart.Match(page[max(index-2, 0):offset+quote+1]) {
			continue
		}
		start = offset + quote + 1
		end = start + json.Length(page[start-1:]) - 2
		return start, end, end >= start && end < len(page)-1
	}
}

// IsEmbedded reports whether page embeds a payload.
func IsEmbedded(page []byte) bool {
	start, end, ok := findChunk(page, 0)
	return ok && Sniff(page[start:end])
}

// scriptEscaper keeps a JSON string from terminating its script element.
var scriptEscaper = strings.NewReplacer("<", `\u003c`, ">", `\u003e`, "&", `\u0026`, "\u2028", `\u2028`, "\u2029", `\u2029`)

func escapeChunk(dst, text []byte) []byte {
	return append(dst, scriptEscaper.Replace(string(json.String.Escape(nil, text)))...)
}

// Decode implements [codecs.Decoder].
func (Page) Decode(_ *codecs.Context, e *codecs.Entity) (*codecs.Node, error) {
	page, layout := e.Body, codecs.Element("chunks")
	var payload []byte
	var chunks []chunk
	previousEnd := 0
	for start, end, ok := findChunk(page, 0); ok; start, end, ok = findChunk(page, end) {
		offset, raw := len(payload), page[start:end]
		payload = json.String.Unescape(payload, raw)
		chunks = append(chunks, chunk{start, end, offset})
		n := codecs.Element("chunk").Set("before", string(page[previousEnd:start])).Set("size", strconv.Itoa(len(payload)-offset))
		if !utf8.Valid(raw) {
			return nil, codecs.Expected(start, "a chunk in UTF-8")
		}
		if !bytes.Equal(escapeChunk(nil, payload[offset:]), raw) {
			n.Set("raw", string(raw))
		}
		layout.Add(n)
		previousEnd = end
	}
	if len(chunks) == 0 {
		return nil, codecs.Expected(len(page), "a script that pushes a React Server Component chunk")
	}
	mapper := offsetMapper{page: page, chunks: chunks}
	root, err := decodeRows(payload)
	if syntax, ok := errors.AsType[*codecs.SyntaxError](err); ok {
		syntax.Offset = mapper.mapOffset(mapper.findChunkIndex(syntax.Offset), syntax.Offset)
	}
	if err != nil {
		return nil, err
	}
	mapper.mapSpans(root)
	return root.Add(layout.Set("suffix", string(page[previousEnd:]))), nil
}

// An offsetMapper maps increasing payload offsets to page offsets.
type offsetMapper struct {
	page   []byte
	chunks []chunk
	// The offsets of the previous result.
	pageOffset, payloadOffset int
}

func (m *offsetMapper) findChunkIndex(payloadOffset int) int {
	return sort.Search(len(m.chunks), func(i int) bool { return m.chunks[i].offset > payloadOffset }) - 1
}

func (m *offsetMapper) mapOffset(chunkIndex, payloadOffset int) int {
	c := m.chunks[chunkIndex]
	if m.pageOffset < c.start {
		m.pageOffset, m.payloadOffset = c.start, c.offset
	}
	for m.payloadOffset < payloadOffset {
		if r, size := json.ParseEscape(m.page[m.pageOffset:c.end]); size > 0 {
			m.pageOffset, m.payloadOffset = m.pageOffset+size, m.payloadOffset+utf8.RuneLen(r)
		} else {
			m.pageOffset, m.payloadOffset = m.pageOffset+1, m.payloadOffset+1
		}
	}
	return m.pageOffset
}

func (m *offsetMapper) mapSpans(root *codecs.Node) {
	escapings := map[*codecs.Escaping]*codecs.Escaping{json.String: nestInChunk(json.String), json.Literal: nestInChunk(json.Literal)}
	for n := range root.All() {
		if n.Span.Escaping == nil {
			continue
		}
		start, end := int(n.Span.Start), int(n.Span.End)
		index := m.findChunkIndex(start)
		if index+1 < len(m.chunks) && end > m.chunks[index+1].offset {
			n.Span = codecs.Span{}
			continue
		}
		n.Span = codecs.Span{Start: int32(m.mapOffset(index, start)), End: int32(m.mapOffset(index, end)), Escaping: escapings[n.Span.Escaping]}
	}
}

// nestInChunk returns the escaping of a value that is escaped by inner and then as part of a chunk.
func nestInChunk(inner *codecs.Escaping) *codecs.Escaping {
	return &codecs.Escaping{
		Name: "rsc-chunk", NeedsCompleteText: inner.NeedsCompleteText,
		Escape:   func(dst, text []byte) []byte { return escapeChunk(dst, inner.Escape(nil, text)) },
		Unescape: func(dst, raw []byte) []byte { return inner.Unescape(dst, json.String.Unescape(nil, raw)) },
	}
}

// Encode implements [codecs.Encoder]. Chunks keep their recorded sizes, and the last one
// takes the remainder.
func (Page) Encode(_ *codecs.Context, _ *codecs.Entity, root *codecs.Node) ([]byte, error) {
	layout := root.FindChild("chunks")
	if layout == nil || len(layout.Children) == 0 {
		return nil, errors.New("missing <chunks>: expected at least one <chunk> to contain the rows")
	}
	payload, err := encodeRows(slices.DeleteFunc(slices.Clone(root.Children), func(n *codecs.Node) bool { return n == layout }))
	if err != nil {
		return nil, err
	}
	var page []byte
	for i, n := range layout.Children {
		size, err := strconv.Atoi(n.Attr("size"))
		if err != nil || size < 0 {
			return nil, fmt.Errorf("invalid <chunk> size %q: expected a non-negative integer", n.Attr("size"))
		}
		if size > len(payload) || i == len(layout.Children)-1 {
			size = len(payload)
		}
		// An edit may move a boundary into a multi-byte character.
		for size < len(payload) && !utf8.RuneStart(payload[size]) {
			size++
		}
		text := payload[:size]
		page, payload = append(page, n.Attr("before")...), payload[size:]
		if raw, ok := n.Lookup("raw"); ok && bytes.Equal(json.String.Unescape(nil, []byte(raw)), text) {
			page = append(page, raw...)
		} else {
			page = escapeChunk(page, text)
		}
	}
	return append(page, layout.Attr("suffix")...), nil
}
