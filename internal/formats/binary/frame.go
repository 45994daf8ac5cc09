package binary

import (
	"bytes"
	"strconv"

	"github.com/reprise/reprise/codecs"
)

// A header is a number near the start of a frame that depends on the frame's length.
type header struct {
	format     string
	start, end int
	plus       int // its value minus the number of bytes after it
}

func (h header) isPresent() bool { return h.format != "" }

// findHeader allows more offsets and larger constants for a wide number than for a narrow one, so
// that each has a low probability of matching by chance.
func findHeader(src []byte) header {
	if h := findDecimalHeader(src); h.isPresent() {
		return h
	}
	const lastStart, uncounted = 16, 16
	for _, loose := range []bool{false, true} {
		for start := 0; start <= lastStart && start < len(src); start++ {
			for _, f := range formats {
				n, end := f.read(src, start), start+f.size
				plus := n - (len(src) - end)
				exact := plus == 0 || plus == f.size || plus == end
				switch {
				case n < 2 || end >= len(src), f.size == 8 && start > 0:
				case !loose && exact && (f.size >= 4 || f.size == 2 && start <= 4),
					loose && f.size >= 4 && plus < 0 && plus >= -uncounted && n > 2*uncounted && !isTextLength(src, end, n):
					return header{f.name, start, end, plus}
				}
			}
		}
	}
	if len(src) < 3 || isText(src) && (src[0] >= ' ' && src[1] != '{' && src[1] != '<') {
		return header{}
	}
	for start := range 2 {
		if n, size := readVarint(src, start); size > 1 && n == len(src)-start-size {
			return header{"varint", start, start + size, 0}
		}
		if int(src[start]) == len(src)-start-1 {
			return header{selectOneByteFormat(src, start), start, start + 1, 0}
		}
	}
	return header{}
}

// isTextLength reports whether n is more probably the length of the text at i than of a document
// at the end of the frame.
func isTextLength(src []byte, i, n int) bool {
	first := src[len(src)-n]
	return first != '{' && first != '<' && isText(src[i:i+n])
}

// selectOneByteFormat returns the format of the one-byte length at i. It is a varint after a
// possible protobuf tag, which matters only if the text grows beyond 127 bytes.
func selectOneByteFormat(src []byte, i int) string {
	if i > 0 && src[i] < 0x80 && src[i-1]&7 == 2 && src[i-1] > 7 {
		return "varint"
	}
	return "u8"
}

// findDecimalHeader finds a decimal length at the start of src, as in a netstring, or in an
// initial Content-Length line.
func findDecimalHeader(src []byte) header {
	start := 0
	if label := []byte("Content-Length: "); bytes.HasPrefix(src, label) {
		start = len(label)
	}
	for end := start + 1; end < len(src) && end-start <= maxDigits && isDigit(src[end-1]); end++ {
		n, name := parseDigits(src[start:end])
		plus := n - (len(src) - end)
		if n == 0 || isDigit(src[end]) && name == "ascii" {
			continue
		}
		uncounted := len(src[end:]) - len(bytes.TrimLeft(src[end:], ":|#; \r\n"))
		if start > 0 {
			uncounted = bytes.Index(src[end:], []byte("\r\n\r\n")) + 4
		}
		trailer := len(src) - len(bytes.TrimRight(src, ",\r\n\x00"))
		if plus == 0 || plus == -uncounted || plus == -uncounted-trailer || plus == end && name != "ascii" {
			return header{name, start, end, plus}
		}
	}
	return header{}
}

// splitFrame returns the segments of the entire input.
func (s *splitter) splitFrame() []*codecs.Node {
	if segments := s.splitTable(0); segments != nil {
		return segments
	}
	h := findHeader(s.src)
	if !h.isPresent() {
		return s.split(0, len(s.src))
	}
	s.hasLengths = true
	length := codecs.Element("length").Set("format", h.format)
	if h.plus != 0 {
		length.Set("plus", strconv.Itoa(h.plus))
	}
	segments := append(s.split(0, h.start), length)
	if rest := s.splitTable(h.end); rest != nil {
		return append(segments, rest...)
	}
	return append(segments, s.split(h.end, len(s.src))...)
}

// splitTable returns the count and table at start, followed by the sections that they describe. It
// returns nil unless those cover the rest of the input.
func (s *splitter) splitTable(start int) []*codecs.Node {
	const maxEntries = 4096
	for _, f := range formats[:len(formats)-1] {
		count := f.read(s.src, start)
		end := start + f.size*(1+min(count, maxEntries))
		if count < 1 || count > maxEntries || end > len(s.src) {
			continue
		}
		entries := make([]int, count)
		for i := range entries {
			entries[i] = f.read(s.src, start+f.size*(1+i))
		}
		table, bounds := parseOffsetTable(entries, start, end, len(s.src))
		if table == nil {
			continue
		}
		s.hasLengths = true
		segments := []*codecs.Node{table.Set("format", f.name)}
		for i := range bounds[1:] {
			segments = append(segments, s.splitSection(bounds[i], bounds[i+1]))
		}
		return segments
	}
	return nil
}

// parseOffsetTable returns the element for a table at [start, end) in a frame of size bytes, and
// the section boundaries, if the entries are consistent.
func parseOffsetTable(entries []int, start, end, size int) (table *codecs.Node, bounds []int) {
	table, base := codecs.Element("offsets"), end-entries[0]
	switch {
	case base == start:
	case base == 0:
		table.Set("plus", strconv.Itoa(start))
	case len(entries) < 2:
		return nil, nil
	case base == end && entries[1] > 0:
		table.Set("from", "end")
	default:
		return parseSizeTable(entries, end, size)
	}
	for i, entry := range entries {
		if base+entry > size || i > 0 && entry < entries[i-1] {
			return parseSizeTable(entries, end, size)
		}
		bounds = append(bounds, base+entry)
	}
	if bounds[len(bounds)-1] == size {
		return table.Set("last", "end"), bounds
	}
	return table, append(bounds, size)
}

func parseSizeTable(entries []int, end, size int) (table *codecs.Node, bounds []int) {
	bounds = []int{end}
	for _, entry := range entries {
		if end += entry; entry < 0 || end > size {
			return nil, nil
		}
		bounds = append(bounds, end)
	}
	if end < size {
		return nil, nil
	}
	return codecs.Element("sizes"), bounds
}

func (s *splitter) splitSection(start, end int) *codecs.Node {
	if isText(s.src[start:end]) {
		return s.decodeText(start, end)
	}
	segments := s.split(start, end)
	if len(segments) == 1 {
		return segments[0]
	}
	return codecs.Element("section", segments...)
}
