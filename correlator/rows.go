package correlator

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/correlator/internal/align"
	"github.com/reprise/reprise/internal/lang"
)

// A RowSelector finds the live counterpart of a recorded row, and a value in it.
type RowSelector struct {
	Rows  string   // the path of the list's rows
	Where []RowKey // what the row must contain
	From  string   // the path from the row to the value
	// Newest is set for a row that the flow creates, and specifies which of equal rows is the newest.
	Newest RowOrder
	// Excluded names a variable with the list's values before the row was created, one per line.
	Excluded string
	// RecordedRow, counted from 1, is the row in the recorded response. If it is set, a live row
	// with the same value is the same record, whatever its keys.
	RecordedRow int
}

// A RowKey is a path from a row, and a template for the text that must be there.
type RowKey struct{ Path, Template string }

// A RowOrder specifies which of several equal rows is the newest.
type RowOrder string

// The orders.
const (
	Highest      RowOrder = "highest" // the one with the highest value
	First        RowOrder = "first"
	Last         RowOrder = "last"
	UnknownOrder RowOrder = "unknown"
)

// An Alignment is the result of the search for a source in a live response.
type Alignment uint8

// The alignments.
const (
	Unobserved Alignment = iota // the response has not been received
	Matched
	Missing
	Ambiguous
)

// A RowMatcher evaluates the row selectors of one response, reading each list once. It is safe
// for concurrent use.
type RowMatcher struct {
	readers   []*align.Reader
	selectors []compiledSelector
}

type compiledSelector struct {
	readerIndex   int
	newest        RowOrder
	recordedValue string // "" without a RecordedRow
}

// CompileRowMatcher compiles selectors. The recorded response is nil if there is none.
func CompileRowMatcher(ctx *codecs.Context, recorded *codecs.Entity, selectors []*RowSelector) (*RowMatcher, error) {
	m, readerIndexes := new(RowMatcher), map[string]int{}
	var recordedTables []*align.Table
	for _, s := range selectors {
		var keyPaths []string
		for _, key := range s.Where {
			keyPaths = append(keyPaths, key.Path)
		}
		id := s.Rows + "\n" + s.From + "\n" + strings.Join(keyPaths, "\n")
		index, exists := readerIndexes[id]
		if !exists {
			reader, err := align.NewReader(s.Rows, keyPaths, s.From)
			if err != nil {
				return nil, err
			}
			index, readerIndexes[id] = len(m.readers), len(m.readers)
			m.readers, recordedTables = append(m.readers, reader), append(recordedTables, nil)
		}
		compiled := compiledSelector{readerIndex: index, newest: s.Newest}
		if s.RecordedRow > 0 {
			if recordedTables[index] == nil && recorded != nil {
				recordedTables[index] = m.readers[index].Read(lang.NewSubject(ctx, recorded))
			}
			if table := recordedTables[index]; table == nil || s.RecordedRow > table.Len() {
				return nil, fmt.Errorf("invalid recordedRow %d: the recorded response has fewer rows at %s", s.RecordedRow, s.Rows)
			}
			compiled.recordedValue = recordedTables[index].ValueAt(s.RecordedRow - 1)
		}
		m.selectors = append(m.selectors, compiled)
	}
	return m, nil
}

// LiveRows are the lists of one live response. They are read when they are needed.
type LiveRows struct {
	matcher *RowMatcher
	subject *lang.Subject
	tables  []*align.Table // the complete lists that have been read
}

// Read returns the lists of a live response, which must not change while they are used.
func (m *RowMatcher) Read(ctx *codecs.Context, live *codecs.Entity) LiveRows {
	return LiveRows{m, lang.NewSubject(ctx, live), make([]*align.Table, len(m.readers))}
}

// maxPrunedSearches is the number of selectors up to which one pass for each is cheaper than a tree.
const maxPrunedSearches = 4

// readTable returns a list with at least the rows that the selector can match.
func (r LiveRows) readTable(s *compiledSelector, keys []string) *align.Table {
	reader := r.matcher.readers[s.readerIndex]
	if r.tables[s.readerIndex] == nil {
		if len(r.matcher.selectors) <= maxPrunedSearches {
			if table := reader.ReadMatching(r.subject, keys, s.recordedValue); table != nil {
				return table
			}
		}
		r.tables[s.readerIndex] = reader.Read(r.subject)
	}
	return r.tables[s.readerIndex]
}

// A RowQuery is what one user knows when a selector is evaluated.
type RowQuery struct {
	Keys     []string // the rendered templates of Where
	Excluded string   // the value of that variable
	// Seen is RowMatch.Equal of the user's previous iteration, or nil.
	Seen []string
	// IsConcurrent is set if other users may create equal rows.
	IsConcurrent bool
}

// A RowMatch is the result of a selector.
type RowMatch struct {
	Alignment Alignment
	Value     string
	Equal     []string // the values of all rows that have the keys
}

// Select evaluates the selector with the given index. There is no weaker second attempt.
func (r LiveRows) Select(index int, q RowQuery) RowMatch {
	s := &r.matcher.selectors[index]
	return s.selectRow(r.readTable(s, q.Keys), q)
}

func (s *compiledSelector) selectRow(table *align.Table, q RowQuery) RowMatch {
	switch {
	case s.recordedValue != "" && table.IndexOf(s.recordedValue) >= 0:
		return RowMatch{Alignment: Matched, Value: s.recordedValue}
	case s.recordedValue != "" && len(q.Keys) == 0:
		return RowMatch{Alignment: Missing}
	}
	match := RowMatch{Alignment: Matched, Equal: table.Find(q.Keys)}
	values := subtractValues(match.Equal, strings.Split(q.Excluded, "\n"))
	if unseen := subtractValues(values, q.Seen); s.newest != "" && q.Seen != nil && len(unseen) == 1 {
		values = unseen
	}
	switch {
	case len(values) == 0:
		match.Alignment = Missing
	case len(values) == 1, s.newest == First && !q.IsConcurrent:
		match.Value = values[0]
	case s.newest == Last && !q.IsConcurrent:
		match.Value = values[len(values)-1]
	case s.newest == Highest && !q.IsConcurrent:
		match.Value = slices.MaxFunc(values, func(x, y string) int { return lang.CompareNatural([]byte(x), []byte(y)) })
	default:
		match.Alignment = Ambiguous
	}
	return match
}

func subtractValues(values, others []string) []string {
	isOther := make(map[string]bool, len(others))
	for _, other := range others {
		isOther[other] = other != ""
	}
	return slices.DeleteFunc(slices.Clone(values), func(value string) bool { return isOther[value] })
}
