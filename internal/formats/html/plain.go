package html

import (
	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/codecutil/xmltext"
)

// Most tags and texts of a page need no annotation and are already in their XML form. This file
// recognizes them and passes them to a [codecs.PlainVisitor] whole. Everything else, and every
// decision about nesting, is left to the general walk.

// hasEndTag reports whether exactly "</name>" is at src[i:], and name has no upper-case letter.
func hasEndTag(src []byte, i int, name []byte) bool {
	end := i + 2 + len(name)
	if end >= len(src) || src[i+1] != '/' || src[end] != '>' || src[i] != '<' {
		return false
	}
	for j, c := range src[i+2 : end] {
		if c != name[j] || c-'A' < 26 {
			return false
		}
	}
	return true
}

// walkPlain is equivalent to calling walkNext until the end of the document.
func (w *walker) walkPlain(v codecs.PlainVisitor) {
	w.Plain = v
	src := w.Src
	for pos := 0; pos < len(src) && !w.Stopped; {
		switch {
		case !startsMarkup(src, pos):
			pos = w.copyText(pos)
		case isLetter(src[pos+1]):
			pos = w.copyStartTag(pos)
		case len(w.open) > 1 && hasEndTag(src, pos, w.getInnermost().name):
			pos += len("</>") + len(w.getInnermost().name)
			w.Close()
			w.open = w.open[:len(w.open)-1]
		default:
			pos = w.walkMarkup(pos)
		}
	}
}

// copyText reports the text at pos, and returns its end offset.
func (w *walker) copyText(pos int) int {
	src, innermost := w.Src, w.getInnermost()
	spaceEnd := pos
	for uint(spaceEnd) < uint(len(src)) && (src[spaceEnd] == ' ' || src[spaceEnd] == '\n' || src[spaceEnd] == '\t') {
		spaceEnd++
	}
	end := spaceEnd
	for ; end < len(src) && src[end] != '<'; end++ {
		if end = xmltext.FindSpecial(src, end); end == len(src) || src[end] != '\n' && src[end] != '\t' && src[end] != '"' {
			break
		}
	}
	if startsMarkup(src, end) {
		w.Plain.CopyText(src[pos:end], end > spaceEnd)
	} else if end = findTextEnd(src, end); !w.CopyText(src[pos:end], innermost.textCount+1) {
		w.reportText(pos, end)
		return end
	}
	innermost.textCount++
	return end
}

// copyStartTag reports the start tag at pos, or the entire element if it has only plain text,
// and returns the end offset.
func (w *walker) copyStartTag(pos int) int {
	src, t := w.Src, &w.Tag
	if !w.ReadPlainTag(pos + 1) {
		if w.ReadStartTag(pos + 1) {
			return w.handleStartTag()
		}
		return w.walkMarkup(pos)
	}
	name := src[t.Name:t.NameEnd]
	elementKind, content := getKind(name), t.End+1
	if elementKind&(void|rawText|rcdata) != 0 || t.Tail < t.End || len(w.open) > maxOpenElements {
		return w.handleStartTag()
	}
	w.closeImpliedBy(elementKind)
	if content < len(src) && src[content] > ' ' && src[content] != '<' {
		if textEnd := xmltext.FindSpecial(src, content); hasEndTag(src, textEnd, name) {
			end := textEnd + len("</>") + len(name)
			w.Stopped = w.Stopped || w.Plain.CopyElement(src[pos:end], pos) == codecs.Stop
			return end
		}
	}
	w.OpenPlain(src[pos:t.End], len(name))
	w.pushElement(elementKind)
	return content
}
