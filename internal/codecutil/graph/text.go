package graph

import (
	"path"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/nodes"
)

// Tree text is WTF-8: UTF-8 in which a lone surrogate is encoded in three bytes. Java encodes
// every UTF-16 code unit that way on the wire.

// DecodeRune is like utf8.DecodeRuneInString, but also accepts surrogates.
func DecodeRune(s string) (c rune, size int, ok bool) {
	if len(s) >= 3 && s[0] == 0xed && s[1]&0xe0 == 0xa0 && s[2]&0xc0 == 0x80 {
		return 0xd000 | rune(s[1]&0x3f)<<6 | rune(s[2]&0x3f), 3, true
	}
	c, size = utf8.DecodeRuneInString(s)
	return c, size, c != utf8.RuneError || size > 1
}

// AppendUnit appends a UTF-16 code unit to text, combining surrogate pairs.
func AppendUnit(text []byte, unit rune) []byte {
	if !utf16.IsSurrogate(unit) {
		return utf8.AppendRune(text, unit)
	}
	if last := len(text) - 3; last >= 0 {
		high, _, _ := DecodeRune(string(text[last:]))
		if c := utf16.DecodeRune(high, unit); c != utf8.RuneError {
			return utf8.AppendRune(text[:last], c)
		}
	}
	return appendSurrogate(text, unit)
}

func appendSurrogate(dst []byte, unit rune) []byte {
	return append(dst, 0xed, 0x80|byte(unit>>6)&0x3f, 0x80|byte(unit)&0x3f)
}

// A Dialect is a byte encoding of UTF-16 code units.
type Dialect bool

// The dialects.
const (
	CESU     Dialect = false
	Modified Dialect = true // NUL takes two bytes
)

const longNUL = "\xc0\x80"

func isPlain(s string) bool {
	for i := range len(s) {
		if s[i]-1 >= 0x7f {
			return false
		}
	}
	return true
}

// Decode returns the text of wire. It fails if Encode would not reproduce wire.
func (d Dialect) Decode(wire string) (text string, ok bool) {
	if isPlain(wire) {
		return wire, true
	}
	out := make([]byte, 0, len(wire))
	for wire != "" {
		c, size, ok := DecodeRune(wire)
		if d == Modified && strings.HasPrefix(wire, longNUL) {
			c, size = 0, 2
		} else if !ok || size == 4 || c == 0 && d == Modified {
			return "", false
		}
		out, wire = AppendUnit(out, c), wire[size:]
	}
	return string(out), true
}

// Encode returns the wire bytes of text, unless text is not UTF-8.
func (d Dialect) Encode(text string) (wire string, ok bool) {
	if isPlain(text) {
		return text, true
	}
	out := make([]byte, 0, len(text)+8)
	for text != "" {
		c, size, ok := DecodeRune(text)
		switch {
		case !ok:
			return "", false
		case c == 0 && d == Modified:
			out = append(out, longNUL...)
		case size == 4:
			high, low := utf16.EncodeRune(c)
			out = appendSurrogate(appendSurrogate(out, high), low)
		default:
			out = append(out, text[:size]...)
		}
		text = text[size:]
	}
	return string(out), true
}

// DecodeOrRaw decodes wire. If wire is invalid in the dialect, it returns wire unchanged and sets
// attr of n to "raw".
func (d Dialect) DecodeOrRaw(n *codecs.Node, attr, wire string) string {
	text, ok := d.Decode(wire)
	if !ok {
		n.Set(attr, "raw")
		return wire
	}
	return text
}

// EncodeOrRaw is the inverse of DecodeOrRaw.
func (d Dialect) EncodeOrRaw(n *codecs.Node, attr, text string) string {
	if n.Attr(attr) == "raw" {
		return text
	}
	wire, ok := d.Encode(text)
	if !ok {
		Reject(n, "contains %.40q: expected UTF-8", text)
	}
	return wire
}

// FormatMillis formats Unix milliseconds as a UTC time or, outside the years 0 to 9999, as an
// integer.
func FormatMillis(ms int64) string {
	if t := time.UnixMilli(ms).UTC(); t.Year() >= 0 && t.Year() <= 9999 {
		return t.Format("2006-01-02T15:04:05.000Z")
	}
	return strconv.FormatInt(ms, 10)
}

// ParseMillis is the inverse of FormatMillis.
func ParseMillis(text string) (int64, bool) {
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t.UnixMilli(), true
	}
	ms, err := strconv.ParseInt(text, 10, 64)
	return ms, err == nil
}

// RequireMillis parses the text of n as a time, or aborts.
func RequireMillis(n *codecs.Node) int64 {
	RequireText(n)
	ms, ok := ParseMillis(nodes.TrimText(n))
	if !ok {
		Abort(nodes.NewTextError(n, "a time such as 2027-01-02T15:04:05.000Z"))
	}
	return ms
}

// FormatCallName names a call to a service that is identified only by its URL.
func FormatCallName(e *codecs.Entity, method string) string {
	target, _, _ := strings.Cut(e.Target, "?")
	target, _, _ = strings.Cut(target, ";")
	service := path.Base(target)
	if service = strings.TrimSuffix(service, path.Ext(service)); method == "" || service == "" || service == "/" {
		return method
	}
	return service + "." + method
}
