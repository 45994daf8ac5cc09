package validation

import (
	"bytes"
	"html"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/valueclass"
)

// A confirmation is a text that appeared on a page as the result of a write.
type confirmation struct {
	key      uint64 // of its element; 0 for the complete text of a short page
	path     string
	text     string
	fragment []byte // its longest part without variable content
	words    wordSet
	patterns []textPattern
}

// A textPattern is the source of a recorded text and of the tag before it, without the words that may vary.
type textPattern struct {
	segments [][]byte
	position pagePosition
	// wordCount is the number of the confirmation's words that it has and no earlier pattern has.
	wordCount int
}

// isWriteResult reports whether the step is a write, or follows the redirects of one.
func (r *Recording) isWriteResult(stepIndex int) bool {
	for i := stepIndex; i >= 0 && r.steps[i].Received != nil && (i == stepIndex || isRedirect(r.steps[i].Received.Status)); i-- {
		if r.steps[i].isWrite() {
			return true
		}
	}
	return false
}

// compileConfirmations selects the texts that report the result of a write: all of a short
// response, an alert, or a text in an element that the same page lacks at its previous visit or,
// if this is the first, at its next.
func (r *Recording) compileConfirmations(c *Check, stepIndex int, source []byte, outline pageOutline) {
	const maxConfirmationCount = 4
	var otherKeys map[uint64]bool
	visits := r.visits[r.getRoute(stepIndex)]
	if index, _ := slices.BinarySearchFunc(visits, stepIndex, func(visit pageVisit, step int) int { return visit.step - step }); index > 0 {
		otherKeys = visits[index-1].textKeys
	} else if len(visits) > 1 {
		otherKeys = visits[1].textKeys
	}
	rules, texts := c.page, map[string]bool{}
	add := func(key uint64, path string, parts ...pageEntry) {
		text := ""
		for _, part := range parts {
			text = strings.TrimSpace(text + " " + part.text)
		}
		if words := r.getOwnWords(text); len(words) > 0 && len(text) <= maxPhraseLength && !c.isIgnored(path) {
			rules.confirmations = append(rules.confirmations, confirmation{key, path, text, r.getStableFragment(text), words, r.compileTextPatterns(source, parts, words)})
		}
	}
	for _, entry := range outline {
		e, text := entry.element, entry.text
		if text == "" {
			continue
		}
		texts[valueclass.Fold(text)] = true
		isNew := otherKeys != nil && !otherKeys[e.key] && e.identity != elementIdentity{}
		if e.row == nil && !e.isControl && (isNew || e.node.Attr("role") == "alert" || e.node.Attr("role") == "status") && !hasDate(text) {
			add(e.key, e.formatPath(c.bodyPath), entry)
		}
	}
	if len(rules.confirmations) > maxConfirmationCount {
		rules.confirmations = nil // the page has other content than before, not a message
	}
	if c.isWrite {
		add(0, c.bodyPath+"//text()", listProse(outline)...)
	}
	if len(rules.confirmations) > 0 {
		rules.texts = texts
	}
}

// listProse returns the texts outside lists and controls, up to the first that ends past maxPhraseLength.
func listProse(outline pageOutline) (texts []pageEntry) {
	length := 0
	for _, entry := range outline {
		if entry.text != "" && entry.element.row == nil && !entry.element.isControl && length <= maxPhraseLength {
			texts, length = append(texts, entry), length+len(entry.text)+len(" ")
		}
	}
	return texts
}

// getStableFragment returns the longest run of words without digits, punctuation and input,
// if it is at least half of text. Otherwise it returns text.
func (r *Recording) getStableFragment(text string) []byte {
	longest, run := "", ""
	for word := range strings.SplitSeq(text, " ") {
		if valueclass.HasDigit(word) || strings.ContainsAny(word, `"'&<>“”`) || r.inputWords[strings.ToLower(word)] {
			run = ""
		} else if run = strings.TrimSpace(run + " " + word); len(run) > len(longest) {
			longest = run
		}
	}
	if len(longest)*2 < len(text) {
		return []byte(text)
	}
	return []byte(longest)
}

var sourceWord = regexp.MustCompile(`[^\s"'<>=]+`)

// compileTextPatterns returns a pattern for each of texts that contributes to words.
func (r *Recording) compileTextPatterns(source []byte, texts []pageEntry, words wordSet) (patterns []textPattern) {
	uncovered := maps.Clone(words)
	for _, text := range texts {
		textStart, end := int(text.span.Start), int(text.span.End)
		start := bytes.LastIndexByte(source[:textStart], '<')
		if start < 0 {
			continue
		}
		pattern, segmentStart := textPattern{position: newPagePosition(source, start)}, start
		for _, match := range sourceWord.FindAllIndex(source[start:end], -1) {
			wordStart, wordEnd := start+match[0], start+match[1]
			switch word := string(source[wordStart:wordEnd]); {
			case wordStart == start+1: // the tag's name
			case valueclass.HasDigit(word) || valueclass.Varies(word) || r.inputWords[strings.ToLower(word)]:
				pattern.segments, segmentStart = append(pattern.segments, bytes.Clone(source[segmentStart:wordStart])), wordEnd
			case wordStart >= textStart:
				for covered := range (wordSet{}).add(html.UnescapeString(word)) {
					if uncovered[covered] {
						pattern.wordCount++
						delete(uncovered, covered)
					}
				}
			}
		}
		if pattern.wordCount > 0 {
			pattern.segments = append(pattern.segments, bytes.Clone(source[segmentStart:end]))
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

// isIn reports whether the segments occur in source in order, with no further tag between them.
func (p *textPattern) isIn(source []byte) bool {
	return p.position.search(source, func(start int) bool {
		for rest := source[start:]; ; {
			var isFound bool
			if _, rest, isFound = bytes.Cut(rest, p.segments[0]); !isFound {
				return false
			}
			text, _, _ := bytes.Cut(rest, []byte("<"))
			for i := 1; i < len(p.segments) && isFound; i++ {
				_, text, isFound = bytes.Cut(text, p.segments[i])
			}
			if isFound {
				return true
			}
		}
	})
}

// isInSource reports whether source has at least half of the words in their recorded markup, or the fragment.
func (c *confirmation) isInSource(source []byte) bool {
	keptCount := 0
	for i := 0; i < len(c.patterns) && keptCount*2 < len(c.words); i++ {
		if c.patterns[i].isIn(source) {
			keptCount += c.patterns[i].wordCount
		}
	}
	return keptCount*2 >= len(c.words) || bytes.Contains(source, c.fragment)
}

// checkConfirmation reports a confirmation that a new text with other words has replaced.
func (c *Check) checkConfirmation(expected confirmation, source []byte, outline pageOutline) *Mismatch {
	if expected.isInSource(source) {
		return nil
	}
	replacement, liveWords := "", wordSet{}
	for e, text := range outline.all() {
		if text == "" || e.key != expected.key && expected.key != 0 {
			continue
		}
		if liveWords.add(text); replacement == "" && e.row == nil && !e.isControl && !c.page.texts[valueclass.Fold(text)] {
			replacement = text
		}
	}
	if replacement == "" || !expected.words.isMostlyMissing(liveWords) {
		return nil
	}
	return c.newMismatch(CauseValue, "the page reports another result", expected.path, quoteText(expected.text), quoteText(replacement)).
		withReason("the recorded text appeared as the result of a write")
}
