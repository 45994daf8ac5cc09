package redact

import (
	"iter"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/valueclass"
)

// minPatternLength is the length of the shortest text that is searched for.
const minPatternLength = 4

// A pattern is one encoding of a secret, with its placeholder.
type pattern struct {
	text        string
	placeholder string
	isSynthetic bool // the placeholder differs only in letters and digits, so escapes are preserved
	isWord      bool // it matches only at word boundaries
	secret      *secret
	prefix      *pattern // the longest other pattern that is a prefix of this one
}

// A matcher finds any of many patterns in time that is almost independent of their number: a Bloom
// filter on the first bytes, then a binary search.
type matcher struct {
	patterns []*pattern // sorted
	filter   []uint64
}

// foldSpaces makes a plus sign equal to a space, as form encoding does.
func foldSpaces(text string) string { return strings.ReplaceAll(text, "+", " ") }

func newMatcher(patterns []*pattern) *matcher {
	patterns = slices.DeleteFunc(patterns, func(p *pattern) bool { return len(p.text) < minPatternLength })
	for _, p := range patterns {
		p.text = foldSpaces(p.text)
	}
	slices.SortStableFunc(patterns, func(a, b *pattern) int { return strings.Compare(a.text, b.text) })
	m := &matcher{patterns: slices.CompactFunc(patterns, func(a, b *pattern) bool { return a.text == b.text })}
	size := 64
	for size < 2*len(m.patterns) {
		size *= 2
	}
	m.filter = make([]uint64, size)
	var previous *pattern
	for _, p := range m.patterns {
		p.prefix, previous = findLongestPrefix(previous, p.text), p
		var window uint64
		for i := range min(len(p.text), 8) {
			window |= uint64(p.text[i]) << (8 * i)
		}
		if len(p.text) < 8 {
			window &= 1<<32 - 1
		}
		word, bit := m.getFilterBit(window)
		*word |= bit
	}
	return m
}

func (m *matcher) getFilterBit(window uint64) (word *uint64, bit uint64) {
	hash := window * 0x9E3779B97F4A7C15
	return &m.filter[int(hash>>36)&(len(m.filter)-1)], 1 << (hash >> 58)
}

func (m *matcher) mayContain(window uint64) bool {
	word, bit := m.getFilterBit(window)
	return *word&bit != 0
}

func findLongestPrefix(p *pattern, text string) *pattern {
	for p != nil && !strings.HasPrefix(text, p.text) {
		p = p.prefix
	}
	return p
}

// findAll yields every occurrence of every pattern, by offset and then longest first.
func (m *matcher) findAll(text string) iter.Seq2[int, *pattern] {
	return func(yield func(int, *pattern) bool) {
		if len(m.patterns) == 0 {
			return
		}
		text := foldSpaces(text)
		var window uint64
		for end := range len(text) + 7 {
			if window >>= 8; end < len(text) {
				window |= uint64(text[end]) << 56
			}
			start := end - 7
			if start < 0 || !m.mayContain(window) && !m.mayContain(window&(1<<32-1)) {
				continue
			}
			for p := m.matchPrefix(text[start:]); p != nil; p = p.prefix {
				if (!p.isWord || isWordAt(text, start, start+len(p.text))) && !yield(start, p) {
					return
				}
			}
		}
	}
}

// findLongest is findAll without the occurrences that end inside an earlier one.
func (m *matcher) findLongest(text string) iter.Seq2[int, *pattern] {
	return func(yield func(int, *pattern) bool) {
		coveredEnd := 0
		for start, p := range m.findAll(text) {
			if end := start + len(p.text); end > coveredEnd {
				if coveredEnd = end; !yield(start, p) {
					return
				}
			}
		}
	}
}

// matchPrefix returns the longest pattern that text starts with, or nil.
func (m *matcher) matchPrefix(text string) *pattern {
	index, isExact := slices.BinarySearchFunc(m.patterns, text, func(p *pattern, text string) int { return strings.Compare(p.text, text) })
	if !isExact {
		if index--; index < 0 {
			return nil
		}
	}
	return findLongestPrefix(m.patterns[index], text)
}

// isWordAt reports whether text[start:end] is not part of a longer word, date, time or number.
func isWordAt(text string, start, end int) bool {
	continues := func(edge, step int) bool {
		next, afterNext := edge+step, edge+2*step
		if next < 0 || next >= len(text) {
			return false
		}
		return valueclass.IsAlnum(text[next]) || afterNext >= 0 && afterNext < len(text) &&
			valueclass.IsDigit(text[edge]) && strings.IndexByte("-.:", text[next]) >= 0 && valueclass.IsDigit(text[afterNext])
	}
	return !continues(start, -1) && !continues(end-1, 1)
}

func (p *pattern) newMatch(l *layer, start int) match {
	end := start + len(p.text)
	if !p.isSynthetic {
		return l.newMatch(start, end, edit{start, end, p.placeholder})
	}
	var edits []edit
	for from, to := range iterateRuns(p.placeholder, valueclass.IsAlnum) {
		edits = append(edits, edit{start + from, start + to, p.placeholder[from:to]})
	}
	return l.newMatch(start, end, edits...)
}

// iterateRuns yields the start and end of each maximal run of bytes for which isMember is true.
func iterateRuns(text string, isMember func(byte) bool) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for end := 0; end < len(text); end++ {
			start := end
			for end < len(text) && isMember(text[end]) {
				end++
			}
			if end > start && !yield(start, end) {
				return
			}
		}
	}
}
