package xml

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/escapestyle"
	"github.com/reprise/reprise/internal/codecutil/markup"
)

var references markup.References = func(dst, raw []byte) ([]byte, int) {
	code, size := markup.ParseReference(raw)
	if code < 0 || raw[size-1] != ';' {
		return dst, 0
	}
	return utf8.AppendRune(dst, code), size
}

// Escaping is the escaping of attribute values. Its output is also valid in text.
var Escaping = references.Escaping("xml", "&<>\"'\t\n\r")

// textEscaping also decodes CDATA sections.
var textEscaping = &codecs.Escaping{Name: "xml", Escape: references.Escaping("", "&<>\r").Escape, Unescape: unescapeText}

var dialect = &markup.Dialect{
	Text: &escapestyle.Scheme{
		Escaping: textEscaping,
		MeasureEscape: func(raw []byte) (size int) {
			if raw[0] == '&' {
				_, size = references(nil, raw)
				return size
			}
			return measureCDATA(raw)
		},
		IsSingleValue: func(raw []byte) bool { return findTextEnd(raw, 0) == len(raw) },
	},
	Double:        references.Scheme("&<>\"\t\n\r", markup.ForbidDelimiter('"')),
	Single:        references.Scheme("&<>'\t\n\r", markup.ForbidDelimiter('\'')),
	QuotedSpan:    Escaping,
	IsBooleanAttr: func(string) bool { return false },
	IsSyntaxAttr: func(name []byte) bool {
		return bytes.HasPrefix(name, []byte("xmlns")) && (len(name) == 5 || name[5] == ':')
	},
}

const cdataStart, cdataEnd = "<![CDATA[", "]]>"

// measureCDATA returns the length of the CDATA section at the start of raw, or 0.
func measureCDATA(raw []byte) int {
	if len(raw) > 1 && raw[1] == '!' && bytes.HasPrefix(raw, []byte(cdataStart)) {
		if i := bytes.Index(raw, []byte(cdataEnd)); i >= 0 {
			return i + len(cdataEnd)
		}
	}
	return 0
}

// findTextEnd returns the offset of the next "<" that does not start a CDATA section, or the end
// of src.
func findTextEnd(src []byte, i int) int {
	for {
		next := bytes.IndexByte(src[i:], '<')
		if next < 0 {
			return len(src)
		}
		size := measureCDATA(src[i+next:])
		if size == 0 {
			return i + next
		}
		i += next + size
	}
}

func unescapeText(dst, raw []byte) []byte { return unescapeCDATA(dst, raw, nil) }

// unescapeCDATA unescapes text, and calls onSection with each range of it that was CDATA.
func unescapeCDATA(dst, raw []byte, onSection func(start, end int)) []byte {
	for {
		i := bytes.IndexByte(raw, '<')
		size := 0
		if i >= 0 {
			size = measureCDATA(raw[i:])
		}
		if size == 0 {
			return references.Unescape(dst, raw)
		}
		dst = references.Unescape(dst, raw[:i])
		start := len(dst)
		dst, raw = append(dst, raw[i+len(cdataStart):i+size-len(cdataEnd)]...), raw[i+size:]
		if onSection != nil {
			onSection(start, len(dst))
		}
	}
}

// annotateCDATA returns the annotation from which appendCDATA reproduces raw, or "" if there is
// none.
func annotateCDATA(raw []byte) string {
	var ranges []string
	text := unescapeCDATA(nil, raw, func(start, end int) { ranges = append(ranges, strconv.Itoa(start)+"-"+strconv.Itoa(end)) })
	for _, annotation := range []string{"all", strings.Join(ranges, " ")} {
		if bytes.Equal(appendCDATA(nil, string(text), annotation), raw) {
			return annotation
		}
	}
	return ""
}

// appendCDATA writes the annotated ranges as CDATA, as far as they are within text.
func appendCDATA(dst []byte, text, annotation string) []byte {
	if annotation == "all" {
		annotation = "0-" + strconv.Itoa(len(text))
	}
	done := 0
	for bounds := range strings.FieldsSeq(annotation) {
		from, to, _ := strings.Cut(bounds, "-")
		start, _ := strconv.Atoi(from)
		end, _ := strconv.Atoi(to)
		if start < done || end < start || end > len(text) || splitsCharacter(text, start) || splitsCharacter(text, end) {
			break
		}
		dst = append(textEscaping.Escape(dst, []byte(text[done:start])), cdataStart...)
		dst = append(append(dst, strings.ReplaceAll(text[start:end], cdataEnd, "]]"+cdataEnd+cdataStart+">")...), cdataEnd...)
		done = end
	}
	return textEscaping.Escape(dst, []byte(text[done:]))
}

func splitsCharacter(text string, i int) bool { return i < len(text) && !utf8.RuneStart(text[i]) }
