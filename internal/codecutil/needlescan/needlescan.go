// Package needlescan finds where the text of a document may contain a needle, without parsing the
// document. A needle may be escaped in the source, or split by markup, but its first byte cannot be
// split. The search is therefore for that byte and for the escape sequences that contain it.
package needlescan

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/valueclass"
)

// A Syntax describes how a format writes text. Its functions get no context, so their results matter
// only at the end of a text or of a character in one.
type Syntax struct {
	// EscapeByte starts every escape sequence.
	EscapeByte byte
	// AppendEscape appends the text of the escape sequence at the start of raw. size is 0 if there is none.
	AppendEscape func(dst, raw []byte) (out []byte, size int)
	// PlainMarkers are the second bytes of the escape sequences whose text can have an ASCII letter, a
	// digit or "%". Most needles start with one of those, so other sequences need not be decoded.
	PlainMarkers string
	// Delimiters are the ASCII characters that can start markup or punctuation between two texts.
	Delimiters string
	// SkipMarkup returns the end of the markup that starts with the delimiter at i, or len(src) if src ends first.
	SkipMarkup func(src []byte, i int) int
}

// A Finder finds the candidates of one document. Each occurrence of a needle contains a candidate, and
// few other places do. It is reusable.
type Finder struct {
	syntax   *Syntax
	src      []byte
	needles  []needle
	isSyntax [256]bool // the escape byte and the delimiters
	arePlain bool      // every needle starts with an ASCII letter, a digit or "%"
	// escapeOffset is where the search of the escape sequences continues.
	escapeOffset int
	decoded      []byte
}

type needle struct {
	text string
	// nextOffset is that of the candidate last found, len(src) if there is no other, and at first -1.
	nextOffset int
}

// Reset starts a search of src.
func (f *Finder) Reset(syntax *Syntax, src []byte, needles []string) {
	if syntax != f.syntax {
		f.syntax, f.isSyntax = syntax, [256]bool{}
		for _, c := range append([]byte(syntax.Delimiters), syntax.EscapeByte) {
			f.isSyntax[c] = true
		}
	}
	f.src, f.needles, f.escapeOffset = src, f.needles[:0], 0
	var counts byteCounts
	counts.addSample(src)
	f.arePlain = true
	for _, text := range needles {
		// Only the context could tell whether such a byte is text, so a part without one is used.
		longest := ""
		for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r < utf8.RuneSelf && f.isSyntax[r] }) {
			if len(part) > len(longest) {
				longest = part
			}
		}
		text = counts.selectSuffix(longest)
		f.needles = append(f.needles, needle{text, -1})
		f.arePlain = f.arePlain && text != "" && (valueclass.IsAlnum(text[0]) || text[0] == '%')
	}
}

// Release drops the references to the document and the needles, so that a pooled Finder does not retain them.
func (f *Finder) Release() {
	clear(f.needles)
	f.src, f.needles = nil, f.needles[:0]
}

// byteCounts are the frequencies of the bytes in a sample of a document.
type byteCounts [256]uint16

func (counts *byteCounts) addSample(src []byte) {
	const windowCount, windowSize = 4, 192
	for i := range windowCount {
		window := src[len(src)*(2*i+1)/(2*windowCount):]
		for _, c := range window[:min(len(window), windowSize)] {
			counts[c]++
		}
	}
}

// selectSuffix returns a suffix that starts with a rare byte, and is long enough to be rare itself.
func (counts *byteCounts) selectSuffix(text string) string {
	const minSuffixSize = 5
	start := 0
	for i := 1; i <= len(text)-minSuffixSize; i++ {
		if counts[text[i]] < counts[text[start]] {
			start = i
		}
	}
	return text[start:]
}

// FindCandidate returns the offset of the first candidate from start on, or len(src). start must not
// decrease between calls.
func (f *Finder) FindCandidate(start int) int {
	first := len(f.src)
	for i := range f.needles {
		n := &f.needles[i]
		if n.text == "" {
			return start
		}
		if n.nextOffset < start {
			n.nextOffset = f.findUnescapedStart(n.text, start)
		}
		first = min(first, n.nextOffset)
	}
	for f.escapeOffset = max(f.escapeOffset, start); f.escapeOffset < first; f.escapeOffset++ {
		distance := bytes.IndexByte(f.src[f.escapeOffset:first], f.syntax.EscapeByte)
		if distance < 0 {
			f.escapeOffset = first
			break
		}
		if f.escapeOffset += distance; f.isEscapedStart(f.escapeOffset) {
			return f.escapeOffset
		}
	}
	return first
}

func (f *Finder) findUnescapedStart(text string, offset int) int {
	for src := f.src; ; {
		distance := bytes.IndexByte(src[offset:], text[0])
		if distance < 0 {
			return len(src)
		}
		offset += distance + 1
		isMismatch := len(text) > 1 && offset < len(src) && src[offset] != text[1] && !f.isSyntax[src[offset]]
		if !isMismatch && f.mayContinueWith(offset, text[1:]) {
			return offset - 1
		}
	}
}

// isEscapedStart reports whether a needle can start in the escape sequence at offset.
func (f *Finder) isEscapedStart(offset int) bool {
	if next := offset + 1; f.arePlain && next < len(f.src) && !strings.ContainsRune(f.syntax.PlainMarkers, rune(f.src[next])) {
		return false
	}
	var buffer [2 * utf8.UTFMax]byte
	var size int
	f.decoded, size = f.syntax.AppendEscape(f.decoded[:0], f.src[offset:])
	decoded := append(buffer[:0], f.decoded...) // mayContinueWith overwrites f.decoded
	for i, c := range decoded {
		for _, n := range f.needles {
			if c != n.text[0] {
				continue
			}
			if rest, isEqual := cutCommonPrefix(n.text, decoded[i:]); isEqual && f.mayContinueWith(offset+size, rest) {
				return true
			}
		}
	}
	return false
}

// cutCommonPrefix returns the part of expected after actual, and whether either starts with the other.
func cutCommonPrefix(expected string, actual []byte) (rest string, isEqual bool) {
	size := min(len(expected), len(actual))
	return expected[size:], expected[:size] == string(actual[:size])
}

// mayContinueWith reports whether the text from offset on can start with expected.
func (f *Finder) mayContinueWith(offset int, expected string) bool {
	const maxTestedSize = 2048 // it keeps the time of a search linear
	window := f.src[:min(offset+maxTestedSize, len(f.src))]
	for expected != "" && offset < len(window) {
		switch c := window[offset]; {
		case c == expected[0]:
			offset, expected = offset+1, expected[1:]
		case !f.isSyntax[c]:
			return false
		case c != f.syntax.EscapeByte:
			offset = f.syntax.SkipMarkup(window, offset)
		default:
			var size int
			var isEqual bool
			f.decoded, size = f.syntax.AppendEscape(f.decoded[:0], f.src[offset:])
			if expected, isEqual = cutCommonPrefix(expected, f.decoded); size == 0 || !isEqual {
				return false
			}
			offset += size
		}
	}
	return expected == "" || len(window) < len(f.src)
}
