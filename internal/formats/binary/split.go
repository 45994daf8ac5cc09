package binary

import (
	"bytes"
	"strconv"
	"unicode/utf8"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/json"
	"github.com/reprise/reprise/codecs/xml"
	"github.com/reprise/reprise/internal/codecutil/content"
)

// A splitter splits one frame into segments.
type splitter struct {
	src          []byte
	hasLengths   bool // some number depends on the lengths, so values cannot be replaced in place
	segmentCount int
	decimalWidth int // the width of decimal length fields, once one is found
	failedParses int // failed attempts to parse JSON or XML

	out  []*codecs.Node // the result of the current call of split
	done int
}

// maxFailedParses prevents text that only resembles JSON from being rescanned repeatedly.
const maxFailedParses = 32

// findTextEnd returns the end of the printable text at i.
func findTextEnd(src []byte, i int) int {
	for i < len(src) {
		c := src[i]
		if c >= ' ' && c < 0x7F || c == '\n' || c == '\r' || c == '\t' {
			i++
			continue
		}
		r, size := utf8.DecodeRune(src[i:])
		if size == 1 || r < 0xA0 {
			break
		}
		i += size
	}
	return i
}

func isText(src []byte) bool { return findTextEnd(src, 0) == len(src) }

// split returns the segments of src[start:end].
func (s *splitter) split(start, end int) []*codecs.Node {
	// Longer input contains longer printable ranges by chance.
	minTextLength := 16
	if end-start <= 256 {
		minTextLength = 4
	} else if end-start <= 4096 {
		minTextLength = 8
	}
	s.out, s.done = nil, start
	for i := start; i < end && s.segmentCount <= codecs.MaxNodes; i++ {
		runEnd := findTextEnd(s.src[:end], i)
		if runEnd-i >= minTextLength/2 || runEnd > i && i > 0 && s.src[i-1] < ' ' && minTextLength < 16 {
			s.splitText(i, runEnd, minTextLength)
		}
		i = runEnd
	}
	s.addSegment(end, end, nil)
	return s.out
}

// addSegment appends the unconsumed bytes before start, and then segment, which may be nil.
func (s *splitter) addSegment(start, end int, segment *codecs.Node) {
	if rest := s.src[s.done:start]; len(rest) > 0 {
		if isText(rest) {
			s.out = append(s.out, content.NewTextLeaf("string", rest, s.done, codecs.Verbatim))
		} else {
			s.out = append(s.out, content.NewBytesLeaf("bytes", rest))
		}
	}
	if segment != nil {
		s.out = append(s.out, segment)
	}
	s.done, s.segmentCount = end, s.segmentCount+2
}

// decodeText returns the segment for exactly src[start:end].
func (s *splitter) decodeText(start, end int) *codecs.Node {
	raw := s.src[start:end]
	if n := json.Embed("json", raw, start); n != nil {
		return n
	}
	if n := xml.Embed("xml", raw, start); n != nil {
		return n
	}
	return content.NewTextLeaf("string", raw, start, codecs.Verbatim)
}

// splitText splits a printable range. Its first bytes may be the end of a length, and its last
// bytes the start of the next field, because numbers can also be printable.
func (s *splitter) splitText(start, end, minTextLength int) {
	for start < end {
		if n, size := s.parseDocument(start, end); n != nil {
			s.addPrefixed(s.findExactPrefix(start, size), start, start+size, n)
		} else if p := s.findPrefix(start, end); p.format != "" {
			s.addPrefixed(p, p.end, p.end+p.length, s.decodeText(p.end, p.end+p.length))
		} else if at, n, size := s.findLaterDocument(start, end); n != nil {
			p := s.findExactPrefix(at, size)
			if p.format == "" && at-start >= minTextLength {
				s.addSegment(start, at, s.decodeText(start, at))
			}
			s.addPrefixed(p, at, at+size, n)
		} else {
			if end-start >= minTextLength {
				s.addSegment(start, end, content.NewTextLeaf("string", s.src[start:end], start, codecs.Verbatim))
			}
			return
		}
		start = s.done
	}
}

func (s *splitter) addPrefixed(p prefix, start, end int, segment *codecs.Node) {
	if p.format != "" {
		start, s.hasLengths = p.start, true
		segment.Set("length", p.format)
	}
	s.addSegment(start, end, segment)
}

// parseDocument parses the JSON at start, or the XML that spans the printable range.
func (s *splitter) parseDocument(start, end int) (n *codecs.Node, size int) {
	raw := s.src[start:end]
	if len(raw) < 2 || s.failedParses == maxFailedParses {
		return nil, 0
	}
	switch {
	case raw[0] == '<':
		n, size = xml.Embed("xml", raw, start), len(raw)
	case raw[0] == '{' && bytes.IndexByte([]byte("\"} \r\n"), raw[1]) >= 0, raw[0] == '[':
		if size = json.Length(raw); size > 0 {
			n = json.Embed("json", raw[:size], start)
		}
	default:
		return nil, 0
	}
	if n == nil && len(raw) > 16 {
		s.failedParses++
	}
	return n, size
}

