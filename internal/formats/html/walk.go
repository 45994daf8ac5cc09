package html

import (
	"bytes"
	"sync"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/markup"
	"github.com/reprise/reprise/internal/codecutil/needlescan"
)

// maxOpenElements is the depth beyond which elements become siblings, as in browsers. It leaves a
// margin for a tree in which the page is embedded.
const maxOpenElements = codecs.MaxDepth - 12

type walker struct {
	markup.Reporter
	open       []element // the root first
	emptySince int       // the end of the last start tag
	xhtml      bool
	voidEnd    string
	// During a seek: the kinds of element that may be open in the skipped input, and whether one of
	// them could have affected the result.
	skippedKinds kind
	isAmbiguous  bool
	seekers      seekerGroup

	finder needlescan.Finder // for a codecs.PruningVisitor
}

type element struct {
	name        []byte // in its original case
	nameOffset  int
	elementKind kind
	openKinds   kind // the union over this element and its ancestors, which avoids most searches
	textCount   int
}

var walkers = sync.Pool{New: func() any { return new(walker) }}

func acquireWalker(src []byte, v codecs.Visitor, annotating bool) *walker {
	w := walkers.Get().(*walker)
	w.Reset(dialect, src, v, annotating)
	w.open, w.emptySince, w.voidEnd = append(w.open[:0], element{}), -1, ""
	w.xhtml, w.skippedKinds, w.isAmbiguous = bytes.HasPrefix(src, []byte("<?xml")), 0, false
	return w
}

func (w *walker) release() {
	w.Reset(nil, nil, nil, false)
	w.finder.Release()
	clear(w.open[:cap(w.open)])
	walkers.Put(w)
}

func walk(src []byte, v codecs.Visitor, annotating bool) error {
	w := acquireWalker(src, v, annotating)
	defer w.release()
	if p, ok := v.(codecs.PlainVisitor); ok && annotating {
		w.walkPlain(p)
	} else if p, ok := v.(codecs.PruningVisitor); ok {
		w.walkPruned(p)
	} else {
		for pos := 0; pos < len(src) && !w.Stopped; {
			pos = w.walkNext(pos)
		}
	}
	w.closeImplied(1)
	if w.Finish(); w.voidEnd == markup.EndSelfClosing {
		w.Annotate(voidAnnotation, w.voidEnd)
	}
	return nil
}

// walkNext reports the text at pos and the markup after it, and returns the end offset.
func (w *walker) walkNext(pos int) int {
	if end := findTextEnd(w.Src, pos); end > pos {
		w.reportText(pos, end)
		pos = end
	}
	if pos < len(w.Src) {
		pos = w.walkMarkup(pos)
	}
	return pos
}

func isLetter(c byte) bool { return c|0x20-'a' < 26 }

func startsMarkup(src []byte, i int) bool {
	return i+1 < len(src) && src[i] == '<' && (isLetter(src[i+1]) || src[i+1] == '/' || src[i+1] == '!' || src[i+1] == '?')
}

// findTextEnd returns the offset of the next "<" that starts markup, or the end of src.
func findTextEnd(src []byte, i int) int {
	for ; i < len(src); i++ {
		if src[i] != '<' {
			next := bytes.IndexByte(src[i:], '<')
			if next < 0 {
				break
			}
			i += next
		}
		if startsMarkup(src, i) {
			return i
		}
	}
	return len(src)
}

// findEndTag returns the offset of the next end tag called name, or the end of src.
func findEndTag(src []byte, i int, name []byte) int {
	for {
		next := bytes.Index(src[i:], []byte("</"))
		if next < 0 {
			return len(src)
		}
		i += next + 2
		if end := i + len(name); end < len(src) && markup.EndsName(src[end]) && markup.EqualName(src[i:end], name, true) {
			return i - 2
		}
	}
}

func (w *walker) getInnermost() *element { return &w.open[len(w.open)-1] }

// pushElement opens the element that w.Tag starts.
func (w *walker) pushElement(elementKind kind) {
	openKinds := elementKind | w.getInnermost().openKinds
	w.open = append(w.open, element{}) // filling it in place avoids a store-forwarding stall
	e := w.getInnermost()
	e.name, e.nameOffset, e.elementKind, e.openKinds = w.Src[w.Tag.Name:w.Tag.NameEnd], w.Tag.Name, elementKind, openKinds
}

func (w *walker) reportText(start, end int) {
	w.Text(start, end, Escaping)
	if w.Annotating {
		w.getInnermost().textCount++
		w.AnnotateText(w.Src[start:end], w.getInnermost().textCount)
	}
}

// walkMarkup reports the markup that starts with the "<" at pos, and returns its end offset.
func (w *walker) walkMarkup(pos int) int {
	src, end := w.Src, len(w.Src)
	switch {
	case isLetter(src[pos+1]):
		if w.Tag.Read(src, pos+1, true) {
			return w.handleStartTag()
		}
	case src[pos+1] == '/' && pos+2 < len(src) && isLetter(src[pos+2]):
		if w.Tag.Read(src, pos+2, true) {
			if end = w.Tag.End + 1; w.handleEndTag(pos) || w.isAmbiguous {
				return end
			}
		}
	default:
		end = findMiscEnd(src, pos)
	}
	w.OpenMisc(pos, end)
	w.Close()
	return end
}

