package script

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/json"
	"github.com/reprise/reprise/internal/codecutil/escapestyle"
)

// String is the escaping inside a string literal. Its output is safe within any quotes, in a
// template literal, in a <script> element and in JSON.
var String = newEscaping(`"`, "'`$<", true)

// number is the escaping at the location of a numeric literal. Other text becomes a string.
var number = &codecs.Escaping{
	Name: "js-number", NeedsCompleteText: true,
	Escape: func(dst, text []byte) []byte {
		if digits := bytes.TrimPrefix(text, []byte("-")); startsNumber(digits, 0) && findNumberEnd(digits, 0) == len(digits) {
			return append(dst, text...)
		}
		return append(String.Escape(append(dst, '"'), text), '"')
	},
	Unescape: json.Literal.Unescape,
}

var (
	doubleQuoted = newScheme('"', newEscaping(`"`, "", true))
	singleQuoted = newScheme('\'', newEscaping("'", "", true))
	templated    = newScheme('`', newEscaping("`$", "", false))
)

func newScheme(quote byte, defaultEscaping *codecs.Escaping) *escapestyle.Scheme {
	return &escapestyle.Scheme{
		Escaping:      defaultEscaping,
		MeasureEscape: func(raw []byte) int { _, size := parseEscape(raw); return size },
		IsSingleValue: func(raw []byte) bool {
			return findStringEnd(append(raw[:len(raw):len(raw)], quote), 0, quote) == len(raw)
		},
	}
}

// newEscaping returns an escaping that prefixes the characters in backslashed with a backslash,
// and writes those in hexEscaped as \u escapes.
func newEscaping(backslashed, hexEscaped string, oneLine bool) *codecs.Escaping {
	var table [256]string
	for c := range byte(utf8.RuneSelf) {
		if c < ' ' || strings.IndexByte(hexEscaped, c) >= 0 {
			table[c] = fmt.Sprintf(`\u%04x`, c)
		} else if c == '\\' || strings.IndexByte(backslashed, c) >= 0 {
			table[c] = `\` + string(c)
		}
	}
	table['\r'], table['\n'], table['\t'] = `\r`, "", ""
	if oneLine {
		table['\n'], table['\t'] = `\n`, `\t`
	}
	escape := func(dst, text []byte) []byte {
		for _, c := range text {
			if table[c] == "" {
				dst = append(dst, c)
			} else {
				dst = append(dst, table[c]...)
			}
		}
		return dst
	}
	return &codecs.Escaping{Name: "js", Escape: escape, Unescape: unescape}
}

// lineContinuation is the value of a backslash at the end of a line.
const lineContinuation = -1

// parseEscape parses the escape sequence at the start of raw. size is 0 if there is none.
func parseEscape(raw []byte) (r rune, size int) {
	if len(raw) < 2 || raw[0] != '\\' {
		return 0, 0
	}
	if r, size = json.ParseEscape(raw); size > 0 {
		return r, size
	}
	switch c := raw[1]; {
	case bytes.HasPrefix(raw[1:], []byte("\r\n")):
		return lineContinuation, 3
	case c == '\n' || c == '\r':
		return lineContinuation, 2
	case c == 'v':
		return '\v', 2
	case c == 'x' && len(raw) >= 4:
		if n, err := strconv.ParseUint(string(raw[2:4]), 16, 8); err == nil {
			return rune(n), 4
		}
	case bytes.HasPrefix(raw[1:], []byte("u{")):
		digits, _, closed := bytes.Cut(raw[3:min(len(raw), 12)], []byte("}"))
		if n, err := strconv.ParseUint(string(digits), 16, 21); closed && err == nil {
			return rune(n), len(digits) + 4
		}
	case c-'0' < 8:
		for size = 1; size < min(len(raw), 4) && raw[size]-'0' < 8 && r < 32; size++ {
			r = r<<3 | rune(raw[size]-'0')
		}
		return r, size
	}
	r, size = utf8.DecodeRune(raw[1:])
	return r, size + 1
}

func unescape(dst, raw []byte) []byte {
	for {
		i := bytes.IndexByte(raw, '\\')
		if i < 0 || i == len(raw)-1 {
			return append(dst, raw...)
		}
		r, size := parseEscape(raw[i:])
		if dst, raw = append(dst, raw[:i]...), raw[i+size:]; r != lineContinuation {
			dst = utf8.AppendRune(dst, r)
		}
	}
}
