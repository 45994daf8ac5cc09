package html

import (
	"bytes"

	"github.com/reprise/reprise/codecs"
)

// A Seeker is a visitor that needs only some elements of a page, at any depth.
type Seeker interface {
	codecs.Visitor
	// GetContentAction is called between tags while an element is open. It returns Continue if more
	// of the content of an open element is relevant, and otherwise Skip. Stop ends the visit.
	GetContentAction() codecs.VisitAction
}

// A HintFunc returns an offset from start on whose start tag should be reported, or any offset past
// the end of the page.
type HintFunc func(start int) int

// Seek reports the elements that targets or findHint select, and possibly others, in one pass
// that skips the rest of src without tracking its nesting. That is ten times faster than a walk.
// findHint may be nil.
//
// Each of those elements is a child of the root, with as much of its content as any seeker needs.
// If that content depends on skipped tags, Seek stops and returns false; what it has reported by
// then is correct, and only a walk can report the rest.
func Seek(src []byte, targets *Targets, findHint HintFunc, seekers ...Seeker) (isComplete bool) {
	w := acquireWalker(src, nil, false)
	defer w.release()
	w.seekers.reset(seekers)
	defer w.seekers.reset(nil)
	w.Visitor = &w.seekers
	for pos, match := 0, -1; !w.Stopped && !w.isAmbiguous; {
		if match < pos {
			match = targets.findCandidate(src, pos)
		}
		candidate := match
		if findHint != nil {
			candidate = min(candidate, findHint(pos))
		}
		if candidate >= len(src) {
			break
		}
		pos = w.seekCandidate(pos, candidate)
	}
	return w.Stopped || !w.isAmbiguous
}

// seekCandidate reads from pos, which is outside a tag, until it has passed candidate, and returns
// the offset that it has reached. It reports the start tag that contains candidate, if any.
func (w *walker) seekCandidate(pos, candidate int) int {
	src := w.Src
	if tagStart := pos + bytes.LastIndexByte(src[pos:candidate+1], '<'); tagStart > pos && endsInText(src[pos:tagStart]) {
		pos = tagStart
	}
	for pos <= candidate {
		if pos = findTextEnd(src, pos); pos > candidate {
			break
		}
		name, isStartTag := pos+1, src[pos+1] != '/'
		if !isStartTag {
			name++
		}
		if name == len(src) || !isLetter(src[name]) {
			pos = findMiscEnd(src, pos)
			continue
		}
		if !w.Tag.Read(src, name, true) {
			return len(src)
		}
		if pos = w.Tag.End + 1; isStartTag && pos > candidate {
			return w.reportSoughtElement()
		}
	}
	return pos
}

// reportSoughtElement reports w.Tag and the relevant part of its content, and returns the end offset.
func (w *walker) reportSoughtElement() int {
	t := &w.Tag
	elementKind := getKind(w.TagName(t.Name, t.NameEnd))
	closedKinds, _ := elementKind.getImpliedEnds()
	if elementKind&block != 0 {
		closedKinds |= paragraph
	}
	w.skippedKinds = ^(foreign | closedKinds) // any of these may be open in the skipped input
	w.open[0].openKinds = w.skippedKinds
	// The syntax of foreign content cannot make a difference if the content is not relevant.
	isAmbiguous := t.SelfClosing && elementKind&(void|foreign) == 0 && !w.xhtml
	if isAmbiguous && elementKind&(rawText|rcdata) != 0 {
		w.isAmbiguous = true
		return t.End + 1
	}
	t.SelfClosing = t.SelfClosing && !isAmbiguous
	pos := w.handleStartTag()
	for len(w.open) > 1 && pos < len(w.Src) && !w.Stopped && !w.isAmbiguous {
		if action := w.seekers.GetContentAction(); action != codecs.Continue {
			w.Stopped = action == codecs.Stop
			break
		}
		if w.isAmbiguous = isAmbiguous; !isAmbiguous {
			pos = w.walkNext(pos)
		}
	}
	if !w.isAmbiguous {
		w.closeImplied(1)
	}
	return pos
}

// endsInText reports whether skipped, which starts outside a tag and contains no candidate, certainly
// ends outside a tag: after a ">" that no quoted attribute value can contain.
func endsInText(skipped []byte) bool {
	last := len(skipped) - 1
	for last >= 0 && skipped[last]|2 != '>' { // neither "<" nor ">"
		last--
	}
	if last < 0 || skipped[last] == '<' {
		return last < 0
	}
	for _, quote := range []byte(`"'`) {
		if before := trimTrailingSpace(skipped[:max(findLastByte(skipped[:last], quote), 0)]); len(before) > 0 && before[len(before)-1] == '=' {
			return false
		}
	}
	return true
}

// findLastByte is [bytes.LastIndexByte] for a byte that may be far from the end. Only the forward
// search is vectorized.
func findLastByte(src []byte, c byte) int {
	const windowSize = 256
	for end := len(src); end > 0; end -= windowSize {
		if window := src[max(end-windowSize, 0):end]; bytes.IndexByte(window, c) >= 0 {
			return end - len(window) + bytes.LastIndexByte(window, c)
		}
	}
	return -1
}

// findMiscEnd returns the end of the comment or declaration at pos.
func findMiscEnd(src []byte, pos int) int {
	terminator := ">"
	if bytes.HasPrefix(src[pos:], []byte("<!--")) {
		terminator = "-->"
	}
	if size := bytes.Index(src[pos:], []byte(terminator)); size >= 0 {
		return pos + size + len(terminator)
	}
	return len(src)
}
