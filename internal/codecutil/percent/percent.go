// Package percent implements the percent-encoding of URLs and forms.
package percent

import (
	"bytes"
	"encoding/hex"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/escapestyle"
)

// NewScheme returns a percent-encoding that does not escape letters, digits or the characters in
// unreserved, for a context that ends at any of delimiters. If plus is set, a space is encoded as
// "+". An invalid escape is decoded literally, as servers do.
func NewScheme(name, unreserved, delimiters string, plus bool) *escapestyle.Scheme {
	e := &encoding{plus: plus}
	for c := range byte(128) {
		e.unreserved[c] = c|0x20-'a' < 26 || c-'0' < 10 || strings.IndexByte(unreserved, c) >= 0
	}
	return &escapestyle.Scheme{
		Escaping:      &codecs.Escaping{Name: name, Escape: e.escape, Unescape: e.unescape},
		MeasureEscape: func(raw []byte) int { _, size := parseEscape(raw); return size },
		IsSingleValue: func(raw []byte) bool { return !bytes.ContainsAny(raw, delimiters) },
		Bytewise:      true,
	}
}

type encoding struct {
	unreserved [256]bool
	plus       bool
}

func (e *encoding) escape(dst, text []byte) []byte {
	const digits = "0123456789ABCDEF"
	for _, c := range text {
		switch {
		case e.unreserved[c]:
			dst = append(dst, c)
		case c == ' ' && e.plus:
			dst = append(dst, '+')
		default:
			dst = append(dst, '%', digits[c>>4], digits[c&15])
		}
	}
	return dst
}

func (e *encoding) unescape(dst, raw []byte) []byte {
	for i := 0; i < len(raw); i++ {
		c := raw[i]
		if c == '+' && e.plus {
			c = ' '
		} else if c == '%' {
			if value, size := parseEscape(raw[i:]); size > 0 {
				c = value
				i += 2
			}
		}
		dst = append(dst, c)
	}
	return dst
}

func parseEscape(raw []byte) (value byte, size int) {
	var decoded [1]byte
	if len(raw) < 3 || raw[0] != '%' {
		return 0, 0
	}
	if _, err := hex.Decode(decoded[:], raw[1:3]); err != nil {
		return 0, 0
	}
	return decoded[0], 3
}
