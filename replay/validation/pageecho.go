package validation

import (
	"bytes"
	"html"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/internal/zerocopy"
)

// A pageEcho is a tracked value that a recorded page contained.
type pageEcho struct {
	*echo
	path     string
	isInText bool // and not only in attributes
	// rowKey and rowCount describe the list that contained it. rowCount is 0 if it occurred outside lists.
	rowKey   uint64
	rowCount int
	position pagePosition
}

func (r *Recording) compilePageEchoes(c *Check, stepIndex int, source []byte, outline pageOutline) {
	echoes := r.findTextEchoes(stepIndex, zerocopy.ToBytes(html.UnescapeString(zerocopy.ToString(source))))
	if len(echoes) == 0 {
		return
	}
	located := make([]pageEcho, len(echoes))
	for e, text := range outline.all() {
		for i, found := range echoes {
			contains := func(text string) bool {
				return indexWord(zerocopy.ToBytes(text), zerocopy.ToBytes(found.sources[0].text), 0) >= 0
			}
			isInAttribute := text == "" && slices.ContainsFunc(e.node.Attrs, func(attribute codecs.Attr) bool { return contains(attribute.Value) })
			// The best location is a text outside lists.
			best := &located[i]
			if !contains(text) && (!isInAttribute || best.path != "") || best.isInText && (best.rowCount == 0 || e.row != nil) {
				continue
			}
			*best = pageEcho{path: e.formatPath(c.bodyPath), isInText: text != ""}
			if e.row != nil {
				best.rowKey, best.rowCount = e.row.key, e.row.rowCount
			}
		}
	}
	for i, found := range located {
		if found.echo = echoes[i]; found.path == "" {
			found.path = c.bodyPath + "//script"
		}
		if !c.isIgnored(found.path) {
			found.position = newPagePosition(source, max(indexWord(source, zerocopy.ToBytes(found.sources[0].text), 0), 0))
			r.useEcho(c, found.echo)
			c.page.echoes = append(c.page.echoes, found)
		}
	}
}

// isInSource reports whether the value occurs in source, and between tags if it was recorded there.
func (e *pageEcho) isInSource(source []byte, state *State) bool {
	return e.matchAny(state, func(expected []byte) bool {
		part := findUnescapedPart(expected)
		return e.position.search(source, func(start int) bool {
			for offset := indexWord(source, part, start); offset >= 0; offset = indexWord(source, part, offset+1) {
				delimiter := bytes.LastIndexAny(source[:offset], "<>")
				if (!e.isInText || delimiter < 0 || source[delimiter] == '>') && (len(part) == len(expected) || hasTextNear(source, offset, expected)) {
					return true
				}
			}
			return false
		})
	})
}

// findUnescapedPart returns the longest part of text that no server escapes, or text if there is none.
func findUnescapedPart(text []byte) (longest []byte) {
	for part := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r >= utf8.RuneSelf || strings.ContainsRune(`&<>"'/+=`, r) }) {
		if len(part) > len(longest) {
			longest = part
		}
	}
	if !slices.ContainsFunc(longest, valueclass.IsAlnum) {
		return text
	}
	return longest
}

// hasTextNear reports whether source has text around offset, verbatim or with any character references.
func hasTextNear(source []byte, offset int, text []byte) bool {
	const maxReferenceSize = 10
	if indexWord(source[:min(offset+len(text)+1, len(source))], text, max(offset-len(text), 0)) >= 0 {
		return true // also if it has markup
	}
	start, end := max(offset-maxReferenceSize*len(text), 0), min(offset+maxReferenceSize*len(text), len(source))
	start += bytes.LastIndexByte(source[start:offset], '>') + 1
	window, _, _ := bytes.Cut(source[start:end], []byte("<"))
	return indexWord(zerocopy.ToBytes(html.UnescapeString(zerocopy.ToString(window))), text, 0) >= 0
}

func (c *Check) checkPageEcho(expected pageEcho, source []byte, outline pageOutline, state *State) *Mismatch {
	if expected.isInSource(source, state) {
		return nil
	}
	contains := func(text string) bool {
		return expected.matchAny(state, func(value []byte) bool { return indexWord(zerocopy.ToBytes(text), value, 0) >= 0 })
	}
	isPresent := !expected.isInText && contains(html.UnescapeString(zerocopy.ToString(source)))
	// One of the rows may be a heading.
	isFull := func(count int) bool {
		return isFullPage(count, expected.rowCount, state) || isFullPage(count-1, expected.rowCount-1, state)
	}
	liveText := ""
	for e, text := range outline.all() {
		isPresent = isPresent || contains(text) || e.row == e && e.key == expected.rowKey && isFull(e.rowCount)
		if liveText == "" && text != "" && expected.rowCount == 0 && e.formatPath(c.bodyPath) == expected.path {
			liveText = text
		}
	}
	if isPresent {
		return nil
	}
	live := "none"
	if liveText != "" {
		live = quoteText(liveText)
	}
	return c.newMismatch(CauseEcho, "the page does not repeat a value", expected.path, quoteText(expected.sources[0].text), live).withReason(expected.explain(state, liveText))
}
