package redact

import (
	"html"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/valueclass"
)

// maxLayers is the number of nested escapings that are undone, plus one.
const maxLayers = 5

// A layer is the text of its outer layer with one round of percent, backslash and HTML escapes
// undone. Searching every layer finds a secret in any mix and nesting of those escapes.
type layer struct {
	text    string
	outer   *layer
	offsets []offsetPair // after each escape
}

type offsetPair struct{ inner, outer int }

// unescapeLayers returns the layers of text, starting with text itself.
func unescapeLayers(text string) []*layer {
	layers := []*layer{{text: text}}
	for len(layers) < maxLayers {
		next := layers[len(layers)-1].unescapeOnce()
		if next == nil {
			break
		}
		layers = append(layers, next)
	}
	return layers
}

// unescapeAll returns the text of the innermost layer.
func unescapeAll(text string) string {
	layers := unescapeLayers(text)
	return layers[len(layers)-1].text
}

func (l *layer) unescapeOnce() *layer {
	var out []byte
	var offsets []offsetPair
	copiedEnd := 0
	for i := 0; ; {
		n := strings.IndexAny(l.text[i:], `%\&`)
		if n < 0 {
			break
		}
		i += n
		plain, size := readEscape(l.text[i:])
		if size == 0 {
			i++
			continue
		}
		if out == nil {
			out = make([]byte, 0, len(l.text))
		}
		out = append(append(out, l.text[copiedEnd:i]...), plain...)
		i += size
		copiedEnd, offsets = i, append(offsets, offsetPair{len(out), i})
	}
	if offsets == nil {
		return nil
	}
	return &layer{string(append(out, l.text[copiedEnd:]...)), l, offsets}
}

// getSourceOffset converts an offset in l to one in the outermost layer.
func (l *layer) getSourceOffset(offset int) int {
	for ; l.outer != nil; l = l.outer {
		if i := sort.Search(len(l.offsets), func(i int) bool { return l.offsets[i].inner > offset }); i > 0 {
			offset += l.offsets[i-1].outer - l.offsets[i-1].inner
		}
	}
	return offset
}

// readEscape decodes the escape at the start of text. size is 0 if there is none.
func readEscape(text string) (plain string, size int) {
	switch {
	case len(text) < 2:
	case text[0] == '%':
		if n, ok := parseHex(text, 1, 2); ok {
			return string([]byte{byte(n)}), 3
		}
	case text[0] == '&':
		if end := strings.IndexByte(text[:min(len(text), 12)], ';') + 1; end > 0 {
			if plain := html.UnescapeString(text[:end]); utf8.RuneCountInString(plain) == 1 {
				return plain, end
			}
		}
	case text[1] == 'u':
		first, ok := parseHex(text, 2, 4)
		if second, paired := parseHex(text, 8, 4); ok && paired && utf16.IsSurrogate(first) && text[6:8] == `\u` {
			return string(utf16.DecodeRune(first, second)), 12
		}
		if ok {
			return string(first), 6
		}
	case text[1] == 'x':
		if r, ok := parseHex(text, 2, 2); ok {
			return string(r), 4
		}
	default:
		if i := strings.IndexByte(`\/"'nrt`, text[1]); i >= 0 {
			return "\\/\"'\n\r\t"[i : i+1], 2
		}
	}
	return "", 0
}

func parseHex(text string, offset, digits int) (rune, bool) {
	if len(text) < offset+digits || !valueclass.IsAlnum(text[offset]) {
		return 0, false
	}
	n, err := strconv.ParseUint(text[offset:offset+digits], 16, 16)
	return rune(n), err == nil
}

// An edit replaces a part of a text.
type edit struct {
	start, end int
	text       string
}

// A match is the range of a secret in the outermost layer, with the edits that remove it.
type match struct {
	start, end int
	edits      []edit
}

func (l *layer) newMatch(start, end int, edits ...edit) match {
	for i, e := range edits {
		edits[i].start, edits[i].end = l.getSourceOffset(e.start), l.getSourceOffset(e.end)
	}
	return match{l.getSourceOffset(start), l.getSourceOffset(end), edits}
}

// applyMatches applies the edits of all matches that are not inside others. With keepLength, each
// replacement is truncated or padded to the length of what it replaces.
func applyMatches(text string, matches []match, keepLength bool) string {
	if len(matches) == 0 {
		return text
	}
	slices.SortStableFunc(matches, func(a, b match) int {
		if a.start != b.start {
			return a.start - b.start
		}
		return b.end - a.end
	})
	var out strings.Builder
	copiedEnd, coveredEnd := 0, 0
	for _, m := range matches {
		for _, e := range m.edits {
			if e.end <= coveredEnd {
				continue
			}
			start := max(e.start, copiedEnd)
			if keepLength {
				e.text = (e.text + strings.Repeat("_", e.end-start))[:e.end-start]
			}
			out.WriteString(text[copiedEnd:start])
			out.WriteString(e.text)
			copiedEnd = e.end
		}
		coveredEnd = max(coveredEnd, m.end)
	}
	out.WriteString(text[copiedEnd:])
	return out.String()
}
