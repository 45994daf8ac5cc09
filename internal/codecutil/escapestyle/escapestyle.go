// Package escapestyle records how a value's escapes differ from the default ones, so that a text
// format encodes to its original bytes without storing a copy of the value.
//
// An annotation is a list of escaped forms, such as `%20 /`. Each specifies how its character is
// written throughout the value or, as in `@7:%41`, at one offset of the text.
package escapestyle

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
)

// Attr is the attribute that contains the annotation of a node's text.
const Attr = "spelling"

// A Scheme describes the escapes of one syntactic context in a format.
type Scheme struct {
	// Escaping produces the default form, in which ASCII letters and digits are literal.
	Escaping *codecs.Escaping
	// MeasureEscape returns the length of the escape sequence at the start of raw, or 0.
	MeasureEscape func(raw []byte) int
	// IsSingleValue reports whether raw parses as one value, with no unescaped delimiter.
	IsSingleValue func(raw []byte) bool
	// Bytewise is set if an escape sequence represents a byte instead of a character.
	Bytewise bool
}

// FormatAnnotation returns the annotation with which Append escapes text as raw, or "" if raw is
// the default form.
func (s *Scheme) FormatAnnotation(raw []byte, text string) string {
	defaultForm := s.Escaping.Escape(make([]byte, 0, len(raw)), []byte(text))
	if bytes.Equal(defaultForm, raw) {
		return ""
	}
	for _, positional := range []bool{false, true} {
		annotation := s.listDeviations(raw, positional)
		if bytes.Equal(s.applyAnnotation(defaultForm[:0], text, annotation), raw) {
			return annotation
		}
	}
	return string(appendEntry(nil, 0, raw))
}

// Annotate stores the annotation, if one is needed, in attr of n.
func (s *Scheme) Annotate(n *codecs.Node, attr string, raw []byte, text string) {
	if annotation := s.FormatAnnotation(raw, text); annotation != "" {
		n.Set(attr, annotation)
	}
}

// Append appends the escaped text. It applies annotation only if the result unescapes to text, so
// an annotation never overrides an edit.
func (s *Scheme) Append(dst []byte, text, annotation string) []byte {
	if annotation != "" {
		out := s.applyAnnotation(dst, text, annotation)
		if raw := out[len(dst):]; s.IsSingleValue(raw) && string(s.Escaping.Unescape(nil, raw)) == text {
			return out
		}
	}
	return s.Escaping.Escape(dst, []byte(text))
}

// listDeviations lists the non-default escapes in raw.
func (s *Scheme) listDeviations(raw []byte, positional bool) string {
	var annotation, unescaped, defaultForm []byte
	seen := map[string]bool{}
	for offset := 0; len(raw) > 0; offset += len(unescaped) {
		if valueclass.IsAlnum(raw[0]) {
			raw, unescaped = raw[1:], append(unescaped[:0], raw[0])
			continue
		}
		size := s.MeasureEscape(raw)
		if size == 0 {
			_, size = utf8.DecodeRune(raw)
		}
		escaped := raw[:size]
		raw = raw[size:]
		unescaped = s.Escaping.Unescape(unescaped[:0], escaped)
		defaultForm = s.Escaping.Escape(defaultForm[:0], unescaped)
		switch {
		case bytes.Equal(defaultForm, escaped):
		case positional:
			annotation = appendEntry(annotation, offset, escaped)
		case !seen[string(escaped)]:
			seen[string(escaped)] = true
			annotation = appendEntry(annotation, anyOffset, escaped)
		}
	}
	return string(annotation)
}

// applyAnnotation escapes text according to annotation.
func (s *Scheme) applyAnnotation(dst []byte, text, annotation string) []byte {
	type positionalEntry struct {
		offset             int
		unescaped, escaped string
	}
	var queue []positionalEntry
	escapes, escapesAlphanumeric := map[string]string{}, false
	for annotation != "" {
		var entry positionalEntry
		entry.offset, entry.escaped, annotation = cutEntry(annotation)
		entry.unescaped = string(s.Escaping.Unescape(nil, []byte(entry.escaped)))
		if entry.offset == anyOffset {
			escapes[entry.unescaped] = entry.escaped
			escapesAlphanumeric = escapesAlphanumeric || len(entry.unescaped) == 1 && valueclass.IsAlnum(entry.unescaped[0])
		} else {
			queue = append(queue, entry)
		}
	}
	source := []byte(text)
	for i := 0; ; {
		for len(queue) > 0 && queue[0].offset <= i {
			if next := queue[0]; next.offset == i && strings.HasPrefix(text[i:], next.unescaped) {
				dst = append(dst, next.escaped...)
				i += len(next.unescaped)
			}
			queue = queue[1:]
		}
		if i == len(text) {
			return dst
		}
		if valueclass.IsAlnum(text[i]) && !escapesAlphanumeric {
			dst, i = append(dst, text[i]), i+1
			continue
		}
		_, size := utf8.DecodeRuneInString(text[i:])
		escaped, ok := escapes[text[i:i+size]]
		if !ok && s.Bytewise {
			size = 1
			escaped, ok = escapes[text[i:i+1]]
		}
		if ok {
			dst = append(dst, escaped...)
		} else {
			dst = s.Escaping.Escape(dst, source[i:i+size])
		}
		i += size
	}
}

// anyOffset is the offset of an entry that applies to the entire value.
const anyOffset = -1

// AppendEntryOffset appends what precedes the escaped form in the next entry of annotation.
func AppendEntryOffset(annotation []byte, offset int) []byte {
	if len(annotation) > 0 {
		annotation = append(annotation, ' ')
	}
	if offset != anyOffset {
		annotation = append(strconv.AppendInt(append(annotation, '@'), int64(offset), 10), ':')
	}
	return annotation
}

func appendEntry(annotation []byte, offset int, escaped []byte) []byte {
	annotation = AppendEntryOffset(annotation, offset)
	if bytes.ContainsFunc(escaped, func(r rune) bool { return r <= ' ' || r == '"' || r == utf8.RuneError }) {
		return strconv.AppendQuote(annotation, string(escaped))
	}
	return append(annotation, escaped...)
}

func cutEntry(annotation string) (offset int, escaped, rest string) {
	offset = anyOffset
	if len(annotation) > 1 && annotation[0] == '@' && annotation[1] != ' ' {
		digits, after, _ := strings.Cut(annotation[1:], ":")
		offset, _ = strconv.Atoi(digits) // an invalid annotation is ignored
		annotation = after
	}
	if strings.HasPrefix(annotation, `"`) {
		if quoted, err := strconv.QuotedPrefix(annotation); err == nil {
			escaped, _ = strconv.Unquote(quoted)
			return offset, escaped, strings.TrimPrefix(annotation[len(quoted):], " ")
		}
	}
	escaped, rest, _ = strings.Cut(annotation, " ")
	return offset, escaped, rest
}
