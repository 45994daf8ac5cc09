package markup

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/codecutil/escapestyle"
)

const (
	maxCacheKeySize    = 128
	maxCachedEntries   = 1024
	maxReferenceLength = 40
)

// An annotationCache memoizes escape annotations. A page repeats a few character references
// in many different texts, so the key is the text without the characters that are never escaped.
type annotationCache struct {
	entries   map[*escapestyle.Scheme]map[string]cachedAnnotation
	key, text []byte
}

type cachedAnnotation struct {
	annotation string
	isValid    bool // the annotation applies to every text with this key
}

func isNeverEscaped(c byte) bool { return c < utf8.RuneSelf && !mayBeEscaped[c] }

func (c *annotationCache) formatAnnotation(s *escapestyle.Scheme, raw []byte) string {
	if c.setKey(raw) {
		entry, ok := c.entries[s][string(c.key)]
		if !ok {
			entry = c.add(s)
		}
		if entry.isValid {
			return entry.annotation
		}
	}
	c.text = s.Escaping.Unescape(c.text[:0], raw)
	return s.FormatAnnotation(raw, string(c.text))
}

// setKey computes the key of raw, and reports whether it has one.
func (c *annotationCache) setKey(raw []byte) bool {
	c.key = c.key[:0]
	for i := 0; i < len(raw) && len(c.key) <= maxCacheKeySize; i++ {
		switch b := raw[i]; {
		case isNeverEscaped(b):
		case b == '<': // possibly CDATA
			return false
		case b == '&':
			size := bytes.IndexByte(raw[i:min(len(raw), i+maxReferenceLength)], ';')
			if size < 0 {
				return false
			}
			c.key = append(c.key, raw[i:i+size+1]...)
			i += size
		default:
			c.key = append(c.key, b)
		}
	}
	return len(c.key) <= maxCacheKeySize && utf8.Valid(raw)
}

func (c *annotationCache) add(s *escapestyle.Scheme) cachedAnnotation {
	c.text = s.Escaping.Unescape(c.text[:0], c.key)
	entry := cachedAnnotation{annotation: s.FormatAnnotation(c.key, string(c.text))}
	// The omitted characters matter if a reference resolves to one, or if the annotation has offsets.
	entry.isValid = !slices.ContainsFunc(c.text, isNeverEscaped) && !strings.Contains(entry.annotation, "@")
	if c.entries == nil {
		c.entries = map[*escapestyle.Scheme]map[string]cachedAnnotation{}
	}
	if c.entries[s] == nil || len(c.entries[s]) >= maxCachedEntries {
		c.entries[s] = map[string]cachedAnnotation{}
	}
	c.entries[s][string(c.key)] = entry
	return entry
}
