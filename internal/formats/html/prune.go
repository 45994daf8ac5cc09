package html

import (
	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/markup"
	"github.com/reprise/reprise/internal/codecutil/needlescan"
)

var textSyntax = &needlescan.Syntax{
	EscapeByte: '&', AppendEscape: resolveReference,
	PlainMarkers: "#fp",   // &fjlig; is "fj", and &percnt; is "%"
	Delimiters:   "<\r\n", // the line break after <textarea> is not part of its text
	SkipMarkup:   skipMarkup,
}

func skipMarkup(src []byte, i int) int {
	switch {
	case !startsMarkup(src, i):
		return i + 1
	case isLetter(src[i+1]):
		return markup.SkipTag(src, i+1)
	case src[i+1] == '/' && i+2 < len(src) && isLetter(src[i+2]):
		return markup.SkipTag(src, i+2)
	}
	return findMiscEnd(src, i)
}

// walkPruned omits the content that v allows, and ends once no needle can follow.
func (w *walker) walkPruned(v codecs.PruningVisitor) {
	w.finder.Reset(textSyntax, w.Src, v.GetNeedles())
	for pos := 0; pos < len(w.Src) && !w.Stopped; pos = w.walkNext(pos) {
		if !v.CanOmitChildren() {
			continue
		}
		candidate := w.finder.FindCandidate(pos)
		if candidate == len(w.Src) {
			return
		}
		depth := len(w.open)
		pos = w.reportAncestors(v, depth, w.skipTags(pos, candidate))
	}
}

// reportAncestors reports the start tags of the open elements from index depth on, which skipTags has
// read up to pos. It returns pos or, if v needs all children of one, the start of that one's content.
func (w *walker) reportAncestors(v codecs.PruningVisitor, depth, pos int) int {
	for i := depth; i < len(w.open); i++ {
		w.Tag.Read(w.Src, w.open[i].nameOffset, true)
		if w.Open(w.TagName(w.Tag.Name, w.Tag.NameEnd), false); !v.CanOmitChildren() {
			w.open, w.emptySince = w.open[:i+1], w.Tag.End+1
			return w.Tag.End + 1
		}
	}
	return pos
}

// skipTags applies the tags from pos on to w.open without reporting them, and returns the offset that
// it has reached. It stops before the text or markup that contains limit, and before a tag that closes
// an element that is already open.
func (w *walker) skipTags(pos, limit int) int {
	src, depth := w.Src[:limit], len(w.open)
	for {
		start := findTextEnd(src, pos)
		if start == limit {
			return pos
		}
		end := 0
		switch innermost := w.getInnermost().name; {
		case isLetter(src[start+1]):
			end = w.skipStartTag(src, start, depth)
		case len(w.open) > depth && hasEndTag(src, start, innermost):
			end, w.open = start+len("</>")+len(innermost), w.open[:len(w.open)-1]
		case src[start+1] == '/' && start+2 < limit && isLetter(src[start+2]):
			end = w.skipEndTag(src, start, depth)
		default:
			if end = findMiscEnd(src, start); end == limit {
				return pos
			}
		}
		if end == 0 {
			return pos
		}
		pos = end
	}
}

// skipStartTag applies the start tag at pos, and returns its end offset or that of its raw text element.
// It returns 0 if src ends first, or if fewer than minDepth elements would remain open.
func (w *walker) skipStartTag(src []byte, pos, minDepth int) int {
	t := &w.Tag
	if !t.ReadWithoutAttrs(src, pos+1) {
		return 0
	}
	name := w.TagName(t.Name, t.NameEnd)
	elementKind := getKind(name)
	if elementKind&(rawText|rcdata) != 0 { // it closes no element
		if end := findEndTag(src, t.End+1, name); t.SelfClosing || end == len(src) || !t.ReadWithoutAttrs(src, end+2) {
			return 0
		}
		return t.End + 1
	}
	keep := w.findImpliedEnd(elementKind)
	if keep < minDepth {
		return 0
	}
	if w.open = w.open[:keep]; !w.isEmptyElement(elementKind, w.isSelfClosed(elementKind)) {
		w.pushElement(elementKind)
	}
	return t.End + 1
}

// skipEndTag is like skipStartTag, for an end tag.
func (w *walker) skipEndTag(src []byte, pos, minDepth int) int {
	if !w.Tag.ReadWithoutAttrs(src, pos+2) {
		return 0
	}
	if index := w.findEndedElement(); index >= minDepth {
		w.open = w.open[:index]
	} else if index > 0 {
		return 0
	}
	return w.Tag.End + 1
}
