// Package markup contains what the HTML and XML codecs share: tag syntax, reporting to a visitor,
// and the annotations from which tags and text are reproduced exactly.
package markup

import (
	"bytes"

	"github.com/reprise/reprise/internal/codecutil/xmltext"
)

// The quoting styles of an attribute value, other than the two quote characters.
const (
	Bare     = 0   // no "=" and no value
	Unquoted = '_' // also the placeholder for such a value in a tag's pattern
)

// maxAttrs is the maximum number of attributes reported for one tag. Further ones are preserved in
// the tag's pattern.
const maxAttrs = 256

// An Attr is the location of an attribute. Value and ValueEnd exclude the quotes.
type Attr struct {
	Name, NameEnd, Value, ValueEnd, End int
	Quote                               byte
}

// A Tag is the location of a start tag, or of an end tag after its slash.
type Tag struct {
	Name, NameEnd int
	Attrs         []Attr // excluding duplicate names
	Tail, End     int    // the end of the last attribute, and the offset of ">"
	Irregular     bool   // some attribute is missing from Attrs
	SelfClosing   bool
	lacksAttrs    bool       // it was not parsed by Read
	cacheEntry    *cachedTag // contains its XML if lacksAttrs is set, and otherwise receives it
	nameClasses   uint8      // the union of the byte classes in the tag's name and its attribute names
}

// scanName returns the offset of the first byte from i on that has one of endClasses.
func (t *Tag) scanName(src []byte, i int, endClasses uint8) int {
	seen := t.nameClasses
	for ; i < len(src) && classes[src[i]]&endClasses == 0; i++ {
		seen |= classes[src[i]]
	}
	t.nameClasses = seen
	return i
}

const (
	space = 1 << iota
	slash
	tagEnd
	equals
	upper
	nonXML // not an ASCII character of XML names
)

var classes = func() [256]uint8 {
	table := [256]uint8{' ': space, '\t': space, '\n': space, '\r': space, '\f': space, '/': slash, '>': tagEnd, '=': equals}
	for c := 'A'; c <= 'Z'; c++ {
		table[c] = upper
	}
	for c := range table {
		if xmltext.NameClasses[c] == 0 {
			table[c] |= nonXML
		}
	}
	return table
}()

// EndsName reports whether c cannot be part of a tag's name.
func EndsName(c byte) bool { return classes[c]&(space|slash|tagEnd) != 0 }

// SkipSpace returns the offset of the first byte from i on that is not white space.
func SkipSpace(src []byte, i int) int { return skipClass(src, i, space) }

func skipClass(src []byte, i int, class uint8) int {
	for i < len(src) && classes[src[i]]&class != 0 {
		i++
	}
	return i
}

func findClass(src []byte, i int, class uint8) int {
	for i < len(src) && classes[src[i]]&class == 0 {
		i++
	}
	return i
}

// Read parses the tag whose name starts at i, as a browser does. If ignoreCase is set, names are
// case-insensitive. It returns false if the tag is unterminated.
func (t *Tag) Read(src []byte, i int, ignoreCase bool) bool {
	t.Name, t.Attrs, t.Irregular, t.nameClasses = i, t.Attrs[:0], false, 0
	t.lacksAttrs, t.cacheEntry = false, nil
	i = t.scanName(src, i, space|slash|tagEnd)
	t.NameEnd = i
	for {
		t.Tail = i
		if i = skipClass(src, i, space|slash); i == len(src) {
			return false
		}
		if src[i] == '>' {
			t.End, t.SelfClosing = i, i > t.Tail && src[i-1] == '/'
			return true
		}
		t.nameClasses |= classes[src[i]]
		nameEnd := t.scanName(src, i+1, space|slash|tagEnd|equals)
		isOmitted := len(t.Attrs) == maxAttrs || t.has(src, src[i:nameEnd], ignoreCase)
		t.Attrs = append(t.Attrs, Attr{}) // filling it in place avoids a store-forwarding stall
		a := &t.Attrs[len(t.Attrs)-1]
		if a.Name, a.NameEnd = i, nameEnd; !a.readValue(src) {
			return false
		}
		if i = a.End; isOmitted {
			t.Irregular, t.Attrs = true, t.Attrs[:len(t.Attrs)-1]
		}
	}
}

// ReadWithoutAttrs is like Read, but faster, and sets only the name, End and SelfClosing.
func (t *Tag) ReadWithoutAttrs(src []byte, i int) bool {
	t.Name, t.nameClasses = i, 0
	t.NameEnd = t.scanName(src, i, space|slash|tagEnd)
	for tail := t.NameEnd; ; {
		if i = skipClass(src, tail, space|slash); i == len(src) {
			return false
		}
		if src[i] == '>' {
			t.End, t.SelfClosing = i, i > tail && src[i-1] == '/'
			return true
		}
		a := Attr{NameEnd: findClass(src, i+1, space|slash|tagEnd|equals)}
		if !a.readValue(src) {
			return false
		}
		tail = a.End
	}
}

// SkipTag returns the end of the tag whose name starts at i, or len(src) if it is unterminated.
func SkipTag(src []byte, i int) int {
	if t := (Tag{}); t.ReadWithoutAttrs(src, i) {
		return t.End + 1
	}
	return len(src)
}

// readValue parses what follows the attribute's name. It returns false if that is unterminated.
func (a *Attr) readValue(src []byte) bool {
	i := skipClass(src, a.NameEnd, space)
	if i == len(src) || src[i] != '=' {
		a.Value, a.ValueEnd, a.End = a.NameEnd, a.NameEnd, a.NameEnd
		return true
	}
	if i = skipClass(src, i+1, space); i == len(src) || src[i] != '"' && src[i] != '\'' {
		end := findClass(src, i, space|tagEnd)
		a.Quote, a.Value, a.ValueEnd, a.End = Unquoted, i, end, end
		return true
	}
	size := bytes.IndexByte(src[i+1:], src[i])
	a.Quote, a.Value, a.ValueEnd, a.End = src[i], i+1, i+1+size, i+2+size
	return size >= 0
}

// appendPattern appends the tag without its brackets and its values.
func (t *Tag) appendPattern(dst, src []byte) []byte {
	done := t.Name
	for i := range t.Attrs {
		a := &t.Attrs[i]
		dst, done = xmltext.AppendShort(dst, src[done:a.Value]), a.ValueEnd
		if a.Quote == Unquoted && a.Value < a.ValueEnd {
			dst = append(dst, Unquoted)
		}
	}
	return append(dst, src[done:t.End]...)
}

func (t *Tag) has(src, name []byte, ignoreCase bool) bool {
	for i := range t.Attrs {
		if a := &t.Attrs[i]; a.NameEnd-a.Name == len(name) && EqualName(src[a.Name:a.NameEnd], name, ignoreCase) {
			return true
		}
	}
	return false
}

// EqualName compares names, ignoring ASCII case if ignoreCase is set.
func EqualName[T string | []byte](a []byte, b T, ignoreCase bool) bool {
	if len(a) != len(b) {
		return false
	}
	for i, c := range a {
		if c != b[i] && (!ignoreCase || toLower(c) != toLower(b[i])) {
			return false
		}
	}
	return true
}

func toLower(c byte) byte {
	if classes[c]&upper != 0 {
		return c | 0x20
	}
	return c
}
