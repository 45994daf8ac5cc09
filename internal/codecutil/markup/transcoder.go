package markup

import (
	"bytes"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/codecutil/escapestyle"
	"github.com/reprise/reprise/internal/codecutil/xmltext"
)

// A transcoder converts a value to XML and computes its escape annotation in one pass.
type transcoder struct {
	// The results of appendValue. The annotation is in its XML form.
	annotation []byte
	isVisible  bool

	isPositional bool // the current value has some character in two forms
	xml, attrs   []byte
	tags         tagCache
	seen         []*escape      // the distinct escapes of the current value
	cache        [256][]*escape // by a hash of the key
}

// An escape is the cached conversion of a character reference or of a special character.
type escape struct {
	scheme     *escapestyle.Scheme
	key        string
	size       int    // of the escape at the start of key, or 0 if appendValue cannot handle it
	character  rune   // that it represents
	text       []byte // the character in UTF-8
	xml        []byte
	annotation []byte // in its XML form; empty if this is the default escape
	isVisible  bool
}

const (
	maxDistinctEscapes = 32 // per value, which bounds a linear search
	maxBucketSize      = 4
)

func hasBackslash(text []byte) bool { return bytes.IndexByte(text, '\\') >= 0 }

// appendValue appends the XML form of raw, or returns false. A scheme must always be used with the
// same value of inAttr.
func (c *transcoder) appendValue(dst []byte, s *escapestyle.Scheme, raw []byte, inAttr bool) (_ []byte, ok bool) {
	c.annotation, c.seen, c.isVisible, c.isPositional = c.annotation[:0], c.seen[:0], false, false
	for start := 0; ; {
		i := xmltext.FindSpecial(raw, start)
		for !inAttr && i < len(raw) && (raw[i] == '\n' || raw[i] == '\t' || raw[i] == '"') {
			i = xmltext.FindSpecial(raw, i+1)
		}
		dst, c.isVisible = xmltext.AppendShort(dst, raw[start:i]), c.isVisible || !xmltext.IsSpace(raw[start:i])
		if i == len(raw) {
			if c.isPositional {
				c.annotatePositions(s, raw, inAttr)
			}
			return dst, true
		}
		e := c.findEscape(s, raw[i:], inAttr)
		if e.size == 0 || !c.addEscape(e, raw) {
			return nil, false
		}
		dst, start, c.isVisible = xmltext.AppendShort(dst, e.xml), i+e.size, c.isVisible || e.isVisible
	}
}

// addEscape adds e to the annotation of raw. It returns false if appendValue cannot handle raw.
func (c *transcoder) addEscape(e *escape, raw []byte) bool {
	for _, other := range c.seen {
		if other.character == e.character {
			c.isPositional = c.isPositional || other != e && other.key[:other.size] != e.key[:e.size]
			return true
		}
	}
	c.seen = append(c.seen, e)
	if len(e.annotation) == 0 {
		return true
	}
	if len(c.annotation) > 0 {
		c.annotation = append(c.annotation, ' ')
	}
	c.annotation = xmltext.AppendShort(c.annotation, e.annotation)
	if e.size > 1 && e.character != '&' && bytes.Contains(raw, e.text) {
		if c.isPositional = true; isReferencePart(e.text[0]) || e.text[0] == ';' {
			return false // the match may be inside a reference
		}
	}
	return len(c.seen) <= maxDistinctEscapes
}

// annotatePositions sets the annotation to each non-default escape of raw, with its offset in the text.
func (c *transcoder) annotatePositions(s *escapestyle.Scheme, raw []byte, inAttr bool) {
	c.annotation = c.annotation[:0]
	for i, shift := xmltext.FindSpecial(raw, 0), 0; i < len(raw); {
		e := c.findEscape(s, raw[i:], inAttr)
		if len(e.annotation) > 0 {
			c.annotation = append(escapestyle.AppendEntryOffset(c.annotation, i+shift), e.annotation...)
		}
		i, shift = xmltext.FindSpecial(raw, i+e.size), shift+len(e.text)-e.size
	}
}

func isReferencePart(c byte) bool { return c|0x20-'a' < 26 || c-'0' < 10 || c == '#' }

// findEscape returns the conversion of the special character at the start of raw.
func (c *transcoder) findEscape(s *escapestyle.Scheme, raw []byte, inAttr bool) *escape {
	size, hash := 1, raw[0]
	if raw[0] == '&' {
		for ; size < min(len(raw), maxReferenceLength) && isReferencePart(raw[size]); size++ {
			hash = hash*31 + raw[size]
		}
		if size < len(raw) && (raw[size] == ';' || raw[size] == '=') {
			size++ // it determines whether the name is a reference
		}
	}
	key, bucket := raw[:size], &c.cache[hash]
	for _, e := range *bucket {
		if e.scheme == s && e.key == string(key) {
			return e
		}
	}
	if len(*bucket) == maxBucketSize {
		*bucket = (*bucket)[:0]
	}
	e := newEscape(s, key, inAttr)
	*bucket = append(*bucket, e)
	return e
}

func newEscape(s *escapestyle.Scheme, key []byte, inAttr bool) *escape {
	e, raw := &escape{scheme: s, key: string(key)}, key[:max(1, s.MeasureEscape(key))]
	e.text = s.Escaping.Unescape(nil, raw)
	character, size := utf8.DecodeRune(e.text)
	annotation := []byte(s.FormatAnnotation(raw, string(e.text)))
	if size == len(e.text) && xmltext.IsValidRune(character) && character != '\\' && !hasBackslash(annotation) {
		e.size, e.character, e.isVisible = len(raw), character, !xmltext.IsSpace(e.text)
		e.xml, _ = xmltext.Append(make([]byte, 0, 32), e.text, inAttr)
		e.annotation, _ = xmltext.Append(make([]byte, 0, 32), annotation, true)
	}
	return e
}
