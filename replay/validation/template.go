package validation

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/reprise/reprise/codecs"
)

// A template is a shortcut for a small JSON body that differs from the recorded one only in some
// strings and numbers. It compares the bytes between those, and takes the types and counts of the
// recorded body. At any other difference it aborts.
type template struct {
	source []byte
	// slots are the filled strings and numbers and every scalar that a rule reads, in source order.
	slots   []templateSlot
	results []elementResult // of source, without the rules that read texts
}

type templateSlot struct {
	start, end int // including the quotes of a string
	element    *element
	nodeType   dataType
	text       []byte
}

// maxTemplateSize bounds the work that is wasted when a template fails near the end of a body.
const maxTemplateSize = 4 << 10

// compileTemplate returns nil unless the body is small, has a layout, and has no rule that relates values to each other.
func (c *Check) compileTemplate(document *codecs.Document) *template {
	s := c.data
	if s.layout == nil || len(s.rows) > 0 || len(document.Source) > maxTemplateSize {
		return nil
	}
	v := c.acquireDataVisitor(nil)
	defer v.release()
	if !s.layout.match(document.Source, v) {
		return nil
	}
	t := &template{source: bytes.Clone(document.Source)}
	for _, result := range v.results {
		t.results = append(t.results, elementResult{count: result.count, flags: result.flags &^ flagMatched, badType: result.badType})
	}
	for _, leaf := range s.listLeaves(document.Root) {
		e := leaf.element
		slot := templateSlot{int(leaf.node.Span.Start), int(leaf.node.Span.End), e, getType(leaf.node), []byte(leaf.text)}
		if leaf.text == "" && e.filledCount == 0 || leaf.text == "" && !e.readsText {
			continue // no live text can be here
		} else if leaf.text == "" || e.isNumericText && !isNumeric(leaf.text) {
			return nil
		}
		if slot.nodeType == typeString {
			slot.start, slot.end = slot.start-1, slot.end+1
		}
		t.slots = append(t.slots, slot)
	}
	return t
}

// match reports whether source fits the template. If not, v must be reset.
func (t *template) match(source []byte, v *dataVisitor) bool {
	copy(v.results, t.results)
	// shift is the offset in source minus the offset in t.source.
	shift, difference := 0, countCommonPrefix(t.source, source)
	for i := range t.slots {
		slot := &t.slots[i]
		text, start := slot.text, slot.start+shift
		// A number may also continue at its end.
		if difference < slot.end || difference == slot.end && slot.nodeType == typeNumber {
			end := 0
			if difference >= slot.start {
				end = scanPlainScalar(source, start, slot.nodeType)
			}
			if end == 0 {
				return false
			}
			if text = source[start:end]; slot.nodeType == typeString {
				_, text = readString(source, start+1, &v.text)
			}
			shift, difference = end-slot.end, slot.end+countCommonPrefix(t.source[slot.end:], source[end:])
		}
		if slot.element.captureNumber > 0 {
			v.captureJSON(slot.element, source[start:slot.end+shift], slot.nodeType)
		}
		if e := slot.element; e.isNumericText && !isNumeric(text) {
			return false
		} else if e.readsText {
			v.addText(e, &v.results[e.index], text)
		}
	}
	return difference == len(t.source) && len(source) == len(t.source)+shift
}

func countCommonPrefix(a, b []byte) int {
	const blockSize = 128
	count, limit := 0, min(len(a), len(b))
	for count+blockSize <= limit && bytes.Equal(a[count:count+blockSize], b[count:count+blockSize]) {
		count += blockSize
	}
	for ; count+8 <= limit; count += 8 {
		if difference := binary.LittleEndian.Uint64(a[count:]) ^ binary.LittleEndian.Uint64(b[count:]); difference != 0 {
			return count + bits.TrailingZeros64(difference)/8
		}
	}
	for count < limit && a[count] == b[count] {
		count++
	}
	return count
}
