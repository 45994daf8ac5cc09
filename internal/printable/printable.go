// Package printable formats text and numbers for a terminal, and makes recorded text safe to show on one.
package printable

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line escapes, in Go syntax, every control character, every character that
// reorders text and every byte that is not UTF-8.
func Line(text string) string { return escapeControls(text, "") }

// Text is like [Line], but keeps line feeds and tabs.
func Text(text string) string { return escapeControls(text, "\n\t") }

// JSON writes the same characters as escapes, in JSON text that has its C0 controls escaped.
func JSON(text string) string { return escapeUnsafe(text, `\u%04x`) }

// XML writes them as character references, in XML that has its C0 controls escaped.
func XML(text string) string { return escapeUnsafe(text, "&#x%X;") }

func escapeUnsafe(text, format string) string {
	var out strings.Builder
	copiedEnd := 0
	for i, r := range text {
		if r > '~' && isUnsafe(r) {
			fmt.Fprintf(&out, "%s"+format, text[copiedEnd:i], r)
			copiedEnd = i + utf8.RuneLen(r)
		}
	}
	return out.String() + text[copiedEnd:]
}

// isUnsafe reports whether a terminal may act on r instead of showing it.
func isUnsafe(r rune) bool {
	return r < ' ' || r >= 0x7f && (r <= 0x9f || r == '\u2028' || r == '\u2029' || unicode.Is(unicode.Bidi_Control, r))
}

func escapeControls(text, keep string) string {
	var out strings.Builder
	copiedEnd := 0
	for i, r := range text {
		size := utf8.RuneLen(r)
		switch {
		case r == utf8.RuneError && !strings.HasPrefix(text[i:], "\uFFFD"):
			size = 1
			fmt.Fprintf(&out, `%s\x%02x`, text[copiedEnd:i], text[i])
		case isUnsafe(r) && !strings.ContainsRune(keep, r):
			out.WriteString(text[copiedEnd:i] + strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			continue
		}
		copiedEnd = i + size
	}
	if copiedEnd == 0 {
		return text
	}
	return out.String() + text[copiedEnd:]
}

// Size formats a byte count: "512 B", "1.5 kB".
func Size(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10) + " B"
	}
	value, units := float64(n)/1000, "kMGTPE"
	for value >= 999.95 {
		value, units = value/1000, units[1:]
	}
	return strconv.FormatFloat(value, 'f', 1, 64) + " " + units[:1] + "B"
}
