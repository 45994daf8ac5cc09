package validation

import (
	"bytes"

	"github.com/reprise/reprise/codecs/json"
	"github.com/reprise/reprise/internal/codecutil/jsonlex"
)

// The functions of this file scan JSON scalars for the shortcuts. Each returns the offset after
// its token, or 0 if there is none.

func matchLiteral(source []byte, offset int, literal string) int {
	return max(jsonlex.SkipPrefix(source, offset, literal), 0)
}

// scanString scans a string whose content begins at offset.
func scanString(source []byte, offset int) (end int, isEscaped bool) {
	end, isEscaped = jsonlex.FindStringEnd(source, offset)
	return end + 1, isEscaped
}

// readString is scanString that also returns the trimmed text, which may be in buffer.
func readString(source []byte, start int, buffer *[]byte) (end int, text []byte) {
	end, isEscaped := scanString(source, start)
	if end == 0 {
		return 0, nil
	}
	if text = source[start : end-1]; isEscaped {
		*buffer = json.String.Unescape((*buffer)[:0], text)
		text = *buffer
	}
	if len(text) > 0 && (mayBeBlank[text[0]] || mayBeBlank[text[len(text)-1]]) {
		text = bytes.TrimSpace(text)
	}
	return end, text
}

func scanNumber(source []byte, offset int) int {
	if end := jsonlex.FindNumberEnd(source, offset); end > offset {
		return end
	}
	return 0
}

// scanPlainScalar scans a value that has one of types and is a number, or a string that cannot be blank.
func scanPlainScalar(source []byte, offset int, types dataType) (end int) {
	switch {
	case offset+2 > len(source):
	case source[offset] != '"':
		if types&typeNumber != 0 {
			return scanNumber(source, offset)
		}
	case types&typeString != 0 && source[offset+1] != '"' && !mayBeBlank[source[offset+1]]:
		end, _ = scanString(source, offset+1)
	}
	return end
}
