// Package xmltext contains the names, escapes and indentation of a tree's XML form, for the codecs
// that write that form themselves. Its searches scan 8 bytes at a time.
package xmltext

import (
	"encoding/binary"
	"math/bits"
	"strings"
)

const ones, highs = 0x0101010101010101, 0x8080808080808080

var textEscapes = [256]string{'&': "&amp;", '<': "&lt;", '>': "&gt;", '\r': "&#13;"}

// XML parsers would normalize the white space in an attribute value.
var attrEscapes = [256]string{'&': "&amp;", '<': "&lt;", '>': "&gt;", '\r': "&#13;", '"': "&quot;", '\n': "&#10;", '\t': "&#9;"}

var isSpecial = func() (table [256]bool) {
	for c := range table {
		table[c] = c < ' ' || c == '\\' || attrEscapes[c] != ""
	}
	return table
}()

// FindSpecial returns the offset of the first control character or one of " & < > \ from i on, or
// len(src).
func FindSpecial(src []byte, i int) int {
	for ; i+8 <= len(src); i += 8 {
		// "<" and ">" differ in one bit, as do `"` and "&". A borrow affects only the bytes after a match.
		word := binary.LittleEndian.Uint64(src[i : i+8])
		found := ((word | ones*2 ^ ones*'>') - ones) | ((word | ones*4 ^ ones*'&') - ones) | ((word ^ ones*'\\') - ones) | (word - ones*' ')
		if found = found &^ word & highs; found != 0 {
			return i + bits.TrailingZeros64(found)>>3
		}
	}
	for i < len(src) && !isSpecial[src[i]] {
		i++
	}
	return i
}

// skipText returns an offset from i on before which text needs no escape outside attributes and
// has no control character other than tab and line feed. It may stop early near the end of text.
func skipText(text []byte, i int) int {
	for ; i+8 <= len(text); i += 8 {
		word := binary.LittleEndian.Uint64(text[i : i+8])
		low := word &^ highs
		tabsAndLineFeeds := (low + ones*(0x80-'\t')) &^ (low + ones*(0x7f-'\n'))
		found := ((word | ones*2 ^ ones*'>') - ones) | ((word ^ ones*'&') - ones) | ^(low + ones*(0x80-' ') | tabsAndLineFeeds)
		if found = found &^ word & highs; found != 0 {
			return i + bits.TrailingZeros64(found)>>3
		}
	}
	return i
}

// Append appends text as character data or, if inAttr is set, as an attribute value. isValid is
// false if text has a control character that XML forbids, which is appended unchanged.
func Append(dst, text []byte, inAttr bool) (_ []byte, isValid bool) {
	escapes, copied := &textEscapes, 0
	if isValid = true; inAttr {
		escapes = &attrEscapes
	}
	for i := 0; ; i++ {
		if inAttr {
			i = FindSpecial(text, i)
		} else {
			i = skipText(text, i)
		}
		if i == len(text) {
			return append(dst, text[copied:]...), isValid
		}
		if c := text[i]; escapes[c] != "" {
			dst, copied = append(append(dst, text[copied:i]...), escapes[c]...), i+1
		} else if c < ' ' && attrEscapes[c] == "" {
			isValid = false
		}
	}
}

// AppendAttr appends a space and an attribute. isValid is as for [Append].
func AppendAttr(dst []byte, name string, value []byte) (_ []byte, isValid bool) {
	dst, isValid = Append(append(append(append(dst, ' '), name...), '=', '"'), value, true)
	return append(dst, '"'), isValid
}

// AppendByte appends c, which XML must allow, as character data.
func AppendByte(dst []byte, c byte) []byte {
	if textEscapes[c] != "" {
		return append(dst, textEscapes[c]...)
	}
	return append(dst, c)
}

// AppendShort is like append, but faster for data of up to 32 bytes. It may read the spare capacity
// of data and overwrite that of dst.
func AppendShort(dst, data []byte) []byte {
	n := len(dst)
	if len(data) > 32 || cap(data) < 32 || n+32 > cap(dst) {
		return append(dst, data...)
	}
	to, from := (*[32]byte)(dst[n:n+32:n+32]), (*[32]byte)(data[:32])
	*(*[16]byte)(to[:]) = [16]byte(from[:])
	*(*[16]byte)(to[16:]) = [16]byte(from[16:])
	return dst[:n+len(data)]
}

// maxIndent keeps the XML of a deep tree proportional to its nodes.
const maxIndent = 40

var indentation = []byte("\n" + strings.Repeat("  ", maxIndent))

// GetIndentation returns the line break and the spaces before an element at depth.
func GetIndentation(depth int) []byte { return indentation[:1+2*min(depth, maxIndent)] }

// IsSpace reports whether text is only white space.
func IsSpace(text []byte) bool {
	for _, c := range text {
		if c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return false
		}
	}
	return true
}

// IsValidRune reports whether XML allows r, which is not a surrogate.
func IsValidRune(r rune) bool {
	if r < ' ' {
		return r == '\t' || r == '\n' || r == '\r'
	}
	return r != 0xFFFE && r != 0xFFFF
}
