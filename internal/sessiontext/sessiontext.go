// Package sessiontext reads and writes the text form of a session, which is designed for version
// control: the same session always gives the same text, and a changed value changes one line.
//
// The text is UTF-8 without control characters or trailing spaces, so line-ending conversion and
// editors do not alter a body. docs/sessions.md specifies the format.
package sessiontext

import (
	"bytes"
	"encoding/json/jsontext"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/printable"
)

// Signature starts the first line, and is followed by the format version.
const Signature = "reprise-session "

const version = "1"

// The first byte of each line of a body.
const (
	lineMarker     = '|' // text, then a line feed
	fragmentMarker = '+' // text with no line ending
	quotedMarker   = '"' // a Go string literal
	base64Marker   = '='
	commentMarker  = '#'
)

// jsonStyles are the layouts of single-line JSON. Such a body is stored indented, and the style
// restores its bytes.
var jsonStyles = []struct {
	name    string
	options []jsontext.Options
	suffix  string
}{
	{name: "compact"},
	{name: "compact-newline", suffix: "\n"},
	{name: "spaced", options: []jsontext.Options{jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true)}},
}

// applyJSONStyle returns nil if style is unknown or data is not JSON.
func applyJSONStyle(style string, data []byte) []byte {
	for _, s := range jsonStyles {
		if s.name == style {
			value := jsontext.Value(bytes.Clone(data))
			if value.Compact(s.options...) == nil {
				return append(value, s.suffix...)
			}
		}
	}
	return nil
}

// isPlain reports whether text can be written as the end of a line without quoting.
func isPlain(text string) bool {
	return utf8.ValidString(text) && printable.Text(text) == text && !strings.Contains(text, "\n") && strings.TrimRight(text, " \t") == text
}

// quoteIfNeeded formats the last value of a line.
func quoteIfNeeded(text string) string {
	if isPlain(text) && strings.TrimLeft(text, "\" \t") == text {
		return text
	}
	return strconv.Quote(text)
}

// quoteWord formats a value that other values follow.
func quoteWord(text string) string {
	if text == "" || strings.ContainsAny(text, " \t") {
		return strconv.Quote(text)
	}
	return quoteIfNeeded(text)
}