// handleStartTag reports the start tag in w.Tag, and returns the offset at which to continue.
func (w *walker) handleStartTag() int {
	t := &w.Tag
	name := w.TagName(t.Name, t.NameEnd)
	elementKind, pos := getKind(name), t.End+1
	w.closeImpliedBy(elementKind)
	selfClosed := w.isSelfClosed(elementKind)
	if w.isAmbiguous = w.isAmbiguous || w.skippedKinds != 0 && t.SelfClosing && !selfClosed; w.isAmbiguous {
		return pos
	}
	w.Open(name, selfClosed)
	if w.isEmptyElement(elementKind, selfClosed) {
		w.closeEmptyElement(elementKind, selfClosed)
		return pos
	}
	w.pushElement(elementKind)
	w.emptySince = pos
	if elementKind&(rawText|rcdata) == 0 {
		return pos
	}
	name = w.TagName(t.Name, t.NameEnd)
	end := findEndTag(w.Src, pos, name)
	w.emptySince = -1
	if elementKind&rawText != 0 {
		w.Text(pos, end, rawEscapings[string(name)])
		return end
	}
	if size := measureNewline(w.Src[pos:end]); size > 0 && string(name) == "textarea" {
		if w.Annotating {
			w.Annotate(newlineAnnotation, string(w.Src[pos:pos+size]))
		}
		pos += size
	}
	w.reportText(pos, end)
	return end
}

// isSelfClosed reports whether w.Tag, the start tag of an element of elementKind, also ends it.
func (w *walker) isSelfClosed(elementKind kind) bool {
	return w.Tag.SelfClosing && (w.xhtml || elementKind&void != 0 || (elementKind|w.getInnermost().openKinds)&foreign != 0)
}

// isEmptyElement reports whether an element that starts now has no content and no end tag.
func (w *walker) isEmptyElement(elementKind kind, selfClosed bool) bool {
	return selfClosed || elementKind&void != 0 || len(w.open) > maxOpenElements && elementKind&(rawText|rcdata) == 0
}

func measureNewline(text []byte) int {
	switch {
	case bytes.HasPrefix(text, []byte("\n")):
		return 1
	case bytes.HasPrefix(text, []byte("\r\n")):
		return 2
	}
	return 0
}

// closeEmptyElement closes an element that has no end tag and no content.
func (w *walker) closeEmptyElement(elementKind kind, selfClosed bool) {
	end := markup.EndImplied
	if selfClosed {
		end = markup.EndSelfClosing
	}
	if elementKind&void != 0 && w.voidEnd == "" {
		w.voidEnd = end
	}
	if elementKind&void == 0 || end != w.voidEnd {
		w.Annotate(markup.EndAnnotation, end)
	}
	w.Close()
}

// handleEndTag closes the element named by the end tag at pos, if one is in scope.
func (w *walker) handleEndTag(pos int) bool {
	i := w.findEndedElement()
	if i == 0 {
		return false
	}
	if i < len(w.open)-1 {
		w.closeImplied(i + 1)
	} else if pos == w.emptySince {
		w.Text(pos, pos, Escaping) // an empty span, so that text can be inserted in place
	}
	if w.Annotating {
		w.AnnotateEndTag()
	}
	w.Close()
	w.open = w.open[:i]
	return true
}

// findEndedElement returns the index of the open element that the end tag in w.Tag closes, or 0.
func (w *walker) findEndedElement() int {
	name, i := w.Src[w.Tag.Name:w.Tag.NameEnd], len(w.open)-1
	if markup.EqualName(w.open[i].name, name, true) {
		return i
	}
	scopeKinds := getKind(w.TagName(w.Tag.Name, w.Tag.NameEnd)).getEndTagScope()
	for ; !markup.EqualName(w.open[i].name, name, true); i-- {
		if i == 0 || w.open[i].elementKind&scopeKinds != 0 {
			w.isAmbiguous = i == 0 && w.skippedKinds != 0
			return 0
		}
	}
	return i
}

// closeImpliedBy closes the open elements that a start tag of elementKind ends.
func (w *walker) closeImpliedBy(elementKind kind) {
	if elementKind != 0 {
		w.closeImplied(w.findImpliedEnd(elementKind))
	}
}

// findImpliedEnd returns the number of elements that remain open before a start tag of elementKind.
func (w *walker) findImpliedEnd(elementKind kind) (keep int) {
	keep = len(w.open)
	if closedKinds, scopeKinds := elementKind.getImpliedEnds(); w.open[keep-1].openKinds&closedKinds != 0 {
		keep = w.findOutermost(keep, closedKinds, scopeKinds)
	}
	if elementKind&block != 0 && w.open[keep-1].openKinds&paragraph != 0 {
		keep = w.findOutermost(keep, paragraph, scope)
	}
	return keep
}

// findOutermost returns the index of the outermost element of closedKinds among the first count open
// elements, up to the nearest element of scopeKinds. It returns count if there is none.
func (w *walker) findOutermost(count int, closedKinds, scopeKinds kind) (index int) {
	index = count
	for i := count - 1; w.open[i].openKinds&closedKinds != 0; i-- {
		if i == 0 {
			w.isAmbiguous = w.isAmbiguous || count > 1
			break
		} else if w.open[i].elementKind&closedKinds != 0 {
			index = i
		} else if w.open[i].elementKind&scopeKinds != 0 {
			break
		}
	}
	return index
}

func (w *walker) closeImplied(keep int) {
	for ; len(w.open) > keep; w.open = w.open[:len(w.open)-1] {
		w.Annotate(markup.EndAnnotation, markup.EndImplied)
		w.Close()
	}
}
