package validation

import (
	"bytes"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/valueclass"
)

// textRules are the invariants of a body without structure, such as CSV or a script.
type textRules struct {
	echoes []*echo
	// header is the first line, if the recorded text had more lines.
	header []byte
	// words are those of a short report on a write, such as that of a git push. They may not change.
	words  wordSet
	report string
}

func (r *Recording) compileText(c *Check, stepIndex int, source []byte) {
	c.text = &textRules{echoes: r.findTextEchoes(stepIndex, source)}
	for _, e := range c.text.echoes {
		r.useEcho(c, e)
	}
	if c.isWrite && c.root == "response" && isReport(source) && !c.options.SkipValues && !c.options.Baseline.covers(c.bodyPath) {
		c.text.words, c.text.report = getReportWords(source), string(source)
	}
	if header, _, hasRows := bytes.Cut(bytes.TrimSpace(source), []byte("\n")); hasRows {
		c.text.header = bytes.Clone(bytes.TrimSpace(header))
	}
}

// isReport reports whether the response to a write is a few lines of text, which may have framing bytes.
func isReport(source []byte) bool {
	controlCount := 0
	for _, c := range source[:min(len(source), maxPhraseLength)] {
		if c < ' ' && c != '\n' && c != '\r' && c != '\t' {
			controlCount++
		}
	}
	return len(source) <= maxPhraseLength && controlCount*10 < len(source) && utf8.Valid(source)
}

// getReportWords returns the words of a report without its numbers, lengths, dates and tokens.
func getReportWords(source []byte) wordSet {
	return wordSet{}.add(valueclass.Fold(maskVolatile(string(source))))
}

// hasOtherWords reports whether a live report lost words and gained others, or gained several.
func (t *textRules) hasOtherWords(source []byte) bool {
	const minNewWordCount = 2
	live, keptCount := getReportWords(source), 0
	for word := range t.words {
		if live[word] {
			keptCount++
		}
	}
	newCount := len(live) - keptCount
	return newCount >= minNewWordCount || newCount > 0 && keptCount < len(t.words)
}

func (c *Check) validateText(source []byte, state *State) *Mismatch {
	if c.text.words != nil && !state.hasChanged(changedText) && len(source) <= 4*maxPhraseLength && c.text.hasOtherWords(source) {
		return c.newMismatch(CauseValue, "a value differs", c.bodyPath, quoteText(c.text.report), quoteText(string(source))).withReason(writeReason)
	}
	if c.text.header != nil && bytes.Equal(bytes.TrimSpace(source), c.text.header) {
		return c.newMismatch(CauseStructure, "the text has only its first line", c.bodyPath, "several lines", quoteText(string(source)))
	}
	for _, e := range c.text.echoes {
		// A quote or a backslash in a changed value may be escaped in a way that is not known.
		isPresent := func(expected []byte) bool {
			return indexWord(source, expected, 0) >= 0 || string(expected) != e.sources[0].text && bytes.ContainsAny(expected, `"'\<>&`)
		}
		if !e.matchAny(state, isPresent) {
			return c.newMismatch(CauseEcho, "the response does not repeat a value", c.bodyPath, quoteText(e.sources[0].text), "none").withReason(e.explain(state, ""))
		}
	}
	return nil
}
