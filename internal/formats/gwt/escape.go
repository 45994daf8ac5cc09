package gwt

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/escapestyle"
	"github.com/reprise/reprise/internal/codecutil/graph"
)

// A quoting is the string escaping of one direction.
type quoting struct {
	letters, characters string // the single-letter escapes and their characters
	emittedCount        int    // how many of those the encoder emits
	needsHexEscape      func(rune) bool
	script              bool // \xHH is an escape, and "+" concatenates the parts of a long string
}

var requestStrings = quoting{
	letters: `\!0`, characters: "\\|\x00", emittedCount: 3,
	needsHexEscape: func(c rune) bool { return c >= 0xd800 },
}.newScheme(func(raw []byte) bool { return !bytes.ContainsRune(raw, '|') })

var responseStrings = quoting{
	letters: `\"btnfr0'/v`, characters: "\\\"\b\t\n\f\r\x00'/\v", emittedCount: 7, script: true,
	needsHexEscape: func(c rune) bool {
		if c < utf8.RuneSelf {
			return c < ' ' || c == 0x7f || strings.ContainsRune("'&<=>", c)
		}
		return c > 0xffff || c == '\u2011' || !unicode.In(c, unicode.L, unicode.N, unicode.P, unicode.S)
	},
}.newScheme(func(raw []byte) bool { return measureLiteral(string(raw)+`"`) == len(raw) })

const concatenation = `"+"`

// measureLiteral returns the length of a JavaScript string up to its closing quote.
func measureLiteral(s string) int {
	for i := 0; i < len(s); i++ {
		switch {
		case s[i] == '\\':
			i++
		case s[i] != '"':
		case strings.HasPrefix(s[i:], concatenation):
			i += len(concatenation) - 1
		default:
			return i
		}
	}
	return len(s)
}

func (q quoting) newScheme(isSingleValue func([]byte) bool) *escapestyle.Scheme {
	return &escapestyle.Scheme{
		Escaping:      &codecs.Escaping{Name: "gwt-rpc", Escape: q.escape, Unescape: q.unescape},
		IsSingleValue: isSingleValue,
		MeasureEscape: func(raw []byte) int {
			// An encoded surrogate is invalid UTF-8, but is one character that is escaped by default.
			if c, size, _ := graph.DecodeRune(string(raw[:min(len(raw), 3)])); utf16.IsSurrogate(c) {
				return size
			}
			unit, size := q.parseEscape(raw)
			if low, more := q.parseEscape(raw[size:]); utf16.DecodeRune(unit, low) != utf8.RuneError {
				return size + more
			}
			return size
		},
	}
}

const noUnit = -1

// parseEscape returns the UTF-16 code unit of the escape at the start of raw, and its size or 0.
func (q quoting) parseEscape(raw []byte) (unit rune, size int) {
	if q.script && bytes.HasPrefix(raw, []byte(concatenation)) {
		return noUnit, len(concatenation)
	}
	if len(raw) < 2 || raw[0] != '\\' {
		return noUnit, 0
	}
	if i := strings.IndexByte(q.letters, raw[1]); i >= 0 {
		return rune(q.characters[i]), 2
	}
	if size = 6; q.script && raw[1] == 'x' {
		size = 4
	} else if raw[1] != 'u' {
		return noUnit, 0
	}
	if len(raw) >= size {
		if code, err := strconv.ParseUint(string(raw[2:size]), 16, 16); err == nil {
			return rune(code), size
		}
	}
	return noUnit, 0
}

func (q quoting) unescape(dst, raw []byte) []byte {
	for len(raw) > 0 {
		unit, size := q.parseEscape(raw)
		if size == 0 {
			dst, size = append(dst, raw[0]), 1
		} else if unit != noUnit {
			dst = graph.AppendUnit(dst, unit)
		}
		raw = raw[size:]
	}
	return dst
}

func (q quoting) escape(dst, text []byte) []byte {
	format := `\u%04x`
	if q.script {
		format = `\u%04X`
	}
	for s := string(text); s != ""; {
		c, size, ok := graph.DecodeRune(s)
		switch i := strings.IndexByte(q.characters[:q.emittedCount], s[0]); {
		case i >= 0:
			dst = append(dst, '\\', q.letters[i])
		case !ok || !q.needsHexEscape(c):
			dst = append(dst, s[:size]...)
		case size == 4:
			high, low := utf16.EncodeRune(c)
			dst = fmt.Appendf(dst, format+format, high, low)
		default:
			dst = fmt.Appendf(dst, format, c)
		}
		s = s[size:]
	}
	return dst
}
