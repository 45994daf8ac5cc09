package markup

import (
	"bytes"
	"strconv"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/escapestyle"
)

// References resolves a dialect's character references. It appends the text of the reference at
// the start of raw; size is 0 if there is none.
type References func(dst, raw []byte) (out []byte, size int)

// Unescape appends raw with its references resolved.
func (resolve References) Unescape(dst, raw []byte) []byte {
	for {
		i := bytes.IndexByte(raw, '&')
		if i < 0 {
			return append(dst, raw...)
		}
		var size int
		if dst, size = resolve(append(dst, raw[:i]...), raw[i:]); size == 0 {
			dst, size = append(dst, '&'), 1
		}
		raw = raw[i+size:]
	}
}

// Escaping returns the escaping that writes the given characters as references.
func (resolve References) Escaping(name, characters string) *codecs.Escaping {
	var references [256]string
	for _, c := range []byte(characters) {
		references[c] = map[byte]string{'&': "&amp;", '<': "&lt;", '>': "&gt;", '"': "&quot;"}[c]
		if references[c] == "" {
			references[c] = "&#" + strconv.Itoa(int(c)) + ";"
		}
	}
	escape := func(dst, text []byte) []byte {
		done := 0
		for i, c := range text {
			if references[c] != "" {
				dst, done = append(append(dst, text[done:i]...), references[c]...), i+1
			}
		}
		return append(dst, text[done:]...)
	}
	return &codecs.Escaping{Name: name, Escape: escape, Unescape: resolve.Unescape}
}

// Scheme returns the scheme of a context in which characters are written as references by default.
func (resolve References) Scheme(characters string, isSingleValue func(raw []byte) bool) *escapestyle.Scheme {
	measureSequence := func(raw []byte) (size int) {
		if raw[0] == '&' {
			_, size = resolve(nil, raw)
		}
		return size
	}
	return &escapestyle.Scheme{Escaping: resolve.Escaping("", characters), MeasureEscape: measureSequence, IsSingleValue: isSingleValue}
}

// ForbidDelimiter returns a predicate that is true if raw does not contain delimiter.
func ForbidDelimiter(delimiter byte) func(raw []byte) bool {
	return func(raw []byte) bool { return bytes.IndexByte(raw, delimiter) < 0 }
}

// ParseReference parses the "&name;" or "&#number;" at the start of raw. size includes the
// semicolon, if present. code is -1 unless the reference is numeric or predefined in XML.
func ParseReference(raw []byte) (code rune, size int) {

	size = 1
	for size < min(len(raw), maxReferenceLength) && (raw[size]|0x20-'a' < 26 || raw[size]-'0' < 10 || size == 1 && raw[1] == '#') {
		size++
	}
	name := raw[1:size]
	if size < len(raw) && raw[size] == ';' {
		size++
	}
	switch string(name) {
	case "amp":
		return '&', size
	case "lt":
		return '<', size
	case "gt":
		return '>', size
	case "quot":
		return '"', size
	case "apos":
		return '\'', size
	}
	if len(name) > 1 && name[0] == '#' {
		digits, base := name[1:], 10
		if digits[0]|0x20 == 'x' {
			digits, base = digits[1:], 16
		}
		if n, err := strconv.ParseUint(string(digits), base, 21); err == nil {
			return rune(n), size
		}
	}
	return -1, size
}
