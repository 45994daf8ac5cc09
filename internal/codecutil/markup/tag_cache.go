package markup

import (
	"bytes"
	"hash/maphash"
)

// maxCachedTagSize bounds the memory of a tagCache, and the search for the end of a tag.
const maxCachedTagSize = 512

// A tagCache contains the XML of recent start tags that are not in their XML form. A page repeats
// many of them, such as those of icons and controls.
type tagCache [256]cachedTag

type cachedTag struct {
	source, xml    []byte // source starts at the name and includes the ">"
	nameEnd, tail  int    // in source
	nameClasses    uint8
	isSelfClosing  bool
	hasDefaultTail bool // xml depends on it
}

var tagSeed = maphash.MakeSeed()

// ReadStartTag is like r.Tag.Read. It does not always set Attrs, so r.Plain must be set.
func (r *Reporter) ReadStartTag(i int) bool {
	t, source := &r.Tag, r.Src[i:min(i+maxCachedTagSize, len(r.Src))]
	source = source[:bytes.IndexByte(source, '>')+1]
	entry := &r.getTranscoder().tags[uint8(maphash.Bytes(tagSeed, source))]
	if len(source) == 0 || !bytes.Equal(entry.source, source) {
		isComplete := t.Read(r.Src, i, r.IgnoreCase)
		if t.End == i+len(source)-1 {
			t.cacheEntry = entry
		}
		return isComplete
	}
	t.Name, t.NameEnd, t.Tail, t.End = i, i+entry.nameEnd, i+entry.tail, i+len(source)-1
	t.SelfClosing, t.nameClasses, t.cacheEntry, t.lacksAttrs = entry.isSelfClosing, entry.nameClasses, entry, true
	return true
}

func (e *cachedTag) set(t *Tag, src, xml []byte, hasDefaultTail bool) {
	e.source, e.xml = append(e.source[:0], src[t.Name:t.End+1]...), append(e.xml[:0], xml...)
	e.nameEnd, e.tail, e.nameClasses = t.NameEnd-t.Name, t.Tail-t.Name, t.nameClasses
	e.isSelfClosing, e.hasDefaultTail = t.SelfClosing, hasDefaultTail
}