// findLaterDocument finds a document that follows other text.
func (s *splitter) findLaterDocument(start, end int) (at int, n *codecs.Node, size int) {
	for at = start + 1; at+1 < end; at++ {
		// Far from the start, brackets are too common in ordinary text.
		if c := s.src[at]; c == '{' || (c == '[' || c == '<') && (at-start <= 2 || s.src[at+1] == '?' || s.src[at+1] == '{') {
			if n, size = s.parseDocument(at, end); n != nil {
				return at, n, size
			}
		}
	}
	return 0, nil, 0
}

// A prefix is a number that may be the length of the text after it.
type prefix struct {
	format     string
	start, end int
	length     int
}

// iteratePrefixes yields the interpretations of the unconsumed bytes before end, widest first.
func (s *splitter) iteratePrefixes(end int, yield func(prefix) bool) {
	for _, f := range formats {
		if start := end - f.size; f.size > 1 && start >= s.done && !yield(prefix{f.name, start, end, f.read(s.src, start)}) {
			return
		}
	}
	for start := max(s.done, end-3); start < end-1; start++ {
		if n, size := readVarint(s.src, start); start+size == end && !yield(prefix{"varint", start, end, n}) {
			return
		}
	}
	if end > s.done {
		yield(prefix{selectOneByteFormat(s.src, end-1), end - 1, end, int(s.src[end-1])})
	}
}

// findExactPrefix returns the prefix before start that equals length, if any.
func (s *splitter) findExactPrefix(start, length int) (found prefix) {
	s.iteratePrefixes(start, func(p prefix) bool {
		if p.length == length {
			found = p
		}
		return found.format == ""
	})
	for at := start - 1; found.format == "" && at >= max(s.done, start-maxDigits) && isDigit(s.src[at]); at-- {
		if n, name := parseDigits(s.src[at:start]); n == length && (at == s.done || !isDigit(s.src[at-1])) {
			found = prefix{name, at, start, n}
		}
	}
	return found
}

// findPrefix finds a length that ends near the start of the printable range. It prefers one that
// extends to the end of the range, and then one that isPlausible accepts.
func (s *splitter) findPrefix(start, end int) (found prefix) {
	last := min(start+2, end-1)
	for at := start; at <= last; at++ {
		if p := s.findExactPrefix(at, end-at); p.format != "" && (p.length > 1 || p.end-p.start > 1) {
			return p
		}
	}
	if p := s.findDecimalPrefix(start, end); p.format != "" {
		return p
	}
	for at := start; at <= last && found.format == ""; at++ {
		s.iteratePrefixes(at, func(p prefix) bool {
			if p.length > 1 && at+p.length < end && utf8.RuneStart(s.src[at+p.length]) && s.isPlausible(p, end) {
				found = p
			}
			return found.format == ""
		})
	}
	return found
}

// findDecimalPrefix finds a fixed-width decimal length. The first one in a frame must be
// zero-padded, and must be followed by another unless it extends to the end of the range.
func (s *splitter) findDecimalPrefix(start, end int) prefix {
	readField := func(at, width int) int {
		if at+width >= end || len(bytes.Trim(s.src[at:at+width], "0123456789")) > 0 {
			return 0
		}
		if n, _ := parseDigits(s.src[at : at+width]); at+width+n <= end {
			return n
		}
		return 0
	}
	for width := 2; s.decimalWidth == 0 && s.src[start] == '0' && width < maxDigits; width++ {
		if n := readField(start, width); n > 0 && (start+width+n == end || readField(start+width+n, width) > 0) {
			s.decimalWidth = width
		}
	}
	if s.decimalWidth > 0 {
		if n := readField(start, s.decimalWidth); n > 0 {
			return prefix{"ascii" + strconv.Itoa(s.decimalWidth), start, start + s.decimalWidth, n}
		}
	}
	return prefix{}
}

// isPlausible reports whether to accept a length whose text ends before the printable range does:
// the length is wide, few bytes remain, or a chain of lengths reaches the end.
func (s *splitter) isPlausible(p prefix, end int) bool {
	next, width := p.end+p.length, p.end-p.start
	printable := isText(s.src[p.start:p.end])
	if width >= 4 || !printable && end-next <= 2 {
		return true
	}
	const chain = 16
	for tags := 0; tags <= 1 && width == 1; tags++ {
		at := next
		for range chain {
			if at += tags; at >= end {
				if at == end && tags == 1 && s.isTextPrefix(at) {
					return true
				}
				break
			}
			if at += 1 + int(s.src[at]); at == end {
				return true
			}
		}
	}
	return false
}

// isTextPrefix reports whether the byte at i is the length of the text that follows it.
func (s *splitter) isTextPrefix(i int) bool {
	if i >= len(s.src) || s.src[i] == 0 {
		return false
	}
	end := i + 1 + int(s.src[i])
	return end <= len(s.src) && isText(s.src[i+1:end])
}
