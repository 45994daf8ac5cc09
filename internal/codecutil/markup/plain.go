package markup

import (
	"bytes"
	"strconv"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/xmltext"
	"github.com/reprise/reprise/internal/zerocopy"
)

// This file reports tags and texts to Reporter.Plain in their XML form, with their annotations.
// Each function either gives the result of the general path or reports nothing.

func (r *Reporter) getTranscoder() *transcoder {
	if r.transcoder == nil {
		r.transcoder = new(transcoder)
	}
	return r.transcoder
}

// ReadPlainTag is like r.Tag.Read, but faster, for a start tag whose name starts with the letter at
// i. It returns false unless the tag is in its XML form up to Tail and needs no annotation for that
// part. It does not set Attrs, so r.Plain must be set.
func (r *Reporter) ReadPlainTag(i int) bool {
	t, src := &r.Tag, r.Src
	t.Name, i = i, findClass(src, i, upper|nonXML)
	t.NameEnd = i
	var nameHashes uint64 // a collision only declines the tag
	for uint(i+2) < uint(len(src)) && src[i] == ' ' && !mayBeEncoded(src[i+1], src[i+2]) {
		name := i + 1
		i = findClass(src, name, upper|nonXML)
		if uint(i+2) >= uint(len(src)) || src[i] != '=' || src[i+1] != '"' || src[i+2] == '"' && r.IsBooleanAttr(zerocopy.ToString(src[name:i])) {
			return false
		}
		bit := uint64(1) << ((int(src[name]) + 5*int(src[i-1]) + 9*(i-name)) & 63)
		for i = xmltext.FindSpecial(src, i+2); i == len(src) || src[i] != '"'; i = xmltext.FindSpecial(src, i+1) {
			if !bytes.HasPrefix(src[i:], []byte("&amp;")) {
				return false
			}
		}
		if nameHashes&bit != 0 {
			return false
		}
		i, nameHashes = i+1, nameHashes|bit
	}
	t.Tail, t.End, t.nameClasses, t.lacksAttrs, t.cacheEntry = i, skipClass(src, i, space|slash), 0, true, nil
	t.SelfClosing = t.End > i && src[t.End-1] == '/'
	return t.End < len(src) && src[t.End] == '>'
}

// mayBeEncoded reports whether an attribute name may have a different form in XML because of its
// first two bytes.
func mayBeEncoded(first, second byte) bool {
	return first|0x20-'a' >= 26 || first|0x20 == 'x' && second|0x20 == 'm'
}

// OpenPlain is like Open, for a start tag that is in its XML form and lacks the final ">".
func (r *Reporter) OpenPlain(tag []byte, nameSize int) {
	if r.depth++; !r.Stopped {
		r.Stopped = r.Plain.OpenTag(tag, nameSize) == codecs.Stop
	}
}

// copyTag is like Open, and reports whether it has reported r.Tag.
func (r *Reporter) copyTag(name []byte, selfClosed bool) bool {
	t, src := &r.Tag, r.Src
	hasDefaultTail := r.hasDefaultTail(selfClosed)
	switch entry := t.cacheEntry; {
	case !t.lacksAttrs:
	case entry == nil && hasDefaultTail:
		r.OpenPlain(src[t.Name-1:t.Tail], len(name))
		return true
	case entry != nil && entry.hasDefaultTail == hasDefaultTail:
		r.OpenPlain(entry.xml, len(name))
		return true
	default:
		t.Read(src, t.Name, r.IgnoreCase)
	}
	if t.nameClasses&nonXML != 0 {
		return false
	}
	c := r.getTranscoder()
	xml, annotations := xmltext.AppendShort(append(c.xml[:0], '<'), name), c.attrs[:0]
	for i := range t.Attrs {
		a := &t.Attrs[i]
		attrName, raw := r.TagName(a.Name, a.NameEnd), src[a.Value:a.ValueEnd]
		if mayBeEncoded(src[a.Name], src[a.Name+1]) {
			return false
		}
		xml = append(xmltext.AppendShort(append(xml, ' '), attrName), '=', '"')
		// The additional bytes let the search end with a whole word.
		if xmltext.FindSpecial(src[:min(len(src), a.ValueEnd+8)], a.Value) >= a.ValueEnd {
			xml = append(xmltext.AppendShort(xml, raw), '"')
			continue
		}
		var ok bool
		if xml, ok = c.appendValue(xml, r.selectScheme(a.Quote), raw, true); !ok {
			return false
		}
		if xml = append(xml, '"'); len(c.annotation) > 0 {
			annotations = append(append(annotations, " "+ValueAnnotation...), attrName...)
			annotations = append(append(append(annotations, '=', '"'), c.annotation...), '"')
		}
	}
	xml = append(xml, annotations...)
	if !hasDefaultTail || !r.hasDefaultAttrs() {
		r.pattern = t.appendPattern(r.pattern[:0], src)
		var isValid bool
		if xml, isValid = xmltext.AppendAttr(xml, PatternAnnotation, r.pattern); !isValid || hasBackslash(r.pattern) {
			return false
		}
	}
	if c.xml, c.attrs = xml, annotations; t.cacheEntry != nil {
		t.cacheEntry.set(t, src, xml, hasDefaultTail)
	}
	r.OpenPlain(xml, len(name))
	return true
}

// CopyText is like Text and AnnotateText for the innermost element's nth text node, and reports
// whether it has reported raw.
func (r *Reporter) CopyText(raw []byte, n int) bool {
	c := r.getTranscoder()
	xml, ok := c.appendValue(c.xml[:0], r.Dialect.Text, raw, false)
	if !ok {
		return false
	}
	c.xml = xml
	r.Plain.CopyText(xml, c.isVisible)
	if len(c.annotation) > 0 {
		attr := append(c.attrs[:0], " "+TextAnnotation...)
		if n > 1 {
			attr = strconv.AppendInt(append(attr, '.'), int64(n), 10)
		}
		c.attrs = append(append(append(attr, '=', '"'), c.annotation...), '"')
		r.Plain.CopyAttrs(c.attrs)
	}
	return true
}
