package json

import (
	"bytes"
	"encoding/hex"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/escapestyle"
	"github.com/reprise/reprise/internal/codecutil/jsonlex"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/internal/zerocopy"
)

// String is the escaping between a string's quotes.
var String = &codecs.Escaping{Name: "json", Escape: escapeFlags(0).escape, Unescape: unescape}

// Literal is the escaping at the location of a number, a boolean or null. A valid literal is
// written unquoted, and other text as a string.
var Literal = &codecs.Escaping{Name: "json-literal", Escape: appendLiteral, Unescape: unescapeLiteral, NeedsCompleteText: true}

func appendLiteral(dst, text []byte) []byte {
	if len(text) > 0 && jsonlex.FindLiteralEnd(text, 0) == len(text) {
		return append(dst, text...)
	}
	return append(escapeFlags(0).escape(append(dst, '"'), text), '"')
}

func unescapeLiteral(dst, raw []byte) []byte {
	if len(raw) >= 2 && raw[0] == '"' {
		return unescape(dst, raw[1:len(raw)-1])
	}
	return append(dst, raw...)
}

// escapeFlags are the optional escapes that a document uses throughout.
type escapeFlags uint8

const (
	escapeSlash escapeFlags = 1 << iota
	escapeUnicode
	escapeHTML
	upperHex
	escapeFlagsEnd
)

// escapeFlagNames are the values of the root's attribute "escape", in bit order.
var escapeFlagNames = []string{"slash", "unicode", "html", "upper"}

func (h escapeFlags) String() string {
	var names []string
	for i, name := range escapeFlagNames {
		if h&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, " ")
}

func parseEscapeFlags(names string) (h escapeFlags) {
	for i, name := range escapeFlagNames {
		if strings.Contains(names, name) {
			h |= 1 << i
		}
	}
	return h
}

// detectEscapeFlags infers the flags from all the escapes in a document.
func detectEscapeFlags(src []byte) (h escapeFlags) {
	for rest := src; ; {
		i := bytes.IndexByte(rest, '\\')
		if i < 0 || i+1 == len(rest) {
			break
		}
		switch r, ok := parseHexEscape(rest[i:]); {
		case rest[i+1] == '/':
			h |= escapeSlash
		case ok:
			if r >= utf8.RuneSelf {
				h |= escapeUnicode
			} else if r == '<' || r == '>' || r == '&' {
				h |= escapeHTML
			}
			if slices.ContainsFunc(rest[i+2:i+6], func(c byte) bool { return 'A' <= c && c <= 'F' }) {
				h |= upperHex
			}
		}
		rest = rest[i+2:]
	}
	if h&escapeUnicode != 0 && !valueclass.IsASCII(zerocopy.ToString(src)) {
		h &^= escapeUnicode
	}
	return h
}

const shortLetters, shortBytes = `"\/bfnrt`, "\"\\/\b\f\n\r\t"

var mayEscape = func() (table [256]bool) {
	for c := range table {
		table[c] = c < ' ' || c >= utf8.RuneSelf || strings.IndexByte(`"\/<>&`, byte(c)) >= 0
	}
	return table
}()

// isEscaped reports whether the default form of r is an escape sequence.
func (h escapeFlags) isEscaped(r rune) bool {
	switch r {
	case '"', '\\':
		return true
	case '/':
		return h&escapeSlash != 0
	case '<', '>', '&':
		return h&escapeHTML != 0
	}
	return r < ' ' || r >= utf8.RuneSelf && h&escapeUnicode != 0
}

func (h escapeFlags) escape(dst, text []byte) []byte {
	done := 0
	for i := 0; i < len(text); i++ {
		c := text[i]
		if !mayEscape[c] {
			continue
		}
		r, size := rune(c), 1
		if c >= utf8.RuneSelf && h&escapeUnicode != 0 {
			r, size = utf8.DecodeRune(text[i:])
		}
		if !h.isEscaped(r) || r == utf8.RuneError && size == 1 {
			continue
		}
		dst = h.appendEscape(append(dst, text[done:i]...), r)
		i += size - 1
		done = i + 1
	}
	return append(dst, text[done:]...)
}

func (h escapeFlags) appendEscape(dst []byte, r rune) []byte {
	if r < utf8.RuneSelf {
		if i := strings.IndexByte(shortBytes, byte(r)); i >= 0 {
			return append(dst, '\\', shortLetters[i])
		}
	}
	if r > 0xFFFF {
		high, low := utf16.EncodeRune(r)
		return h.appendHex(h.appendHex(dst, high), low)
	}
	return h.appendHex(dst, r)
}

func (h escapeFlags) appendHex(dst []byte, r rune) []byte {
	digits := "0123456789abcdef"
	if h&upperHex != 0 {
		digits = "0123456789ABCDEF"
	}
	return append(dst, '\\', 'u', digits[r>>12], digits[r>>8&15], digits[r>>4&15], digits[r&15])
}

func parseHexEscape(raw []byte) (rune, bool) {
	if len(raw) < 6 || raw[0] != '\\' || raw[1] != 'u' {
		return 0, false
	}
	var code [2]byte
	if _, err := hex.Decode(code[:], raw[2:6]); err != nil {
		return 0, false
	}
	return rune(code[0])<<8 | rune(code[1]), true
}

// ParseEscape parses the escape sequence at the start of raw. size is 0 if there is none. A
// surrogate pair is one sequence, and a lone surrogate is U+FFFD.
func ParseEscape(raw []byte) (r rune, size int) {
	if len(raw) < 2 || raw[0] != '\\' {
		return 0, 0
	}
	if i := strings.IndexByte(shortLetters, raw[1]); i >= 0 {
		return rune(shortBytes[i]), 2
	}
	r, ok := parseHexEscape(raw)
	if !ok {
		return 0, 0
	}
	if !utf16.IsSurrogate(r) {
		return r, 6
	}
	low, _ := parseHexEscape(raw[6:])
	if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
		return r, 6
	}
	return r, 12
}

// unescape preserves a backslash that does not start a valid escape sequence.
func unescape(dst, raw []byte) []byte {
	for {
		i := bytes.IndexByte(raw, '\\')
		if i < 0 {
			return append(dst, raw...)
		}
		r, size := ParseEscape(raw[i:])
		if size == 0 {
			r, size = '\\', 1
		}
		dst, raw = utf8.AppendRune(append(dst, raw[:i]...), r), raw[i+size:]
	}
}

var schemes = func() (all [escapeFlagsEnd]escapestyle.Scheme) {
	for h := range escapeFlagsEnd {
		all[h] = escapestyle.Scheme{
			Escaping:      &codecs.Escaping{Escape: h.escape, Unescape: unescape},
			MeasureEscape: func(raw []byte) int { _, size := ParseEscape(raw); return size },
			IsSingleValue: func(raw []byte) bool {
				end, _ := jsonlex.FindStringEnd(append(raw[:len(raw):len(raw)], '"'), 0)
				return end == len(raw)
			},
		}
	}
	return all
}()
