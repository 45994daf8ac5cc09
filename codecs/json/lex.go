package json

import (
	"bytes"

	"github.com/reprise/reprise/internal/codecutil/jsonlex"
)

const whitespaceBytes = " \t\r\n"

// nonFinite are not valid JSON, but Python and other serializers emit them.
var nonFinite = []string{"NaN", "Infinity", "-Infinity"}

// findScalarEnd is like [jsonlex.FindLiteralEnd], but also accepts nonFinite. It is used for decoding only.
func findScalarEnd(src []byte, i int) int {
	end := jsonlex.FindLiteralEnd(src, i)
	if end == i {
		for _, word := range nonFinite {
			if bytes.HasPrefix(src[i:], []byte(word)) {
				return i + len(word)
			}
		}
	}
	return end
}

var structural = [256]bool{'"': true, '{': true, '}': true, '[': true, ']': true}

// skipValue returns the end of the value at i, or the end of src, without validating it.
func skipValue(src []byte, i int) int {
	if i < len(src) && !structural[src[i]] {
		return findScalarEnd(src, i)
	}
	for depth := 0; i < len(src); i++ {
		c := src[i]
		if !structural[c] {
			continue
		}
		switch c {
		case '"':
			if i, _ = jsonlex.FindStringEnd(src, i+1); i < 0 {
				return len(src)
			}
		case '{', '[':
			depth++
		default:
			depth--
		}
		if depth <= 0 {
			return i + 1
		}
	}
	return len(src)
}
